"""POST /litellm, for LiteLLM's `generic_api` callback."""

from ninja import Router

from ingest import pipeline
from ingest.api import batches
from ingest.api.auth import KeyAuth, KeyedRequest
from ingest.api.errors import PROBLEMS, Problem
from ingest.sources import litellm, native

router = Router(auth=KeyAuth("ingest"), tags=["Ingest"])

_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "array", "items": {"type": "object"}}}}}


@router.post("/litellm", response={200: batches.Receipt, PROBLEMS: Problem}, openapi_extra={"requestBody": _BODY})
def send_litellm_logs(request: KeyedRequest) -> batches.Receipt:
    """Takes the callback's entries in any `log_format`. Embeddings and cache hits are passed over."""
    return batches.take(request, lambda text: litellm.to_record(native.load(text)), pipeline.ingest)
