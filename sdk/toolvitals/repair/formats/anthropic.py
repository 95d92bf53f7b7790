"""Anthropic Messages."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings, position
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, always, json_text, one_choice, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = False
SIGNS: tuple[bytes, ...] = (b"content_block_st", b"partial_json", b"message_")
choices, takes_calls = one_choice, always

_ROLES = {"content_block_stop": EventRole.CLOSES, "message_delta": EventRole.ENDING, "message_stop": EventRole.LAST}


def arguments(choice: Json) -> list[Place]:
    return [(block, "input") for block in mappings(choice.get("content")) if block.get("type") == "tool_use"]


def texts(choice: Json) -> list[Place]:
    return with_text(block for block in mappings(choice.get("content")) if block.get("type") == "text")


def _block(call: Call) -> Json:
    return {"type": "tool_use", "id": f"toolu_{call.id}", "name": call.name, "input": call.arguments}


def add_calls(choice: Json, calls: list[Call]) -> None:
    kept = [block for block in mappings(choice["content"]) if block.get("text") != ""]
    choice.update(content=[*kept, *map(_block, calls)], stop_reason="tool_use")


def role(event: Json) -> EventRole:
    kind = event.get("type")
    if kind == "content_block_delta":
        return EventRole.ARGUMENTS if mapping(event.get("delta")).get("partial_json") else EventRole.OTHER
    if kind == "content_block_start":
        return EventRole.ARGUMENTS if mapping(event.get("content_block")).get("input") else EventRole.NEXT
    return _ROLES.get(str(kind), EventRole.OTHER)


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    numbers: dict[int | None, int] = {}
    for event in events:
        index, block = position(event.get("index")), mapping(event.get("content_block"))
        if block.get("type") == "tool_use":
            yield numbers.setdefault(index, len(numbers)), (block, "input"), False
        elif index in numbers:
            yield numbers[index], (mapping(event.get("delta")), "partial_json"), True


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    ending.setdefault("delta", {})["stop_reason"] = "tool_use"
    added = []
    for index, call in enumerate(calls, 1 + max(position(event.get("index")) or 0 for event in events)):
        delta = {"type": "input_json_delta", "partial_json": json_text(call.arguments)}
        added += [
            {"type": "content_block_start", "index": index, "content_block": _block(call) | {"input": {}}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return added
