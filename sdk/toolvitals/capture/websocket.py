"""Responses over a WebSocket, where each `response.create` is an attempt and its events are the reply."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolvitals.capture.attempt import Capture
from toolvitals.delivery import sender
from toolvitals.encoding.events import parse
from toolvitals.faults import contained
from toolvitals.settings import Json

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


@dataclass
class _Lane:
    """The server answers the requests of one lane in order."""

    waiting: deque[Capture] = field(default_factory=deque)
    last_request: bytes = b""


class ResponsesSocket:
    def __init__(self, url: str, query: str, headers: Mapping[str, Any]) -> None:
        self._url, self._query, self._headers = url, query, headers
        self._lanes: dict[str, _Lane] = {}

    def __del__(self) -> None:
        self.closed()

    @contained
    def sending(self, message: bytes) -> None:
        if b'"response.create"' in message and (event := _event_in(message)).get("type") == "response.create":
            self._begin(self._lanes.setdefault(str(event.get("stream_id") or ""), _Lane()), message)

    @contained
    def received(self, message: bytes) -> None:
        event = _event_in(message)
        kind, lane = str(event.get("type")), self._lanes.get(str(event.get("stream_id") or ""))
        if lane is None or kind.startswith("response.steer.") or not kind.startswith(("response.", "error")):
            return
        if kind == "response.created" and not lane.waiting and lane.last_request:
            # After steering, the server goes on by itself, with the same settings.
            previous = {"input": [], "previous_response_id": event["response"].get("previous_response_id")}
            self._begin(lane, json.dumps(json.loads(lane.last_request) | previous).encode())
        if lane.waiting:
            lane.waiting[0].feed(b"data: " + message.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n\n")
            if kind in _LAST_EVENTS:
                lane.waiting.popleft().finish()

    @contained
    def closed(self, error: BaseException | None = None) -> None:
        """By the app, or with `error` by the server or the network."""
        lanes, self._lanes = self._lanes, {}
        for attempt in (attempt for lane in lanes.values() for attempt in lane.waiting):
            if error:
                attempt.finish(error)
            else:
                attempt.abandon()

    def _begin(self, lane: _Lane, request: bytes) -> None:
        if (destination := sender.active()) is None:
            return
        attempt = Capture(destination, request)
        attempt.headers, attempt.query = self._headers, self._query
        attempt.fields["url"] = self._url
        attempt.answered(200, {"content-type": "text/event-stream"})
        destination.unfinished[attempt] = attempt.abandon
        lane.waiting.append(attempt)
        lane.last_request = request


def _event_in(message: bytes) -> Json:
    body = parse(message)
    return body.value if body and isinstance(body.value, dict) else {}
