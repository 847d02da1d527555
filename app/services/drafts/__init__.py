"""Trying a draft: manual executions and test webhooks."""
