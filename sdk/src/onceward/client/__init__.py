"""The server's API from Python. Its logic does no I/O, so `Client` and `AsyncClient` share all of it."""
