"""OpenTelemetry spans and log events, as records."""
