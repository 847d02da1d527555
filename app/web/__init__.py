"""All that is reached over HTTP: the API, the console, webhooks and forms."""
