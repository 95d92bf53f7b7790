"""A span becomes an execution record here, if it describes one run of a tool.

A framework, an MCP client and an MCP server may each write a span for the same call. Each is a record with its own
`source`, and linking counts them once, in whatever order they come.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import xxhash

from ingest.core.exchange import Turn
from ingest.core.execution_record import ExecutionRecord, ToolError
from ingest.core.formats.values import mapping
from ingest.core.tool_results import read_result
from ingest.core.verdict import Policy
from ingest.sources import chat
from ingest.sources.errors import WRONG_SHAPE
from ingest.sources.otlp.description import decoded, first
from ingest.sources.otlp.telemetry import Span, Unreadable, label

_MCP_CALL = "tools/call"
# Frameworks raise these to pause a run or to hand it on, so the tool has neither failed nor finished.
_CONTROL_FLOW = ("ApprovalRequired", "CallDeferred", "GraphInterrupt", "NodeInterrupt")
_HANDOVER = "ParentCommand"
# These say that the tool failed, and not how.
_VAGUE_TYPES = ("tool_error", "_other", "toolretryerror", "toolfailederror")
_TRACEBACK = "Traceback (most recent call last)"
_LONGEST_MESSAGE = 4_000


class ToolSpan(msgspec.Struct, gc=False):
    record: ExecutionRecord
    # For a span of MCP's own, the id that its parent's record has.
    outer_id: str | None


class _ToolFacts(NamedTuple):
    tool: Any
    call_id: Any = None
    result: Any = None
    # The result is known to be an error.
    flagged: bool = False


def read(span: Span, policy: Policy) -> ToolSpan | Unreadable | None:
    """None for a span that is not about a tool, or whose tool did not run."""
    try:
        describe = _dialect(span)
        return _tool_span(span, describe(span), policy) if describe else None
    except WRONG_SHAPE as error:
        return Unreadable(f"A tool's span does not follow its conventions: {error}")


def records(spans: Sequence[ToolSpan]) -> list[ExecutionRecord]:
    """Frameworks may put the server's name before an MCP tool's, so MCP's own spans take the outer span's name."""
    by_id = {span.record.id: span.record for span in spans}
    for span in sorted(spans, key=lambda span: -(span.record.duration_ms or 0)):
        if (outer := by_id.get(span.outer_id)) and outer.tool.endswith(span.record.tool):
            span.record.tool = outer.tool
    return [span.record for span in spans]


def _dialect(span: Span) -> Callable[[Span], _ToolFacts] | None:
    get = span.attributes.get
    if method := get("mcp.method.name"):
        return _mcp if method == _MCP_CALL else None
    if kind := get("openinference.span.kind"):
        return _openinference if kind == "TOOL" else None
    if operation := get("ai.operationId"):
        return _vercel if operation == "ai.toolCall" else None
    if operation := get("gen_ai.operation.name"):
        return _genai if operation == "execute_tool" else None
    if kind := get("traceloop.span.kind"):
        return _openllmetry if kind == "tool" else None
    # Older releases of pydantic-ai name no operation.
    return _genai if get("gen_ai.tool.call.id") else None


def _genai(span: Span) -> _ToolFacts:
    attributes = span.attributes
    tool = first(attributes, "gen_ai.tool.name", "traceloop.entity.name") or span.name.partition("execute_tool ")[2]
    # The ADK adds a span for all the calls of a reply together.
    if str(tool).startswith("(merged") or attributes.get("pydantic_ai.tool.failure_stage") == "validation":
        return _ToolFacts(None)
    result = first(attributes, "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response")
    return _ToolFacts(tool, attributes.get("gen_ai.tool.call.id"), result)


def _mcp(span: Span) -> _ToolFacts:
    get = span.attributes.get
    tool = get("gen_ai.tool.name") or span.name.partition(f"{_MCP_CALL} ")[2]
    return _ToolFacts(tool, result=get("gen_ai.tool.call.result"))


def _openinference(span: Span) -> _ToolFacts:
    """A handoff between agents has the kind TOOL too, but names none."""
    get = span.attributes.get
    call_id = first(span.attributes, "tool.id", "tool_call.id", "gen_ai.tool.call.id")
    call_id = call_id or mapping(decoded(get("metadata"))).get("lc_tool_call_id")
    return _unwrapped(_ToolFacts(get("tool.name"), call_id, get("output.value")))


def _openllmetry(span: Span) -> _ToolFacts:
    get = span.attributes.get
    tool = get("traceloop.entity.name")
    # Its MCP instrumentation gives this kind to `tools/list` and the like.
    return _unwrapped(_ToolFacts(None if "/" in str(tool) else tool, result=get("traceloop.entity.output")))


def _vercel(span: Span) -> _ToolFacts:
    get = span.attributes.get
    return _ToolFacts(get("ai.toolCall.name"), get("ai.toolCall.id"), get("ai.toolCall.result"))


def _unwrapped(facts: _ToolFacts) -> _ToolFacts:
    """LangChain's instrumentations give its whole tool message as the result."""
    if not isinstance(facts.result, str) or '"tool_call_id"' not in facts.result:
        return facts
    message = mapping(decoded(facts.result))
    for wrapper in ("output", "data", "kwargs"):
        if "tool_call_id" not in message:
            message = mapping(message.get(wrapper)) or message
    if "tool_call_id" not in message:
        return facts
    return _ToolFacts(facts.tool, message["tool_call_id"], message.get("content"), message.get("status") == "error")


