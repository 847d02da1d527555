"""Nodes that make new items from their input."""
