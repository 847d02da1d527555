"""Runs the triggers that connect to their source: listeners, polls, and hooks at third parties."""
