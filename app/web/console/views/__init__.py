"""What the pages show, worked out from rows and events."""
