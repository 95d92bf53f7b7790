"""Captured exports, and small made-up ones, in both of OTLP's encodings."""

import base64
import json
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

CAPTURES = Path(__file__).parents[2] / "data" / "otlp"
PROTOBUF = "application/x-protobuf"
START = 1_798_870_000

WEATHER = {"name": "get_weather", "parameters": {"type": "object", "required": ["city"]}}
QUESTION = {"role": "user", "parts": [{"type": "text", "content": "Weather in Paris?"}]}


def capture(name):
    return json.loads((CAPTURES / f"{name}.json").read_bytes())


def by_scope(export):
    kind, scopes = ("resourceSpans", "scopeSpans") if "resourceSpans" in export else ("resourceLogs", "scopeLogs")
    return [{kind: [resource | {scopes: [scope]}]} for resource in export[kind] for scope in resource[scopes]]


def as_protobuf(export):
    def with_base64_ids(item):
        ids = item.keys() & {"traceId", "spanId", "parentSpanId"}
        return item | {key: base64.b64encode(bytes.fromhex(item[key])).decode() for key in ids}

    message = ExportTraceServiceRequest() if "resourceSpans" in export else ExportLogsServiceRequest()
    converted = json.loads(json.dumps(export), object_hook=with_base64_ids)
    return json_format.ParseDict(converted, message).SerializeToString()


def send(api, *exports, protobuf=False):
    for export in exports:
        path = "/v1/traces" if "resourceSpans" in export else "/v1/logs"
        response = api.post(path, as_protobuf(export), PROTOBUF) if protobuf else api.post(path, export)
        assert (response.status_code, response.content) == (200, b"" if protobuf else b"{}")


def stored(api):
    return api.read("attempts")["items"]


def verdicts(api):
    return sorted((item["outcome"], *(finding["kind"] for finding in item["findings"])) for item in stored(api))


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {{str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def span(attributes, number=1, *, trace=1, start=0.0, seconds=1.0, parent=None, error=None, **fields):
    times = {"startTimeUnixNano": start, "endTimeUnixNano": start + seconds}
    return (
        {"traceId": f"{trace:032x}", "spanId": f"{number:016x}", "attributes": pairs(attributes)}
        | {key: str(START * 10**9 + round(time * 1e9)) for key, time in times.items()}
        | ({"parentSpanId": f"{parent:016x}"} if parent else {})
        | ({"status": {"code": 2, "message": error}} if error else {})
        | fields
    )


def traces(*spans, scope="opentelemetry.instrumentation.genai.openai", resource=None):
    scopes = [{"scope": {"name": scope}, "spans": list(spans)}]
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource or {})}, "scopeSpans": scopes}]}


def event(name, body=None, attributes=None, number=1, at=1.0):
    record = {"eventName": name, "attributes": pairs(attributes or {})} | ({"body": any_value(body)} if body else {})
    ids = {"traceId": f"{1:032x}", "spanId": f"{number:016x}"} if number else {}
    return record | ids | {"observedTimeUnixNano": str(START * 10**9 + round(at * 1e9))}


def logs(*events):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(events)}]}]}


def call(arguments=None, **fields):
    arguments = {"city": "Paris"} if arguments is None else arguments
    return {"type": "tool_call", "id": "call_1", "name": "get_weather", "arguments": arguments} | fields


def genai(*parts, id="chatcmpl-Bd0Kh8oOOL8d", inputs=(QUESTION,), tools=(WEATHER,), **more):
    """A span's attributes in the GenAI conventions. With no parts, content capture is off."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.id": id,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
    }
    if parts:
        attributes["gen_ai.input.messages"] = json.dumps(inputs)
        attributes["gen_ai.output.messages"] = json.dumps([{"role": "assistant", "parts": parts}])
        attributes["gen_ai.tool.definitions"] = json.dumps(tools) if tools else None
    return attributes | more
