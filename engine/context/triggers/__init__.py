"""The kinds of trigger. Those that an HTTP call starts are in `engine.inbound`."""
