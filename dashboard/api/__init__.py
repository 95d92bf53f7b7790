"""The HTTP API: ingest's endpoints and the read side's, behind one OpenAPI document."""
