"""Messages made of typed parts, as the GenAI conventions and the Vercel AI SDK write them."""

from typing import Any

from ingest.core.formats.values import mappings
from ingest.core.record import Json
from ingest.sources import chat
from ingest.sources.otlp.description import first

_TEXT_FIELDS = {"text": "content", "reasoning": "reasoning_content", "refusal": "refusal"}
# The Responses API's own tools, which some producers report as if the app had been asked to run them.
_HOSTED = frozenset({"web_search_call", "file_search_call", "code_interpreter_call", "computer_call"})


def history(messages: list[Json]) -> list[Json]:
    turns: list[Json] = []
    for message in messages:
        turn, results = _split(message)
        role = "assistant" if turn["role"] == "model" else turn["role"]
        if role == "assistant":
            if turn.get("tool_calls") and turns and turns[-1].get("tool_calls"):  # Parallel calls, one to a message.
                turns[-1]["tool_calls"] += turn["tool_calls"]
            else:
                turns.append(turn | {"role": role})
            turns += results
        else:
            turns += results
            if turn.get("content") or not results:
                turns.append(turn | {"role": "user" if results else role})
    return turns


def choices(messages: list[Json], reasons: list[Any]) -> list[Json]:
    return [
        chat.choice(index, _split(message)[0], message.get("finish_reason") or next(iter(reasons[index:]), None))
        for index, message in enumerate(messages)
    ]


def billed_calls(messages: Any) -> int:
    """How many calls the provider ran itself and may charge a fee for. A span does not say what it charged."""
    calls = (part for message in mappings(messages) for part in mappings(_parts(message)))
    return sum(
        part.get("type") == "server_tool_call"
        or part.get("providerExecuted") is True
        or (part.get("type") == "tool_call" and str(part.get("name")) in _HOSTED - {"computer_call"})
        for part in calls
    )


def has_content(messages: list[Json]) -> bool:
    """With capture off, some producers still send the messages' outline: roles, part types and tool names."""
    fields = ("content", "text", "arguments", "input", "args", "response", "result", "output", "uri", "file_id")
    return any(first(part, *fields) is not None for message in messages for part in _parts(message))


def has_ids(turns: list[Json]) -> bool:
    calls = (call["id"] for turn in turns for call in turn.get("tool_calls", ()))
    return all(calls) and all(turn.get("tool_call_id") for turn in turns if turn["role"] == "tool")


def _parts(message: Json) -> list[Json]:
    parts = first(message, "parts", "content") or []
    return [{"type": "text", "content": parts}] if isinstance(parts, str) else parts


def _result(part: Json) -> Any:
    """An error is put as these frameworks send it to Chat Completions, which has no flag for one."""
    result = first(part, "response", "result", "output")
    match result:
        case {"type": str(kind), "value": value} if len(result) == 2:
            return {"error": value} if kind.startswith("error") else value
        case [{"type": _, "loc": _, "msg": _}, *_]:  # Pydantic's complaints about the arguments.
            return {"error": result}
    return {"error": result or True} if first(part, "is_error", "isError") is True else result


def _split(message: Json) -> tuple[Json, list[Json]]:
    """The message itself, and the tool results in it, which Chat Completions makes messages of their own."""
    turn: Json = {"role": message.get("role") or "user"}
    results, others, texts = [], [], dict[str, list[str]]()
    for part in _parts(message):
        kind = part.get("type")
        call_id, name = first(part, "id", "toolCallId"), first(part, "name", "toolName")
        if kind in ("tool_call", "tool-call") and name not in _HOSTED:
            call = chat.tool_call(call_id, name, first(part, "arguments", "input", "args"))
            turn.setdefault("tool_calls", []).append(call)
        elif kind in ("tool_call_response", "tool-result"):
            results.append(chat.tool_result(call_id, _result(part)))
        elif field := _TEXT_FIELDS.get("reasoning" if kind == "thinking" else str(kind)):
            texts.setdefault(field, []).append(chat.as_text(first(part, "content", "text") or ""))
        else:
            others.append({"type": str(kind)})
    turn |= {field: "".join(pieces) for field, pieces in texts.items()}
    if others:  # An image or a hosted tool's work is output too, but no part of the text.
        turn["content"] = [{"type": "text", "text": turn.get("content", "")}, *others]
    return turn, results
