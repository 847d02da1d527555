"""The server's side of a run in the host of packages: what that is told, and what it may ask for."""
