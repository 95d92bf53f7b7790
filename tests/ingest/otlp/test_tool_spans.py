"""What each dialect's tool span says about its execution."""

import json
from random import Random

import pytest

from ingest.core.execution_record import ToolError
from ingest.core.verdict import Policy
from ingest.sources.otlp import json_encoding, protobuf, tools
from ingest.sources.otlp.telemetry import Unreadable
from tests.ingest.otlp.exports import START, as_protobuf, call, genai, pairs, send, span, traces

GENAI = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", "gen_ai.tool.call.id": "call_1"}
OPENINFERENCE = {"openinference.span.kind": "TOOL", "tool.name": "pay"}
OPENLLMETRY = {"traceloop.span.kind": "tool", "traceloop.entity.name": "pay"}
VERCEL = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "pay", "ai.toolCall.id": "call_1"}
MCP = {"mcp.method.name": "tools/call"}


def raising(kind, message):
    attributes = pairs({"exception.type": kind, "exception.message": message})
    return {"error": f"{kind}: {message}", "events": [{"name": "exception", "attributes": attributes}]}


@pytest.fixture(params=["json", "protobuf"])
def read(request):
    def records(*spans):
        export = traces(*spans, resource={"service.version": "1.4"})
        is_json = request.param == "json"
        encoding, body = (json_encoding, json.dumps(export).encode()) if is_json else (protobuf, as_protobuf(export))
        items = zip(*encoding.outline(body, "traces"), strict=True)
        found = [tools.read(encoding.span(*item), Policy()) for item in items]
        assert not any(isinstance(one, Unreadable) for one in found)
        return tools.records([one for one in found if one])

    return records


@pytest.mark.parametrize(
    ("attributes", "call_id"),
    [
        (GENAI, "call_1"),
        (GENAI | {"gen_ai.operation.name": None}, "call_1"),
        (GENAI | {"gen_ai.tool.call.id": "adk-9177fba4"}, None),
        (GENAI | {"gen_ai.tool.call.id": "<not specified>"}, None),
        (OPENINFERENCE, None),
        (OPENINFERENCE | {"metadata": '{"lc_tool_call_id": "call_1"}'}, "call_1"),
        (OPENLLMETRY, None),
        (OPENLLMETRY | {"traceloop.entity.output": '{"output": {"kwargs": {"tool_call_id": "call_1"}}}'}, "call_1"),
        (VERCEL, "call_1"),
        (MCP, None),
    ],
)
def test_each_dialect_gives_the_tool_its_time_and_its_exception(read, attributes, call_id):
    named = {"name": "MCP send tools/call pay", "seconds": 0.25}
    fine, crashed = read(span(attributes, **named), span(attributes, 2, **named, **raising("db.Refused", "No route")))
    assert (fine.tool, fine.tool_call_id, fine.timestamp, fine.duration_ms) == ("pay", call_id, START, 250)
    assert (fine.error, fine.release, crashed.error) == (None, "1.4", ToolError("Refused", "No route"))


@pytest.mark.parametrize(
    "made",
    [
        span(genai(call())),
        span({"mcp.method.name": "tools/list"}, name="tools/list"),
        span({"openinference.span.kind": "TOOL"}, name="handoff to Billing"),
        span(OPENLLMETRY | {"traceloop.entity.name": "tools/list"}),
        span(GENAI | {"gen_ai.tool.name": "(merged tools)"}),
        span(GENAI | {"pydantic_ai.tool.failure_stage": "validation"}, **raising("ValidationError", "1 error")),
        span(GENAI, **raising("pydantic_ai.exceptions.ApprovalRequired", "")),
        span(OPENINFERENCE, **raising("langgraph.errors.GraphInterrupt", "Ask the user")),
        span(OPENINFERENCE, events=raising("langgraph.errors.GraphInterrupt", "Ask the user")["events"]),
        span(GENAI | {"pydantic_ai.tool.deferral.name": "ApprovalRequired"}),
    ],
)
def test_a_span_in_which_no_tool_ran_is_no_execution(read, made):
    assert read(made) == []


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Tool 'pay' timed out after 0.5 seconds.", True),
        ('{"type": "text", "text": "Error executing tool pay"}', True),
        ('{"type": "tool", "data": {"content": "No funds", "tool_call_id": "c", "status": "error"}}', True),
        ('{"type": "tool", "data": {"content": "Paid", "tool_call_id": "c", "status": "success"}}', False),
        ('{"log": ["Error: disk full"], "errors": []}', False),
        ("__REDACTED__", False),
    ],
)
def test_a_result_that_reports_an_error_wins_over_the_status(read, result, failed):
    [record] = read(span(OPENINFERENCE | {"output.value": result}, status={"code": 1}))
    assert bool(record.error) == failed


def test_an_error_is_described_without_its_traceback_or_a_vague_type(read):
    status = "KeyError('lamp')Traceback (most recent call last):\n  File"
    traced, vague = read(span(GENAI, error=status), span(GENAI | {"error.type": "TOOL_ERROR"}, 2, error="TOOL_ERROR"))
    assert (traced.error.type, "Traceback" in traced.error.message) == ("KeyError", False)
    assert "TOOL_ERROR" not in str(vague.error)


def test_the_spans_of_one_mcp_call_share_a_name_and_differ_in_source(read):
    outer = span(GENAI | {"gen_ai.tool.name": "bank_pay"}, 1, seconds=3, kind=1)
    client = span(MCP, 2, parent=1, seconds=2, name="tools/call pay", kind=3)
    records = read(span(MCP, 3, parent=2, name="tools/call pay", kind=2), client, outer)
    assert ({record.tool for record in records}, len({record.source for record in records})) == ({"bank_pay"}, 3)


def test_nested_spans_of_one_instrumentation_are_one_execution(api):
    inner = span(OPENINFERENCE, 2, parent=1, name="FunctionTool.call")
    send(api, traces(inner), traces(span(OPENINFERENCE, name="FunctionTool.acall", seconds=2)))
    assert api.total()["executions"] == 1


def test_odd_values_in_a_tool_span_fail_at_most_that_span(api):
    chance = Random(1)
    odd = ["", "\0", "\ud83d", "x" * 5000, "[" * 3000, '{"tool_call_id": [1]}', 7, 1.5, True, [1], {"a": {}}]
    names = ["error.type", "metadata", "output.value", "gen_ai.tool.call.result", "traceloop.entity.output"]
    spans = []
    for number in range(1, 300):
        attributes = chance.choice([GENAI, OPENINFERENCE, OPENLLMETRY, VERCEL, MCP])
        changed = {name: chance.choice(odd) for name in chance.sample([*attributes, *names], 2)}
        times = {chance.choice(["startTimeUnixNano", "endTimeUnixNano"]): chance.choice([0, 1, 10**19, 10**40])}
        more = chance.choice([{}, times, raising(chance.choice(odd), chance.choice(odd))])
        spans.append(span(attributes | changed, number, trace=number, name="tools/call pay") | more)
    last = span(GENAI | {"gen_ai.tool.call.id": "last"}, 999, trace=999)
    export = traces(*spans)
    export["resourceSpans"] += traces(last, resource={"service.version": "fine"})["resourceSpans"]
    response = api.post("/v1/traces", export)
    assert response.status_code == 200
    assert response.json()["partialSuccess"]["rejectedSpans"] < 100
    assert api.total(release="fine")["executions"] == 1
