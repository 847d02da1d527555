"""The management API and the health checks."""
