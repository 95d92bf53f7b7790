"""The paths to which records are posted."""

# With the name under which each one's losses and clocks are shown.
SOURCES = {
    "/api/v1/attempts": "API",
    "/api/v1/executions": "API",
    "/api/v1/litellm": "LiteLLM",
    "/v1/traces": "OTLP",
    "/v1/logs": "OTLP",
}
UPLOAD_PATHS = frozenset({*SOURCES, "/api/v1/check"})