def _tool_span(span: Span, facts: _ToolFacts, policy: Policy) -> ToolSpan | None:
    if not facts.tool or span.raised.endswith(_CONTROL_FLOW) or span.attributes.get("pydantic_ai.tool.deferral.name"):
        return None
    if not span.span_id:
        raise ValueError("it has no span id")
    call_id = str(facts.call_id or "")
    fields = {
        "tool": label(facts.tool),
        "id": _record_id(span.trace_id, span.span_id),
        "timestamp": span.start or None,
        "duration_ms": span.duration_ms,
        # The ADK's own ids, and its `<not specified>`, are not on the wire.
        "tool_call_id": None if call_id.startswith(("adk-", "<")) else label(call_id),
        "trace_id": span.trace_id or None,
        # One instrumentation may nest spans too, as `FunctionTool.acall` around `FunctionTool.call`.
        "source": label(f"{span.kind} {span.scope} {span.name.replace(str(facts.tool), '')}"),
        "may_be_refusal": True,
    }
    record = msgspec.convert(span.labels | fields, ExecutionRecord)
    record.error = None if span.raised.endswith(_HANDOVER) else _error(span, facts, policy)
    is_mcp = span.attributes.get("mcp.method.name")
    return ToolSpan(record, _record_id(span.trace_id, span.parent_id) if is_mcp else None)


def _record_id(trace_id: str, span_id: str) -> str:
    """96 bits of a hash, which is half as long as the two ids. Several tables and indexes repeat it."""
    return xxhash.xxh3_128_hexdigest(f"{trace_id}-{span_id}".encode())[:24]


def _error(span: Span, facts: _ToolFacts, policy: Policy) -> ToolError | None:
    """A result that reports an error is one whatever the span's status, since frameworks turn exceptions into text."""
    failure, kind = span.failure or {}, span.attributes.get("error.type")
    failed = span.failure is not None or bool(kind)
    reported = None
    if facts.result is not None:
        result = Turn("tool", chat.as_text(facts.result), is_error=facts.flagged or failed)
        reported = policy.error_in(result, str(facts.tool))
    if not failed:
        return reported and ToolError(reported.type, reported.message[:_LONGEST_MESSAGE])
    kind = str(failure.get("exception.type") or kind or "").rpartition(".")[2]
    status = str(failure.get("message") or "").partition(_TRACEBACK)[0]
    text = failure.get("exception.message") or (reported and reported.message) or ("" if status == kind else status)
    if kind and kind.lower() not in _VAGUE_TYPES:
        return ToolError(kind, str(text)[:_LONGEST_MESSAGE])
    described = read_result(str(text)[:_LONGEST_MESSAGE], True)
    return ToolError(described.type, described.message) if described else ToolError()
