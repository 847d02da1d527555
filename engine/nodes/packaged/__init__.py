"""Nodes whose code comes from an installed package. It runs in a host process, and this one makes its requests."""
