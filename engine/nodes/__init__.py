"""The node types, by family."""
