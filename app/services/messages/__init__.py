"""Messages: each is a stream with a task, which lasts until an execution takes it or it expires."""
