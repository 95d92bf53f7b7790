"""Records as the OTLP exports that OpenInference's OpenAI instrumentation would write for them."""

import json
import random
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

Json = dict[str, Any]

_CALLS_PER_SECOND = 1000


def is_chat(record: Json) -> bool:
    response = record.get("response")
    answered = isinstance(response, dict) and "choices" in response
    request = record.get("request") or {}
    asked = (
        "messages" in request and "model" in request and all("function" in tool for tool in request.get("tools") or ())
    )
    return asked and (answered or isinstance(record.get("error"), dict))


def exports(
    records: Sequence[Json], count: int, per_request: int, seed: int, *, flattened: bool = False
) -> list[bytes]:
    """`count` spans, going round the records. Each span is a call of its own, with new ids.

    `flattened` repeats the request's tools and messages as an attribute each, beside its raw body.
    """
    chance = random.Random(seed)
    first = time.time() - count / _CALLS_PER_SECOND - 60
    spans = (
        _span(record, first + n / _CALLS_PER_SECOND, chance, flattened)
        for n, record in enumerate(islice(cycle(records), count))
    )
    bodies = []
    while batch := list(islice(spans, per_request)):
        export = ExportTraceServiceRequest()
        resource = export.resource_spans.add()
        resource.resource.attributes.append(_pair("service.name", "benchmark"))
        resource.scope_spans.add(spans=batch).scope.name = "openinference.instrumentation.openai"
        bodies.append(export.SerializeToString())
    return bodies


def _span(record: Json, start: float, chance: random.Random, flattened: bool) -> Span:
    response = record.get("response") and record["response"] | {"id": f"chatcmpl-{chance.randbytes(14).hex()}"}
    attributes = [*_request(record["request"]), *(_response(response) if response else ())]
    attributes += _flattened(record["request"]) if flattened else ()
    failure = f"Error code: {(record.get('error') or {}).get('status', 500)}"
    return Span(
        trace_id=chance.randbytes(16),
        span_id=chance.randbytes(8),
        name="ChatCompletion",
        start_time_unix_nano=int(start * 1e9),
        end_time_unix_nano=int(start * 1e9 + (record.get("latency_ms") or 800) * 1e6),
        attributes=[_pair(key, value) for key, value in attributes if value is not None],
        status=Status(code=Status.STATUS_CODE_OK)
        if response
        else Status(code=Status.STATUS_CODE_ERROR, message=failure),
    )


def _request(request: Json) -> Iterator[tuple[str, Any]]:
    yield from {"openinference.span.kind": "LLM", "llm.system": "openai"}.items()
    yield from {"input.value": request, "input.mime_type": "application/json"}.items()
    yield (
        "llm.invocation_parameters",
        {key: value for key, value in request.items() if key not in ("messages", "tools")},
    )


def _flattened(request: Json) -> Iterator[tuple[str, Any]]:
    for number, tool in enumerate(request.get("tools") or ()):
        yield f"llm.tools.{number}.tool.json_schema", tool
    for number, message in enumerate(request["messages"]):
        yield from _message(f"llm.input_messages.{number}.message", message)


def _response(response: Json) -> Iterator[tuple[str, Any]]:
    yield from {"output.value": response, "output.mime_type": "application/json"}.items()
    yield "llm.model_name", response.get("model")
    for name in ("prompt", "completion", "total"):
        yield f"llm.token_count.{name}", (response.get("usage") or {}).get(f"{name}_tokens")
    for number, choice in enumerate(response["choices"]):
        yield from _message(f"llm.output_messages.{number}.message", choice.get("message") or {})
        if number == 0:
            yield "llm.finish_reason", choice.get("finish_reason")


def _message(prefix: str, message: Json) -> Iterator[tuple[str, Any]]:
    for field in ("role", "content", "tool_call_id"):
        yield f"{prefix}.{field}", message.get(field)
    for number, call in enumerate(message.get("tool_calls") or ()):
        yield f"{prefix}.tool_calls.{number}.tool_call.id", call.get("id")
        for field in ("name", "arguments"):
            yield f"{prefix}.tool_calls.{number}.tool_call.function.{field}", (call.get("function") or {}).get(field)


def _pair(key: str, value: Any) -> KeyValue:
    if isinstance(value, int):
        return KeyValue(key=key, value=AnyValue(int_value=value))
    return KeyValue(key=key, value=AnyValue(string_value=value if isinstance(value, str) else json.dumps(value)))
