"""Nodes that call other systems."""
