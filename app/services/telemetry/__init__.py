"""Metrics and traces. They only listen, and nothing here can hold up an execution."""
