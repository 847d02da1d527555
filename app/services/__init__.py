"""What can be done with Onceward, whether the API, the console or a command asks. No HTTP, and no terminal."""
