"""Captures one attempt. The app's thread only collects bytes, and the sender's thread decodes them."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from toolvitals.capture import recent
from toolvitals.delivery import sender
from toolvitals.encoding.raw import REPLY_BYTES, RawRecord
from toolvitals.faults import contained
from toolvitals.settings import Json
from toolvitals.tracking import chains, labels, origin, retries
from toolvitals.tracking.ids import new_id

# The app's own mistakes, such as a body that is not JSON or a closed event loop. Network errors have other types.
_APP_FAULTS = (TypeError, ValueError, RuntimeError)


class Capture(RawRecord):
    call: retries.ClientCall | None = None
    # Repair is reading the reply. If that ends the attempt, it is sent at `release`, so that it goes once, marked.
    is_held = _waits = False

    def __init__(self, destination: sender.Sender, request: bytes) -> None:
        fields = {
            "id": new_id(),
            "origin": f"{destination.id}-{origin.claim(request):x}",
            **labels.for_record(destination.settings.labels),
            "timestamp": time.time(),
        }
        super().__init__(destination.settings, request, fields)
        self.sender = destination
        self.reply = recent.RecentReply(self) if recent.replies.wanted else None
        if chain := chains.open_chain():
            chain._add(self)

    @contained
    def answered(self, status: int, headers: Mapping[str, str], *, decompressed: bool = False) -> None:
        self.status, self.last_heard = status, time.perf_counter()
        self.content_type = headers.get("content-type", "")
        self.encoding = "" if decompressed else headers.get("content-encoding", "")
        if status >= 400:
            self.error_type = headers.get("x-amzn-errortype", "").partition(":")[0]
            self.headers = dict(self.headers)  # A client may put a fresh token in them for its next try.
            self._note_failure()

    def feed(self, data: bytes) -> None:
        self.last_heard = time.perf_counter()
        self.reply_size += len(data)
        if self.reply_size <= REPLY_BYTES:
            self.parts.append(data)

    @contained
    def finish(self, error: BaseException | None = None) -> None:
        """The reply has ended or broken. An interruption, such as a cancelled task, is the app's doing."""
        if self._close():
            self.last_heard = time.perf_counter()
            if isinstance(error, Exception) and type(error) not in _APP_FAULTS:
                self.error = describe(error)
                self._note_failure()
            self.abandoned = error is not None and self.error is None
            self._waits = self.is_held
            if not self.is_held:
                self._end()

    def release(self) -> None:
        self.is_held = False
        if self._waits:
            self._waits = False
            contained(self._end)()

    @contained
    def abandon(self) -> None:
        """The app has let go of the reply, perhaps long after it last read from it."""
        if self._close():
            self.abandoned = True
            self._end()

    def mark(self, field: str, value: object) -> None:
        self.fields[field] = value
        if field == "app_error" and self.fields.pop("repaired", False):
            self.fields["accepted"] = False  # The repaired reply was no use either.
        if self.encoded:
            # The server replaces a record with a more detailed one of the same id.
            self.fields["detail"] = min(self.fields.get("detail", 0) + 1, 100)
            self.encoded = False
            self.sender.submit(self)

    def mark_repaired(self, rescued: Iterable[Any]) -> None:
        """`rescued` has the calls that the app got and the recorded reply has only as text."""
        if self.reply:
            self.reply.rescued = [recent.AskedCall(self.fields, one.name, None, one.arguments) for one in rescued]
        self.fields["accepted"] = True
        self.mark("repaired", True)

    def replace_reply(self, other: RawRecord, latency_ms: float | None) -> None:
        self.parts, self.reply_size = other.parts, other.reply_size
        self.content_type, self.encoding = other.content_type, other.encoding
        self.error, self.abandoned = None, False
        self.mark("latency_ms", latency_ms)
        if self.reply:
            self.reply = recent.RecentReply(self)
        self._keep_reply()

    def submit(self) -> None:
        self.sender.submit(self)
        self._keep_reply()

    def _keep_reply(self) -> None:
        if self.reply and self.status < 400:
            recent.replies.keep(self.reply.update(self))

    def _close(self) -> bool:
        return self.sender.unfinished.pop(self, None) is not None

    def _note_failure(self) -> None:
        if self.call:
            self.call.note_failure(self.request)

    def _end(self) -> None:
        if 300 <= self.status < 400:
            return  # A redirect: the request that follows it is the attempt.
        self.fields["latency_ms"] = round((self.last_heard - self.started) * 1000, 3)
        self.submit()


def describe(error: BaseException) -> Json:
    """A transport's error without its own words, which can quote the URL or a header."""
    name = type(error).__name__
    # urllib3 makes a refused connection a kind of timeout, so only the class's own name counts.
    timed_out = "timeout" in name.lower() or isinstance(error, TimeoutError)
    message = "The request timed out" if timed_out else "The connection failed"
    return {"type": name, "message": f"{message} ({name})"}
