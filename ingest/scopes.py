"""What an API key may be allowed to do."""

SCOPES = ("ingest", "read", "manage")
