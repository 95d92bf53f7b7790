"""The HTTP endpoints that take records."""
