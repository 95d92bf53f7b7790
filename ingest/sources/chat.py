"""Chat Completions bodies, rebuilt for sources that describe a call but lack its raw bodies."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from ingest.core.record import Json

NOT_CAPTURED = "(not captured)"
# Begins the id of a call whose own was lost. A reply and the histories that repeat it give the call different ones.
STAND_IN_ID = "no_id_"

_FINISH_REASONS = {
    "tool_call": "tool_calls",
    "tool-calls": "tool_calls",
    "tool_use": "tool_calls",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "content-filter": "content_filter",
    "refusal": "content_filter",
    "safety": "content_filter",
}
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def as_text(value: Any) -> str:
    # The standard encoder keeps NaN, which is evidence of malformed arguments.
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def finish_reason(reason: Any) -> str | None:
    return _FINISH_REASONS.get(reason.lower(), reason) if reason and isinstance(reason, str) else None


def tool_call(call_id: Any, name: Any, arguments: Any) -> Json:
    function = {"name": name or "", "arguments": "" if arguments is None else as_text(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def tool_result(call_id: Any, result: Any) -> Json:
    # Each placeholder differs, or lost results would look like the unchanged ones of a loop.
    content = f"{NOT_CAPTURED} {call_id or ''}".rstrip() if result is None else as_text(result)
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def function_tools(definitions: Iterable[Json]) -> list[Json]:
    """Tool definitions in any provider's shape, in that of Chat Completions."""
    return [entry for tool in definitions for entry in _entries(tool)]


def _entries(tool: Json) -> Iterator[Json]:
    if declared := tool.get("function_declarations") or tool.get("functionDeclarations"):
        for declaration in declared:
            yield from _entries(declaration)
        return
    spec = tool.get("function") or tool.get("toolSpec") or tool.get("custom") or tool
    kind = tool.get("type")
    name = spec.get("name") or kind or next(iter(tool), "")
    if kind in ("namespace", "tool_search"):  # Producers often leave out the tools that these hold or load.
        yield {"type": "namespace", "name": name, "tools": function_tools(tool.get("tools") or ())}
    elif kind != "function" and (name == kind or not spec.get("name")):
        # Producers call OpenAI's computer tool by one name, whichever version was offered.
        yield {"type": "computer" if name == "computer_use_preview" else name}
    elif "parameters" not in (function := _function(name, spec)) and kind == "custom":
        yield {"type": "custom", "custom": function}
    else:
        yield {"type": "function", "function": function}


def _function(name: str, spec: Json) -> Json:
    function: Json = {"name": name}
    for key in ("description", "strict"):
        if spec.get(key):
            function[key] = spec[key]
    for key in _SCHEMA_KEYS:
        if isinstance(schema := spec.get(key), dict):
            function["parameters"] = schema["json"] if schema.keys() == {"json"} else schema
            break
    return function


def tool_choice(choice: Any) -> Any:
    """The Chat Completions form of the Anthropic, Responses or Vercel way to force a call."""
    if not isinstance(choice, dict):
        return "required" if choice == "any" else choice
    if name := choice.get("name") or choice.get("toolName"):
        return {"type": "function", "function": {"name": name}}
    return tool_choice(choice["type"]) if choice.get("type") in ("any", "auto", "none", "required") else choice


def choice(index: int, message: Json, reason: Any) -> Json:
    for position, call in enumerate(message.get("tool_calls", ())):
        # Producers drop ids, and some providers have none: that is no fault of the model's.
        call["id"] = call["id"] or f"{STAND_IN_ID}{index}_{position}"
    return {"index": index, "message": message | {"role": "assistant"}, "finish_reason": finish_reason(reason)}


def usage(
    input_tokens: Any,
    output_tokens: Any,
    cache_read: Any,
    cache_write: Any,
    reasoning: Any,
    *,
    more: Json | None = None,
) -> Json | None:
    """`more` has other fields of a usage object, such as the details of its tokens. Nulls in it are left out."""
    if input_tokens is None and output_tokens is None:
        return None
    prompt, read, written = int(input_tokens or 0), int(cache_read or 0), int(cache_write or 0)
    if read + written > prompt:  # This producer passed on Anthropic's count, which leaves the cache out.
        prompt += read + written
    counts: Json = {
        "prompt_tokens": prompt,
        "completion_tokens": int(output_tokens or 0),
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": int(reasoning or 0)},
    }
    for name, value in (more or {}).items():
        if (value := body(**value) if isinstance(value, dict) else value) not in (None, {}):
            counts[name] = counts[name] | value if name.endswith("_tokens_details") else value
    return counts


def body(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def paired(messages: list[Json]) -> list[Json]:
    """A history whose producer loses ids or turns, fixed so that the losses do not read as a broken history."""
    paired: list[Json] = []
    # How many calls with each id have no result yet.
    pending: OrderedDict[str, int] = OrderedDict()
    for message in messages:
        if message.get("role") != "tool":
            paired += _lost_results(pending)
            pending.clear()
            for position, call in enumerate(message.get("tool_calls", ())):
                call["id"] = call["id"] or f"{STAND_IN_ID}{len(paired)}_{position}"
                pending[call["id"]] = pending.get(call["id"], 0) + 1
            paired.append(message)
        elif pending:
            answered = message["tool_call_id"] if message.get("tool_call_id") in pending else next(iter(pending))
            pending[answered] -= 1
            if not pending[answered]:
                del pending[answered]
            paired.append(tool_result(answered, message.get("content") or None))
        else:
            paired.append({"role": "user", "content": message.get("content") or NOT_CAPTURED})
    return paired + _lost_results(pending)


def _lost_results(pending: dict[str, int]) -> list[Json]:
    return [tool_result(call_id, None) for call_id, calls in pending.items() for _ in range(calls)]
