"""Nodes that turn items into files and back."""
