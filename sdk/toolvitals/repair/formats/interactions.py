"""Gemini Interactions. Early versions say `outputs` for `steps`, and `content` for `step`."""

from collections.abc import Iterator

from toolvitals._core.exchange import Call
from toolvitals._core.formats.values import mapping, mappings, position, string
from toolvitals.repair.formats.parts import EventRole, Place, Streamed, json_text, one_choice, with_text
from toolvitals.settings import Json

TEXT_ARGUMENTS = False
SIGNS: tuple[bytes, ...] = (b"arguments", b".st", b"interaction.", b"[DONE]")
choices = one_choice


def _steps(body: Json) -> list[Json]:
    return mappings(body.get("steps") or body.get("outputs"))


def _parts(body: Json, kind: str) -> list[Json]:
    inner = (mappings(step.get("content")) if step.get("type") == "model_output" else [step] for step in _steps(body))
    return [part for parts in inner for part in parts if part.get("type") == kind]


def arguments(choice: Json) -> list[Place]:
    return [(call, "arguments") for call in _parts(choice, "function_call")]


def texts(choice: Json) -> list[Place]:
    return with_text(_parts(choice, "text"))


def takes_calls(request: Json, reply: Json) -> bool:
    # The provider's own copy would lack the call, so it would refuse the call's result.
    return (
        request.get("store") is False and "outputs" not in reply and reply.get("event_type") != "interaction.complete"
    )


def _step(call: Call) -> Json:
    return {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.arguments}


def add_calls(choice: Json, calls: list[Call]) -> None:
    kept = [step for step in _steps(choice) if {part.get("text") for part in mappings(step.get("content"))} != {""}]
    choice.update(steps=[*kept, *map(_step, calls)], status="requires_action")


def _payload(event: Json) -> Json:
    return mapping(event.get("delta") or event.get("step") or event.get("content"))


def role(event: Json) -> EventRole:
    kind, payload = string(event.get("event_type")), _payload(event)
    if payload.get("type") in ("function_call", "arguments_delta") and payload.get("arguments"):
        return EventRole.ARGUMENTS
    if kind.startswith("interaction.complete"):
        return EventRole.LAST
    return (
        EventRole.NEXT if kind.endswith(".start") else EventRole.CLOSES if kind.endswith(".stop") else EventRole.OTHER
    )


def streamed_arguments(events: list[Json]) -> Iterator[Streamed]:
    numbers: dict[int | None, int] = {}
    for event in events:
        index, payload = position(event.get("index")), _payload(event)
        if payload.get("type") == "function_call":
            yield numbers.setdefault(index, len(numbers)), (payload, "arguments"), False
        elif payload.get("type") == "arguments_delta" and index in numbers:
            yield numbers[index], (payload, "arguments"), True
        for number, place in enumerate(arguments(mapping(event.get("interaction")))):
            yield number, place, False


def add_calls_to_stream(events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
    interaction = ending.setdefault("interaction", {})
    interaction["status"] = "requires_action"
    if interaction.get("steps"):
        interaction["steps"] += map(_step, calls)
    added: list[Json] = []
    for index, call in enumerate(calls, 1 + max(position(event.get("index")) or 0 for event in events)):
        delta = {"type": "arguments_delta", "arguments": json_text(call.arguments)}
        added += [
            {"event_type": "step.start", "index": index, "step": _step(call) | {"arguments": {}}},
            {"event_type": "step.delta", "index": index, "delta": delta},
            {"event_type": "step.stop", "index": index},
        ]
    return added
