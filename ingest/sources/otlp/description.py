"""What a dialect makes of a span, and the pieces that the dialects share."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ingest.core import json_codec
from ingest.core.record import Json
from ingest.sources import chat
from ingest.sources.otlp.telemetry import Attributes

CUT_SHORT = "The span's content was cut short. Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
DROPPED = "The span lost attributes to the SDK's limit. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."


class Description(msgspec.Struct, gc=False):
    provider: Any
    model: Any
    request: Json | None
    response: Json
    # The bodies are the provider's own, not rebuilt.
    raw: bool = False
    # Why the reply's content is missing, and the setting that brings it back.
    withheld: str | None = None
    # The content may come in log events.
    awaits_events: bool = False


def decoded(value: Any) -> Any:
    """An attribute that holds JSON, as text or as nested values. None if it is absent, redacted or cut short."""
    if not isinstance(value, str):
        return value
    try:
        return json_codec.decode(value)
    except ValueError:
        return None


def first(attributes: Attributes, *keys: str) -> Any:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value
    return None


def flattened(attributes: Attributes, prefixes: tuple[str, ...]) -> Json:
    return {key: attributes.get(key) for key in attributes.keys() if key.startswith(prefixes)}  # noqa: SIM118


def indexed(flat: Json, prefix: str) -> list[Json]:
    """The list that was flattened into `prefix` + `N.rest`; each item keeps its `rest` keys flat."""
    items: dict[int, Json] = {}
    for key, value in flat.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def cut_arguments(choices: Iterable[Json], flat: Json) -> bool:
    """Whether a length limit, not the model, broke a call: it is the longest value, and of a round length."""
    longest = max((len(value) for value in flat.values() if isinstance(value, str)), default=0)
    if longest < 128 or (longest % 128 and longest % 500 and longest != 4095):
        return False
    arguments = (
        call["function"]["arguments"] for choice in choices for call in choice["message"].get("tool_calls", ())
    )
    return any(len(text) == longest and decoded(text) is None for text in arguments)


def request(model: Any, messages: list[Json], tools: list[Json], **parameters: Any) -> Json | None:
    if not messages and not tools:
        return None
    # Null tells the judge that the tools were not captured, so that no call is taken for an unknown one.
    return chat.body(model=model, messages=messages, **parameters) | {"tools": chat.function_tools(tools) or None}


def completion(choices: list[Json], reason: Any, **fields: Any) -> Json:
    """No choices give a blank reply. The dialect decides whether that means empty or withheld."""
    return chat.body(object="chat.completion", choices=choices or [chat.choice(0, {}, reason)], **fields)
