"""OpenAI Chat Completions."""

from collections.abc import Iterator
from typing import Any

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, json_text, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = True
SIGNS: tuple[bytes, ...] = (b"_call", b'"finish_reason":"', b'"finish_reason": "', b"[DONE]")


def choices(body: Json) -> list[Json]:
    return mappings(body.get("choices"))


def _calls(message: Json) -> list[tuple[Json, Json]]:
    """Each call's entry and function. The older `function_call` is both."""
    entries = mappings(message.get("tool_calls")) or mappings(message.get("function_call"))
    return [(entry, mapping(entry.get("function", entry))) for entry in entries if not entry.get("custom")]


def arguments(choice: Json) -> list[Place]:
    return [(function, "arguments") for _, function in _calls(mapping(choice.get("message"))) if function.get("name")]


def texts(choice: Json) -> list[Place]:
    message = mapping(choice.get("message"))
    blocks = [block for block in mappings(message.get("content")) if block.get("type") in ("text", None)]
    return with_text([message], "content") + with_text(blocks)


def takes_calls(request: Json, reply: Json) -> bool:
    return bool(request.get("tools"))  # An app that sends `functions` does not look at `tool_calls`.


def _entry(call: Call) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json_text(call.arguments)}}


def add_calls(choice: Json, calls: list[Call]) -> None:
    message = choice["message"]
    message.update(content=message.get("content") or None, tool_calls=[_entry(call) for call in calls])
    choice["finish_reason"] = "tool_calls"


def role(event: Json) -> EventRole:
    found = EventRole.OTHER
    for choice in choices(event):
        delta = mapping(choice.get("delta"))
        calls = _calls(delta) if delta.get("tool_calls") or delta.get("function_call") else ()
        if any(function.get("arguments") for _, function in calls):
            return EventRole.ARGUMENTS
        if choice.get("finish_reason"):
            found = EventRole.ENDING
        elif delta.get("content") or any(function.get("name") for _, function in calls):
            found = EventRole.NEXT
    return found


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    # By index: the call's number and id. Some servers give every call one index, and tell them apart by id.
    current: dict[str, tuple[int, Any]] = {}
    opened = 0
    for choice in (choice for event in events for choice in choices(event)):
        for entry, function in _calls(mapping(choice.get("delta"))):
            index, call_id = str(entry.get("index") or 0), entry.get("id")
            if function.get("name") and (index not in current or (call_id and call_id != current[index][1])):
                current[index] = opened, call_id
                opened += 1
            yield current.get(index, (opened - 1,))[0], (function, "arguments"), True


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    ending["choices"][0]["finish_reason"] = "tool_calls"
    head = {key: value for key, value in ending.items() if key in ("id", "object", "created", "model")}
    deltas = [{"tool_calls": [{"index": index, **_entry(call)}]} for index, call in enumerate(calls)]
    return [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
