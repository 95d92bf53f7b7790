"""OTLP's protobuf encoding."""

import base64
from collections.abc import Iterable
from typing import Any

import msgspec
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from ingest.core.record import Json
from ingest.sources.errors import BodyTooLarge, UnreadableBody
from ingest.sources.otlp import telemetry
from ingest.sources.otlp.telemetry import ID_BYTES, Emitter, Event, Outline, Span, Unreadable

CONTENT_TYPE = "application/x-protobuf"

# The field numbers are the same for traces and logs. An export lists its resources in field 1. A resource, and a scope
# within it, has its description in field 1 and its members in field 2.
_RESOURCES, _HEADER, _MEMBERS = 1, 1, 2
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_NOT_PROTOBUF = "The body is not an OTLP export in protobuf"


def _span_class() -> Any:
    """The official span, with its attributes declared as a map, which has the same wire format.

    Reading the few attributes that matter then never walks the rest in Python.
    """
    common, resource, trace = (
        FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for module in (common_pb2, resource_pb2, trace_pb2)
    )
    messages = {message.name: message for file in (common, trace) for message in file.message_type}
    entry = messages["Span"].nested_type.add(name="AttributesEntry", field=messages["KeyValue"].field[:2])
    entry.options.map_entry = True
    attributes = next(field for field in messages["Span"].field if field.name == "attributes")
    attributes.type_name = f".{trace.package}.Span.AttributesEntry"
    pool = descriptor_pool.DescriptorPool()
    for file in (common, resource, trace):
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{trace.package}.Span"))


_Span = _span_class()


class _LazyAttributes:
    __slots__ = ("_values",)

    def __init__(self, values: Any) -> None:
        self._values = values

    def get(self, key: str) -> Any:
        value = self._values.get(key)
        return None if value is None else value.string_value or _value(value)

    def keys(self) -> Iterable[str]:
        return self._values


def outline_memory(body: bytes) -> int:
    """Enough for the views that `outline` makes, one for each member of at least 2 bytes."""
    return 300 * min(len(body) // 2, telemetry.ITEMS_PER_EXPORT)


def outline(body: bytes, signal: str) -> Outline:
    """Walks the envelope itself, since the library would build all of a flood of empty messages before any count."""
    texts: list[msgspec.Raw] = []
    origins: list[Emitter] = []
    # Besides its members, a group has a description and a schema URL.
    fields_left = [telemetry.ITEMS_PER_EXPORT + 3 * telemetry.GROUPS_PER_EXPORT]
    groups = 0
    try:
        for resource in _fields(memoryview(body), fields_left)[_RESOURCES]:
            header, scopes = _group(resource, fields_left)
            groups += 1 + len(scopes)
            telemetry.check_size(len(texts), groups, len(header))
            labels = telemetry.resource_labels(_pairs(resource_pb2.Resource.FromString(bytes(header)).attributes))
            for scope in scopes:
                header, items = _group(scope, fields_left)
                telemetry.check_size(len(texts) + len(items), groups, len(header))
                name = telemetry.label(common_pb2.InstrumentationScope.FromString(bytes(header)).name)
                texts += map(msgspec.Raw, items)
                origins += [Emitter(name or "", labels)] * len(items)
    except (DecodeError, LookupError) as error:
        raise UnreadableBody(_NOT_PROTOBUF) from error
    return texts, origins


def span(text: msgspec.Raw, origin: Emitter) -> Span | Unreadable:
    try:
        sent = _Span.FromString(bytes(text))
    except DecodeError:
        return Unreadable("The span is not valid protobuf")
    exception = _last_exception(sent.events)
    return Span(
        sent.trace_id[:ID_BYTES].hex(),
        sent.span_id[:ID_BYTES].hex(),
        sent.parent_span_id[:ID_BYTES].hex(),
        sent.start_time_unix_nano / 1e9,
        sent.end_time_unix_nano / 1e9,
        origin.scope,
        origin.labels,
        _LazyAttributes(sent.attributes),
        sent.dropped_attributes_count,
        {"message": sent.status.message} | exception if sent.status.code == telemetry.STATUS_ERROR else None,
        sent.name,
        sent.kind,
        str(exception.get("exception.type", "")),
    )


def event(text: msgspec.Raw, origin: Emitter) -> Event | Unreadable:
    try:
        log = logs_pb2.LogRecord.FromString(bytes(text))
    except DecodeError:
        return Unreadable("The log record is not valid protobuf")
    attributes = _pairs(log.attributes)
    name = log.event_name or str(attributes.get("event.name"))
    time = (log.time_unix_nano or log.observed_time_unix_nano) / 1e9
    trace_id, span_id = log.trace_id[:ID_BYTES].hex(), log.span_id[:ID_BYTES].hex()
    return Event(trace_id, span_id, time, origin.scope, origin.labels, name, attributes, _value(log.body))


def success(signal: str, rejected: int, message: str) -> bytes:
    """Both signals' responses have the same fields, under different names."""
    partial: Any = {"rejected_spans": rejected, "error_message": message} if rejected else None
    return ExportTraceServiceResponse(partial_success=partial).SerializeToString()


def failure(code: int, message: str) -> bytes:
    """A google.rpc.Status, whose code and message are encoded just as a partial success's count and message are."""
    status: Any = {"rejected_spans": code, "error_message": message}
    return ExportTraceServiceResponse(partial_success=status).partial_success.SerializeToString()


def _group(message: memoryview, fields_left: list[int]) -> tuple[memoryview, list[memoryview]]:
    """A resource's or a scope's description, and its members."""
    fields = _fields(message, fields_left)
    return (fields[_HEADER] or [message[:0]])[-1], fields[_MEMBERS]


def _fields(message: memoryview, fields_left: list[int]) -> dict[int, list[memoryview]]:
    """The nested messages in fields 1 and 2. `fields_left` counts down over the whole export."""
    found: dict[int, list[memoryview]] = {_HEADER: [], _MEMBERS: []}
    at = 0
    while at < len(message):
        fields_left[0] -= 1
        if fields_left[0] < 0:
            raise BodyTooLarge(telemetry.TOO_MANY)
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, at = _varint(message, at)
        elif wire_type == _DELIMITED:
            length, start = _varint(message, at)
            at = start + length
            if number in found:
                found[number].append(message[start:at])
        else:
            at += _FIXED_BYTES[wire_type]
        if not number or at > len(message):
            raise DecodeError
    return found


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte, at = message[at], at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise DecodeError


def _last_exception(events: Any) -> Json:
    exceptions = events and [event for event in events if event.name == "exception"]
    return _pairs(exceptions[-1].attributes) if exceptions else {}


def _pairs(pairs: Any) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _pairs(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case kind:
            return getattr(value, kind)
