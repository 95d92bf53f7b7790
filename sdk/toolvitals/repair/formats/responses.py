"""OpenAI Responses."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings, position
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, json_text, one_choice, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = True
SIGNS: tuple[bytes, ...] = (b"function_call", b"output_item", b'"response"')
choices = one_choice

_FRAGMENT = "response.function_call_arguments.delta"
_ARGUMENTS = "response.function_call_arguments.done"
_ADDED, _DONE = "response.output_item.added", "response.output_item.done"
_LAST = ("response.completed", "response.incomplete", "response.failed", "response.done")


def _items(body: Json, kind: str) -> list[Json]:
    return [item for item in mappings(body.get("output")) if item.get("type") == kind]


def arguments(choice: Json) -> list[Place]:
    return [(item, "arguments") for item in _items(choice, "function_call")]


def texts(choice: Json) -> list[Place]:
    return with_text(part for item in _items(choice, "message") for part in mappings(item.get("content")))


def takes_calls(request: Json, reply: Json) -> bool:
    # The provider's own copy would lack the call, so it would refuse the call's result.
    return mapping(reply.get("response", reply)).get("store") is not True


def _item(call: Call) -> Json:
    named = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
    return named | {"arguments": json_text(call.arguments), "status": "completed"}


def add_calls(choice: Json, calls: list[Call]) -> None:
    emptied = [
        item for item in _items(choice, "message") if all(part.get("text") == "" for part in mappings(item["content"]))
    ]
    choice["output"] = [*(item for item in choice["output"] if item not in emptied), *map(_item, calls)]


def role(event: Json) -> EventRole:
    kind = event.get("type")
    if kind in (_FRAGMENT, _ARGUMENTS):
        return EventRole.ARGUMENTS
    if kind in (_ADDED, _DONE):
        item = mapping(event.get("item"))
        if item.get("type") == "function_call" and item.get("arguments"):
            return EventRole.WHOLE_CALL if kind == _DONE else EventRole.ARGUMENTS
        return EventRole.CLOSES if kind == _DONE else EventRole.NEXT
    return EventRole.LAST if kind in _LAST else EventRole.OTHER


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    numbers: dict[int | None, int] = {}
    for event in events:
        kind, index, item = event.get("type"), position(event.get("output_index")), mapping(event.get("item"))
        if kind in (_FRAGMENT, _ARGUMENTS) or item.get("type") == "function_call":
            place = (event, "delta") if kind == _FRAGMENT else (item or event, "arguments")
            yield numbers.setdefault(index, len(numbers)), place, kind == _FRAGMENT
        for number, place in enumerate(arguments(mapping(event.get("response")))):
            yield number, place, False


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    items, added = [_item(call) for call in calls], []
    first = 1 + max(position(event.get("output_index")) or 0 for event in events)
    for index, item in enumerate(items, first):
        about = {"item_id": item["id"], "output_index": index}
        added += [
            {"type": _ADDED, "output_index": index, "item": item | {"arguments": "", "status": "in_progress"}},
            {"type": _FRAGMENT, **about, "delta": item["arguments"]},
            {"type": _ARGUMENTS, **about, "name": item["name"], "arguments": item["arguments"]},
            {"type": _DONE, "output_index": index, "item": item},
        ]
    if output := mapping(ending.get("response")).get("output"):  # Some hosts end with an empty snapshot.
        output += items
    if (start := position(ending.get("sequence_number"))) is not None:
        for number, event in enumerate([*added, ending], start):
            event["sequence_number"] = number
    return added
