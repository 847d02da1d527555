"""API keys: who may use the API and the console, and for what."""
