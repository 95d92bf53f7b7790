"""What every kind of channel is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
from django.utils.functional import Promise

from dashboard.alerts.channels.forms import ChannelForm

Settings = Mapping[str, str]
Outcome = Literal["delivered", "retry", "failed", "gone"]


class Message(msgspec.Struct, frozen=True, kw_only=True):
    event: Literal["firing", "acknowledged", "resolved", "test", "notice", "notice_resolved"]
    # The same in every message about one incident.
    key: str
    at: datetime
    severity: str
    # The title and facts hold names that users chose, so each channel must keep them plain text.
    title: str
    facts: list[tuple[str, str]] = []
    links: list[tuple[str, str]] = []
    data: dict[str, Any] = {}

    def tone(self, critical: Any, warning: Any, calm: Any) -> Any:
        return calm if self.event not in ("firing", "notice") else critical if self.severity == "critical" else warning


class SendResult(NamedTuple):
    outcome: Outcome
    text: str
    # Seconds for which the receiver asked to be left alone.
    pause: float = 0


@dataclass(frozen=True)
class Receiver:
    # Its name in the API and the database.
    kind: str
    title: str | Promise
    form: type[ChannelForm]
    # Takes the settings, the message and an id that stays the same on every try.
    send: Callable[[Settings, Message, str], SendResult]
    # The spacing that keeps us within its rate limit.
    seconds_apart: float = 0
    # People get one message for a cause, and a program one for each incident.
    for_people: bool = True
    # It holds an incident open until told otherwise, and does its own reminding.
    keeps_incidents: bool = False
