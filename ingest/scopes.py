"""What an API key may be allowed to do."""

SCOPES = {
    "ingest": "Send attempts",
    "read": "Read metrics and samples",
    "manage": "Set up alert rules and channels",
}
