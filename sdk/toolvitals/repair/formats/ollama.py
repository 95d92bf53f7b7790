"""Ollama's own API."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping
from toolvitals.repair.formats import chat
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, one_choice, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = False
SIGNS: tuple[bytes, ...] = (b"tool_calls", b"true")
choices, arguments = one_choice, chat.arguments


def texts(choice: Json) -> list[Place]:
    return with_text([mapping(choice.get("message"))], "content") + with_text([choice], "response")


def takes_calls(request: Json, reply: Json) -> bool:
    return "messages" in request


def add_calls(choice: Json, calls: list[Call]) -> None:
    entries = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    choice.setdefault("message", {"role": "assistant", "content": ""})["tool_calls"] = entries


def role(event: Json) -> EventRole:
    if arguments(event):
        return EventRole.WHOLE_CALL
    return EventRole.LAST if event.get("done") else EventRole.NEXT


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    places = (place for event in events for place in arguments(event))
    return ((number, place, False) for number, place in enumerate(places))


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    event = {key: ending[key] for key in ("model", "created_at") if key in ending} | {"done": False}
    add_calls(event, calls)
    return [event]
