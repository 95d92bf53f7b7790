"""POST /litellm, for LiteLLM's `generic_api` callback."""

from ingest import pipeline
from ingest.api import batches
from ingest.api.auth import KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.sources import litellm, native

router = KeyedRouter("ingest", "Ingest")

_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "array", "items": {"type": "object"}}}}}


@router.post("/litellm", response=batches.Receipt, openapi_extra={"requestBody": _BODY})
def send_litellm_logs(request: KeyedRequest) -> batches.Receipt:
    """Takes the callback's entries in any `log_format`. Embeddings and cache hits are passed over."""
    return batches.take(request, lambda text: litellm.to_record(native.load(text)), pipeline.ingest)
