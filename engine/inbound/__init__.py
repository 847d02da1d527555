"""Incoming HTTP calls, apart from their I/O: the kinds of node that take them, guards, body parsing and forms."""
