"""Spans and log events in one shape, whichever encoding carried them."""

from collections.abc import Iterable
from typing import Any, Protocol

import msgspec

from ingest.core import limits
from ingest.core.record import Json
from ingest.sources.errors import BodyTooLarge

# Most of an export is often not about models, so this is well above the limit on records.
ITEMS_PER_EXPORT = 100_000
GROUPS_PER_EXPORT = 20_000
HEADER_BYTES = 2**18
TOO_MANY = (
    f"An export may hold {ITEMS_PER_EXPORT:,} spans or log records, "
    f"under {GROUPS_PER_EXPORT:,} resources and scopes. Send smaller batches."
)
STATUS_ERROR = 2
ID_BYTES = 16


class Emitter(msgspec.Struct, frozen=True):
    """What the spans or log records of one instrumentation scope share: its name, and its resource's labels."""

    scope: str
    labels: Json


# An export's spans or log records, not yet decoded, and the origin of each.
Outline = tuple[list[msgspec.Raw], list[Emitter]]


def check_size(items: int, groups: int, header_bytes: int = 0) -> None:
    """`groups` counts resources and scopes, and `header_bytes` is the size of the description of one of them."""
    if items > ITEMS_PER_EXPORT or groups > GROUPS_PER_EXPORT:
        raise BodyTooLarge(TOO_MANY)
    if header_bytes > HEADER_BYTES:
        raise BodyTooLarge(f"The attributes of a resource or a scope may take {HEADER_BYTES // 2**10} kB.")


class Attributes(Protocol):
    def get(self, key: str, /) -> Any: ...

    def keys(self) -> Iterable[str]: ...


class Span(msgspec.Struct, gc=False):
    """Times are epoch seconds, and 0 when unknown."""

    trace_id: str
    span_id: str
    parent_id: str
    start: float
    end: float
    scope: str
    labels: Json
    attributes: Any
    dropped_attributes: int = 0
    # Set when the status is ERROR: its message, with the attributes of the last exception event.
    failure: Json | None = None
    name: str = ""
    # OTLP's number for a client's span, a server's, and so on.
    kind: int | str = 0
    # The type of the last exception event, whatever the status.
    raised: str = ""

    @property
    def duration_ms(self) -> float | None:
        return round((self.end - self.start) * 1e6) / 1000 if self.end >= self.start > 0 else None

    @property
    def key(self) -> str:
        return f"{self.trace_id}-{self.span_id}"


class Event(msgspec.Struct, gc=False):
    trace_id: str
    span_id: str
    time: float
    scope: str
    labels: Json
    name: str
    attributes: Json
    body: Any
    # Among its span's events in one export. Clocks too coarse to order them are common.
    position: int = 0

    @property
    def in_span(self) -> bool:
        return bool(self.span_id.strip("0"))

    @property
    def key(self) -> str:
        return f"{self.trace_id}-{self.span_id}"


class Unreadable(msgspec.Struct, frozen=True):
    """One span or log record that could not be decoded. The rest of its export still can."""

    reason: str


def resource_labels(resource: Json) -> Json:
    """The record fields that a resource's attributes give to all of its spans."""
    service = resource.get("service.name")
    labels = {
        "environment": resource.get("deployment.environment.name") or resource.get("deployment.environment"),
        "release": resource.get("service.version"),
        "region": resource.get("cloud.region"),
    }
    found: Json = {name: label(value) for name, value in labels.items() if value}
    return found | {"tags": {"service": label(service)}} if service else found


def label(value: Any) -> str | None:
    return str(value)[: limits.LABEL_LENGTH] if value else None
