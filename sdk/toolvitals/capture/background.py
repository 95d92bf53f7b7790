"""Background calls, whose reply is only a receipt. The app fetches the result later, and that replaces the receipt."""

import re
from collections import OrderedDict
from typing import Any

from toolvitals.capture.attempt import Capture
from toolvitals.encoding.events import snapshot_in
from toolvitals.encoding.raw import RawRecord
from toolvitals.encoding.replies import reply_of
from toolvitals.settings import Json

MOST_AWAITED = 1_000
MOST_BYTES = 64 * 2**20
_ASKED = re.compile(rb'"background": ?true')
_RUNNING = (None, "queued", "in_progress")

# By the reply's id, oldest first.
_awaited: OrderedDict[str, Capture] = OrderedDict()


def is_asked_for(url: str, body: bytes) -> bool:
    return url.rstrip("/").endswith(("/responses", "/interactions")) and _ASKED.search(body) is not None


def is_awaited(path: str) -> bool:
    return bool(_awaited) and path.rpartition("/")[2] in _awaited


def fetch(path: str, query: str) -> Capture | None:
    original = _awaited.get(path.rpartition("/")[2])
    # A resumed stream of Interactions lacks the steps before it, and does not end with a copy of them.
    return _Fetch(original) if original and "last_event_id" not in query else None


class Background(Capture):
    def submit(self) -> None:
        state = _state_of(self) if self.status == 200 else {}
        if state.get("status") in _RUNNING and isinstance(state.get("id"), str):
            del self.fields["latency_ms"]  # That of the receipt says nothing of the model.
            _awaited[state["id"]] = self
            while len(_awaited) > MOST_AWAITED or sum(one.size for one in list(_awaited.values())) > MOST_BYTES:
                _awaited.popitem(last=False)
        super().submit()


class _Fetch(Capture):
    """One poll. It is no attempt, and counts only if it brings the result."""

    def __init__(self, original: Capture) -> None:
        RawRecord.__init__(self, original.settings, original.request, original.fields)
        self.sender, self._original, self.reply = original.sender, original, None
        self.sender.unfinished[self] = self.abandon

    def mark(self, field: str, value: object) -> None:
        self._original.mark(field, value)

    def _end(self) -> None:
        state = _state_of(self) if self.status == 200 else {}
        if state.get("status") in _RUNNING or _awaited.pop(str(state.get("id")), None) is None:
            return
        began, ended = state.get("created_at"), state.get("completed_at")
        is_timed = isinstance(began, (int, float)) and isinstance(ended, (int, float)) and ended >= began
        self._original.replace_reply(self, (state["completed_at"] - state["created_at"]) * 1000 if is_timed else None)


def _state_of(attempt: RawRecord) -> Json:
    """The reply, or the last snapshot of it in a stream."""
    reply: Any = next(iter(reply_of(attempt)), None)
    if isinstance(reply, list):
        reply = next(filter(None, map(snapshot_in, reversed(reply))), None)
    return reply if isinstance(reply, dict) else {}
