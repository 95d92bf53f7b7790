"""Finds the tool calls in a reply of any format, whole or streamed, by what they all share: a name beside an id or
arguments. It serves only to tell which call an execution answers. The server does the exact reading.
"""

from dataclasses import dataclass, field
from typing import Any

from toolvitals.encoding.events import parse
from toolvitals.settings import Json

_IDS = ("call_id", "toolUseId", "id")
_ARGUMENTS = ("arguments", "args", "input", "partial_json")


@dataclass
class FoundCall:
    name: str
    id: str | None
    # Parsed already, or the pieces of their text.
    given: list[Any] = field(default_factory=list)

    def arguments(self) -> Json:
        text = parse("".join(piece for piece in self.given if isinstance(piece, str)))
        values = [text and text.value, *self.given]
        return next((value for value in values if isinstance(value, dict)), {})


def calls_in(reply: Any) -> list[FoundCall]:
    calls: list[FoundCall] = []
    _collect(reply, None, calls)
    # A stream may give a call again once it is whole.
    return list({call.id or id(call): call for call in calls}.values())


def _collect(value: Any, outer_id: str | None, calls: list[FoundCall]) -> None:
    if isinstance(value, list):
        for item in value:
            _collect(item, None, calls)
    elif isinstance(value, dict):
        call_id = next((value[key] for key in _IDS if isinstance(value.get(key), str)), None)
        given = [value[key] for key in _ARGUMENTS if key in value]
        name = value.get("name")
        if name and isinstance(name, str) and "item_id" not in value:
            calls.append(FoundCall(name, call_id or outer_id, given))
        elif given and calls:
            calls[-1].given += given
        else:
            for key, item in value.items():
                if key not in ("tools", "tool_choice", "text", "metadata", "logprobs"):
                    _collect(item, call_id if key in ("function", "custom") else None, calls)
