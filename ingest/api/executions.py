"""POST /executions."""

import msgspec

from ingest import pipeline
from ingest.api import batches
from ingest.api.auth import KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.core.execution_record import ExecutionRecord
from ingest.sources import native

router = KeyedRouter("ingest", "Ingest")

_SCHEMAS = msgspec.json.schema_components([ExecutionRecord])[1]
_RECORD = _SCHEMAS["ExecutionRecord"]
_RECORD["properties"]["error"]["anyOf"] = [_SCHEMAS["ToolError"], {"type": "string"}, {"type": "null"}]
_CONTENT = {
    "schema": {"anyOf": [_RECORD, {"type": "array", "items": _RECORD}]},
    "example": {
        "id": "charge-8841",
        "tool": "charge_card",
        "tool_call_id": "call_IEJ23Ez6Ye71qrmHgyYDEdaV",
        "duration_ms": 840,
        "error": {"type": "ConnectionError", "message": "payments DB connection refused"},
    },
}


@router.post(
    "/executions",
    response=batches.Receipt,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": _CONTENT}}},
)
def send_executions(request: KeyedRequest) -> batches.Receipt:
    """Takes the runs of tools, in the same forms as `/attempts`.

    An execution counts once, even if its result is in a later request too.
    """
    return batches.take(request, native.decode_execution, pipeline.ingest_executions)
