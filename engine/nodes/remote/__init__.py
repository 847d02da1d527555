"""Nodes whose code runs in another process, which after a crash starts over and is handed what the log holds."""
