"""OTLP's JSON encoding, which differs from protobuf's own: ids are hex."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from ingest import limits
from ingest.core import json_codec
from ingest.core.record import Json
from ingest.sources import splitting
from ingest.sources.errors import WRONG_SHAPE, BodyTooLarge, UnreadableBody
from ingest.sources.otlp import telemetry
from ingest.sources.otlp.telemetry import Emitter, Event, Outline, Span, Unreadable

CONTENT_TYPE = "application/json"

Item = TypeVar("Item")

_NULL = msgspec.Raw(b"null")
_BYTES_PER_ELEMENT = 100


class _Scope(msgspec.Struct, rename="camel", gc=False):
    scope: msgspec.Raw = _NULL
    spans: list[msgspec.Raw] | None = None
    log_records: list[msgspec.Raw] | None = None


class _Resource(msgspec.Struct, rename="camel", gc=False):
    resource: msgspec.Raw = _NULL
    scope_spans: list[_Scope] | None = None
    scope_logs: list[_Scope] | None = None


class _Export(msgspec.Struct, rename="camel"):
    resource_spans: list[_Resource] | None = None
    resource_logs: list[_Resource] | None = None


_EXPORT = msgspec.json.Decoder(_Export)


def outline_memory(body: bytes) -> int:
    """The most that `outline` can need, since each element of an array follows a comma or a bracket."""
    memory = _BYTES_PER_ELEMENT * (body.count(b",") + body.count(b"["))
    if memory > limits.RECORD_MEMORY:
        raise BodyTooLarge("The export holds too many JSON values. Send smaller batches.")
    return memory


def outline(body: bytes, signal: str) -> Outline:
    texts: list[msgspec.Raw] = []
    origins: list[Emitter] = []
    is_traces, groups = signal == "traces", 0
    try:
        export = splitting.outline(_EXPORT, body or b"{}")
        for resource in (export.resource_spans if is_traces else export.resource_logs) or ():
            groups += 1
            telemetry.check_size(len(texts), groups, len(resource.resource))
            labels = telemetry.resource_labels(_pairs((json_codec.decode(resource.resource) or {}).get("attributes")))
            for scope in (resource.scope_spans if is_traces else resource.scope_logs) or ():
                items, groups = (scope.spans if is_traces else scope.log_records) or [], groups + 1
                telemetry.check_size(len(texts) + len(items), groups, len(scope.scope))
                name = telemetry.label((json_codec.decode(scope.scope) or {}).get("name"))
                texts += items
                origins += [Emitter(name or "", labels)] * len(items)
    except BodyTooLarge:
        raise
    except WRONG_SHAPE as error:
        raise UnreadableBody(f"The body is not an OTLP export in JSON: {error}") from error
    return texts, origins


def span(text: msgspec.Raw, origin: Emitter) -> Span | Unreadable:
    return _read(_span, text, origin)


def event(text: msgspec.Raw, origin: Emitter) -> Event | Unreadable:
    return _read(_event, text, origin)


def success(signal: str, rejected: int, message: str) -> bytes:
    count = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
    answer = {"partialSuccess": {count: rejected, "errorMessage": message}} if rejected else {}
    return json.dumps(answer).encode()


def failure(code: int, message: str) -> bytes:
    return json.dumps({"code": code, "message": message}).encode()


def _read(read: Callable[[Json, str, Json], Item], text: msgspec.Raw, origin: Emitter) -> Item | Unreadable:
    try:
        return read(json_codec.decode(text), origin.scope, origin.labels)
    except WRONG_SHAPE as error:
        return Unreadable(f"It is not in OTLP's JSON form: {error}")


def _listed(parent: Json, key: str) -> list[Json]:
    if not isinstance(items := parent.get(key) or [], list):
        raise TypeError(f"{key} must be an array")
    return items


def _span(span: Json, scope: str, labels: Json) -> Span:
    status = span.get("status") or {}
    has_failed = status.get("code") in (telemetry.STATUS_ERROR, "STATUS_CODE_ERROR")
    exceptions = [event for event in _listed(span, "events") if event.get("name") == "exception"]
    exception = _pairs(exceptions[-1].get("attributes")) if exceptions else {}
    return Span(
        _id(span, "traceId"),
        _id(span, "spanId"),
        _id(span, "parentSpanId"),
        int(span.get("startTimeUnixNano") or 0) / 1e9,
        int(span.get("endTimeUnixNano") or 0) / 1e9,
        scope,
        labels,
        _pairs(span.get("attributes")),
        int(span.get("droppedAttributesCount") or 0),
        {"message": status.get("message")} | exception if has_failed else None,
        str(span.get("name") or ""),
        span.get("kind") or 0,
        str(exception.get("exception.type", "")),
    )


def _event(log: Json, scope: str, labels: Json) -> Event:
    attributes = _pairs(log.get("attributes"))
    name = str(log.get("eventName") or attributes.get("event.name"))
    time = (int(log.get("timeUnixNano") or 0) or int(log.get("observedTimeUnixNano") or 0)) / 1e9
    return Event(
        _id(log, "traceId"), _id(log, "spanId"), time, scope, labels, name, attributes, _value(log.get("body"))
    )


def _id(item: Json, key: str) -> str:
    try:
        return bytes.fromhex(item.get(key) or "")[: telemetry.ID_BYTES].hex()
    except ValueError:
        raise ValueError(f"{key} must be hexadecimal") from None


def _pairs(pairs: list[Json] | None) -> Json:
    return {str(pair.get("key", "")): _value(pair.get("value")) for pair in pairs or ()}


def _value(value: Json | None) -> Any:
    for kind, content in (value or {}).items():
        match kind:
            case _ if content is None:
                continue
            case "stringValue" | "boolValue" | "bytesValue":
                return content
            case "intValue":
                return int(content)
            case "doubleValue":
                return float(content)
            case "arrayValue":
                return [_value(item) for item in content.get("values") or ()]
            case "kvlistValue":
                return _pairs(content.get("values"))
    return None
