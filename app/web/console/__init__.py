"""The operator's console: pages that are rendered on the server, behind a login."""
