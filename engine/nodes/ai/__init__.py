"""Nodes for agents that hold state, face callers or run users' code, and so do not come from a package."""
