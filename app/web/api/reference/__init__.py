"""The API described: an OpenAPI document, and a page that shows it."""
