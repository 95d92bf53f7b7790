"""What the formats' modules share."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

from toolvitals._core.json_codec import encoded
from toolvitals.settings import Json

# An object, and a key in it.
Place = tuple[Json, str]
# A call's number, a place with its arguments, and whether that holds just a fragment of their text.
Streamed = tuple[int, Place, bool]


class EventRole(Enum):
    """What an event means for the arguments that a stream holds back."""

    ARGUMENTS = auto()
    WHOLE_CALL = auto()
    # Closes a block, which may be a call.
    CLOSES = auto()
    # Text or a new call, so the calls before it are probably whole.
    NEXT = auto()
    # Gives the finish reason.
    ENDING = auto()
    # Nothing follows it.
    LAST = auto()
    OTHER = auto()


def json_text(value: Any) -> str:
    return str(encoded(value).decode())


def write_arguments(place: Place, value: Any, *, as_text: bool) -> None:
    holder, key = place
    holder[key] = json_text(value) if as_text and isinstance(holder.get(key), str) else value


def with_text(holders: Iterable[Json], key: str = "text") -> list[Place]:
    return [(holder, key) for holder in holders if isinstance(holder.get(key), str)]


def one_choice(body: Json) -> list[Json]:
    return [body]


def always(request: Json, reply: Json) -> bool:
    return True
