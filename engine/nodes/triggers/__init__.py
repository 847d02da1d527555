"""Nodes at which an execution begins, and those that answer its caller."""
