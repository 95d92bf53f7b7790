"""A span becomes a record here, if it describes a model call."""

import ast
import re
from collections.abc import Callable, Sequence

import msgspec

from ingest.core.record import Json, Record
from ingest.providers import provider_of_client
from ingest.sources import native
from ingest.sources.errors import WRONG_SHAPE
from ingest.sources.otlp import events, genai, openinference, openllmetry, vercel
from ingest.sources.otlp.description import Description
from ingest.sources.otlp.telemetry import Event, Span, Unreadable, label

# How the OpenAI and Anthropic clients word an HTTP error; the body is a Python literal.
_HTTP_ERROR = re.compile(r"Error code: (\d{3})(?: - (\{.{0,20000}\})$)?", re.DOTALL)
_CANCELLED = ("CancelledError", "GeneratorExit", "KeyboardInterrupt", "AbortError")


class TracedCall(msgspec.Struct, gc=False):
    """A model call as one span describes it. Its record's id is the span's key until `identity` replaces it."""

    span: Span
    record: Record
    response_id: str
    awaits_events: bool


def read(span: Span) -> TracedCall | Unreadable | None:
    """None for a span that is not a model call."""
    try:
        describe = _dialect(span)
        return None if describe is None else _call(span, describe(span))
    except WRONG_SHAPE as error:
        return Unreadable(f"A model call's span does not follow its conventions: {error}")


def read_joined(span: Span, its_events: Sequence[Event]) -> TracedCall | Unreadable | None:
    """None while the event with the reply has yet to come."""
    try:
        whole = events.joined(span, its_events)
    except WRONG_SHAPE as error:
        return Unreadable(f"A span's log events do not follow the GenAI conventions: {error}")
    return read(whole) if whole else None


def _dialect(span: Span) -> Callable[[Span], Description] | None:
    get = span.attributes.get
    if kind := get("openinference.span.kind"):
        return openinference.describe if kind == "LLM" else None
    if operation := get("ai.operationId"):
        return vercel.describe if operation.endswith(vercel.OPERATIONS) else None
    is_call = get("gen_ai.operation.name") in genai.OPERATIONS or get("llm.request.type") in openllmetry.REQUEST_TYPES
    return genai.describe if is_call else None


def _call(span: Span, found: Description) -> TracedCall:
    if not span.span_id:
        raise ValueError("it has no span id")
    get = span.attributes.get
    fields = {
        "id": span.key,
        "timestamp": span.start or None,
        "latency_ms": span.duration_ms,
        "request": found.request,
        "model": label(found.model),
        "trace_id": span.trace_id or None,
        "session_id": label(get("session.id") or get("gen_ai.conversation.id")),
        "own_trace": not span.parent_id,
        **span.labels,
    }
    # With no messages to link its steps by, a trace is taken for one run.
    if span.parent_id and not found.raw and not (found.request or {}).get("messages"):
        fields["run_id"] = span.trace_id
    provider, host = provider_of_client(found.provider), get("server.address")
    # Spans name the client library, and OpenAI's is pointed at many other hosts.
    if provider == "openai" and host and "." in host and not host[-1].isdigit():
        fields["url"] = f"https://{host}"
    else:
        fields["provider"] = provider
    if not found.raw and (resends := get("http.request.resend_count")):
        fields |= {"attempt": resends + 1, "call_id": span.key}

    error = _error(span) if span.failure is not None or (not found.raw and get("error.type")) else None
    withheld = found.withheld
    # An error after a finished reply is the app's, such as a failed parse; the reply shows what the model did.
    if error is None or (found.response and not withheld and _is_finished(found)):
        fields |= {"response": found.response, "withheld": withheld}
    elif str(error["type"]).endswith(_CANCELLED):
        withheld = "The app cancelled the call."
        fields |= {"response": found.response, "withheld": withheld, "abandoned": True}
    else:
        fields["error"] = error
    fields["detail"] = _detail(span, found, withheld)
    if not found.awaits_events:
        # Freed now, so that the next span reuses memory that is still in the CPU's cache.
        span = msgspec.structs.replace(span, attributes=None)
    return TracedCall(span, native.to_record(fields), str(found.response.get("id") or ""), found.awaits_events)


def _detail(span: Span, found: Description, withheld: str | None) -> int:
    """Ranks the spans of one call by how much of its content they hold."""
    request = found.request or {}
    seen = (
        80
        if found.raw and not withheld
        else 40 * (not withheld) + 20 * bool(request.get("tools")) + 10 * bool(request.get("messages"))
    )
    return seen + 4 * (span.end > 0) + 2 * (not span.scope.startswith(genai.ANTHROPIC_SDK))


def _is_finished(found: Description) -> bool:
    if found.raw:
        return True
    choices = found.response.get("choices") or [{}]
    return choices[0].get("finish_reason") not in (None, "error")


def _error(span: Span) -> Json:
    failure, get = span.failure or {}, span.attributes.get
    kind = get("error.type") or failure.get("exception.type")
    message = str(failure.get("exception.message") or failure.get("message") or kind or "The call failed")
    error: Json = {"type": kind, "message": message}
    status = str(get("http.response.status_code") or kind)
    if match := _HTTP_ERROR.search(message):
        status = match[1]
        try:
            error["body"] = msgspec.to_builtins(ast.literal_eval(match[2] or "None"), str_keys=True)
        except (SyntaxError, MemoryError, *WRONG_SHAPE):
            error["body"] = match[2]
    if status.isdecimal() and int(status) >= 400:
        error["status"] = int(status)
    return error
