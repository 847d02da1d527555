"""Workflows, their nodes' descriptions, and the values that flow between nodes. Pure."""
