"""The node types, described for those who write workflows."""
