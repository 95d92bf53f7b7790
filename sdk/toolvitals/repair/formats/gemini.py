"""Gemini generateContent."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, always, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = False
SIGNS: tuple[bytes, ...] = (b"function", b"finish")
takes_calls = always


def choices(body: Json) -> list[Json]:
    return mappings(body.get("candidates"))


def _parts(choice: Json) -> list[Json]:
    return mappings(mapping(choice.get("content")).get("parts"))


def arguments(choice: Json) -> list[Place]:
    return [(call, "args") for part in _parts(choice) if (call := mapping(part.get("functionCall"))).get("name")]


def texts(choice: Json) -> list[Place]:
    return with_text(part for part in _parts(choice) if not part.get("thought"))


def _add(choice: Json, calls: list[Call], written: list[Json]) -> None:
    added: list[Json] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in calls]
    # Gemini refuses a history whose first call lacks the signature of the thinking that led to it.
    if signatures := [part["thoughtSignature"] for part in written if "thoughtSignature" in part]:
        added[0]["thoughtSignature"] = signatures[-1]
    kept = [part for part in _parts(choice) if part.get("text") != ""]
    choice["content"] = {"role": "model", "parts": kept + added}


def add_calls(choice: Json, calls: list[Call]) -> None:
    _add(choice, calls, _parts(choice))


def role(event: Json) -> EventRole:
    candidates = choices(event)
    if any(call.get(key) for choice in candidates for call, key in arguments(choice)):
        return EventRole.WHOLE_CALL
    return EventRole.ENDING if any(choice.get("finishReason") for choice in candidates) else EventRole.NEXT


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    places = (place for event in events for choice in choices(event) for place in arguments(choice))
    return ((number, place, False) for number, place in enumerate(places))


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    written = [part for event in events for choice in choices(event) for part in _parts(choice)]
    _add(choices(ending)[0], calls, written)
    return []
