"""The run loop, and the check of a workflow before it runs."""
