"""The packages' triggers, on our own polls and hooks."""
