"""Where each wire format keeps its calls and text, so that they can be rewritten. Any other format passes through."""

from collections.abc import Iterable
from typing import Protocol

from toolvitals._core.exchange import Call
from toolvitals.repair.formats import anthropic, bedrock, chat, gemini, interactions, ollama, responses
from toolvitals.repair.formats.parts import EventRole, Place, Streamed
from toolvitals.settings import Json


class Format(Protocol):
    """What each format's module provides."""

    # Arguments are JSON text, and not an object.
    TEXT_ARGUMENTS: bool
    # Each event that is about a call, or ends the reply, has one of these. The others go on unread.
    SIGNS: tuple[bytes, ...]

    def choices(self, body: Json) -> list[Json]: ...

    def arguments(self, choice: Json) -> list[Place]:
        """Of each call whose arguments are JSON for the app."""

    def texts(self, choice: Json) -> list[Place]: ...

    def takes_calls(self, request: Json, reply: Json) -> bool:
        """Whether the app could use calls that were added to this body, or to the stream that this event ends."""

    def add_calls(self, choice: Json, calls: list[Call]) -> None:
        """Also removes text that has been emptied, which providers refuse when it is sent back."""

    def role(self, event: Json) -> EventRole: ...

    def streamed_arguments(self, events: list[Json]) -> Iterable[Streamed]: ...

    def add_calls_to_stream(self, events: list[Json], ending: Json, calls: list[Call]) -> list[Json]:
        """Changes the event that ends the reply, and gives the events to send before it."""


FORMATS: dict[str, Format] = {
    "chat": chat,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "interactions": interactions,
    "bedrock": bedrock,
    "ollama": ollama,
}
