"""Executions: where the engine meets the log."""
