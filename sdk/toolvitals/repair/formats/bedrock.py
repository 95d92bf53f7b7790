"""Amazon Bedrock Converse."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings, position
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, always, json_text, one_choice, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = False
SIGNS: tuple[bytes, ...] = (b"toolUse", b"Stop", b"Start")
choices, takes_calls = one_choice, always

_ROLES = {"contentBlockStart": EventRole.NEXT, "contentBlockStop": EventRole.CLOSES, "messageStop": EventRole.ENDING}


def _blocks(body: Json) -> list[Json]:
    return mappings(mapping(mapping(body.get("output")).get("message")).get("content"))


def _is_for_app(use: Json) -> bool:
    return bool(use) and use.get("type") != "server_tool_use"


def arguments(choice: Json) -> list[Place]:
    return [(use, "input") for block in _blocks(choice) if _is_for_app(use := mapping(block.get("toolUse")))]


def texts(choice: Json) -> list[Place]:
    return with_text(_blocks(choice))


def _use(call: Call) -> Json:
    return {"toolUseId": f"tooluse_{call.id}", "name": call.name}


def add_calls(choice: Json, calls: list[Call]) -> None:
    kept = [block for block in _blocks(choice) if block.get("text") != ""]
    choice["output"]["message"]["content"] = kept + [{"toolUse": _use(one) | {"input": one.arguments}} for one in calls]
    choice["stopReason"] = "tool_use"


def role(event: Json) -> EventRole:
    if delta := mapping(mapping(event.get("contentBlockDelta")).get("delta")):
        return EventRole.ARGUMENTS if mapping(delta.get("toolUse")).get("input") else EventRole.OTHER
    return _ROLES.get(next(iter(event), ""), EventRole.OTHER)


def _contents(events: list[Json]) -> Iterator[tuple[int | None, Json]]:
    """Each event's own fields, with the index of its block."""
    for fields in (mapping(fields) for event in events for fields in event.values()):
        yield position(fields.get("contentBlockIndex")), fields


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    numbers: dict[int | None, int] = {}
    for index, fields in _contents(events):
        if _is_for_app(mapping(mapping(fields.get("start")).get("toolUse"))):
            numbers.setdefault(index, len(numbers))
        elif index in numbers:
            yield numbers[index], (mapping(mapping(fields.get("delta")).get("toolUse")), "input"), True


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    ending["messageStop"]["stopReason"] = "tool_use"
    added: list[Json] = []
    for index, call in enumerate(calls, 1 + max(index or 0 for index, _ in _contents(events))):
        block = {"contentBlockIndex": index}
        added += [
            {"contentBlockStart": block | {"start": {"toolUse": _use(call)}}},
            {"contentBlockDelta": block | {"delta": {"toolUse": {"input": json_text(call.arguments)}}}},
            {"contentBlockStop": block},
        ]
    return added
