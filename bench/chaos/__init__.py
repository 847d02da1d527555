"""Drives a cluster through faults, and holds what its callers and its upstream saw against its log."""
