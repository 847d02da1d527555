"""The chat page, and what its messages may carry."""
