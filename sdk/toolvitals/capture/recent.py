"""The latest replies, kept to tell which call each execution of a tool answers.

Frameworks pass a tool no id, so the call is known by the tool's name, its arguments, and how closely the thread or
task that runs it is related to the one that called the model.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolvitals.encoding.calls import calls_in
from toolvitals.encoding.raw import RawRecord
from toolvitals.encoding.replies import reply_of
from toolvitals.settings import Json
from toolvitals.tracking import origin

MOST_REPLIES = 500
MOST_BYTES = 8 * 2**20
_UNRELATED = origin.ANCESTORS + 1


@dataclass
class AskedCall:
    # The fields of the attempt that made it.
    attempt: Json
    tool: str
    id: str | None
    arguments: Json
    # The observers that have reported an execution of it.
    sources: set[str] = field(default_factory=set)


class RecentReply:
    """An attempt less its request, which is most of its size."""

    def __init__(self, attempt: RawRecord) -> None:
        self.raw = RawRecord(attempt.settings, b"", attempt.fields)
        self.raw.parts = attempt.parts
        self.lineage = frozenset(origin.lineage())
        self.size = 0
        self._calls: list[AskedCall] = []
        self._read_size = 0
        # The calls that repair took from its text.
        self.rescued: list[AskedCall] = []

    def update(self, attempt: RawRecord) -> "RecentReply":
        raw = self.raw
        raw.content_type, raw.encoding, raw.written = attempt.content_type, attempt.encoding, attempt.written
        self.size = attempt.size - len(attempt.request)
        return self

    def calls(self) -> list[AskedCall]:
        """Read when first needed, and again if the stream has grown since."""
        if self._read_size != self.size:
            size, found = self.size, calls_in(reply_of(self.raw))
            reported = [call.sources for call in self._calls] + [set() for _ in found]
            self._calls = [
                AskedCall(self.raw.fields, call.name, call.id, call.arguments(), sources)
                for call, sources in zip(found, reported, strict=False)
            ]
            self._read_size = size
        return self._calls + self.rescued

    def distance(self, lineage: Sequence[int]) -> int:
        """How far up a lineage one must go to reach a thread or task under which this reply was asked for."""
        return next((at for at, flow in enumerate(lineage) if flow in self.lineage), _UNRELATED)


class RecentReplies:
    def __init__(self) -> None:
        # An app that has no watched tool keeps no replies.
        self.wanted = False
        self._replies: deque[RecentReply] = deque(maxlen=MOST_REPLIES)

    def keep(self, reply: RecentReply) -> None:
        sizes = itertools.accumulate((older.size for older in reversed(self.now())), initial=reply.size)
        self._replies.append(reply)
        with contextlib.suppress(IndexError):  # Another thread has made room too.
            for _ in range(sum(size > MOST_BYTES for size in sizes)):
                self._replies.popleft()

    def now(self) -> tuple[RecentReply, ...]:
        return tuple(self._replies)


replies = RecentReplies()


class _Fit(NamedTuple):
    """The greatest is the best."""

    agrees: bool
    closeness: int
    equal_arguments: int
    unreported: bool


def claim(among: Sequence[RecentReply], execution: Json, arguments: Json, lineage: Sequence[int]) -> AskedCall | None:
    """The call that an execution with these fields answers. `among` has the oldest reply first."""
    tool, source, fits = execution["tool"], execution["source"], []
    for distance, reply in _nearest_first(among, lineage):
        settled = False
        for call in reply.calls():
            if not _names(call.tool, tool):
                continue
            equal = [_equal(value, call.arguments[name]) for name, value in arguments.items() if name in call.arguments]
            # Labels alone rule out no call, since a queue may run a tool with those of the task before.
            if arguments and not any(equal) and _are_apart(execution, call.attempt):
                continue
            fit = _Fit(all(equal), -distance, sum(equal), source not in call.sources)
            # One sign may be missing: middleware changes arguments, a tool is retried, a worker runs it.
            if fit.agrees + (distance < _UNRELATED) + fit.unreported >= 2:
                fits.append((fit, call))
                settled |= fit.agrees and fit.unreported
        if settled:
            break
    if not fits:
        return None
    call = max(fits, key=lambda pair: pair[0])[1]
    call.sources.add(source)
    return call


def _nearest_first(among: Sequence[RecentReply], lineage: Sequence[int]) -> Iterator[tuple[int, RecentReply]]:
    """Each reply with its distance. Of those that are equally near, the newest comes first."""
    left = among[::-1]
    for distance, flow in enumerate(lineage):
        yield from ((distance, reply) for reply in left if flow in reply.lineage)
        left = [reply for reply in left if flow not in reply.lineage]
    yield from ((_UNRELATED, reply) for reply in left)


def _are_apart(one: Json, other: Json) -> bool:
    return any(name in one and name in other and one[name] != other[name] for name in ("session_id", "run_id"))


def _names(on_wire: str, tool: str) -> bool:
    """Some frameworks put the name of a plugin or a server before a tool's own."""
    return on_wire == tool or (on_wire.endswith(tool) and on_wire[-len(tool) - 1] in "_-.")


def _equal(passed: Any, asked: Any) -> bool:
    """Allows for a framework's coercion, as of "399" to 399.0."""
    try:
        return float(passed) == float(asked)
    except (TypeError, ValueError, OverflowError):
        return str(passed).lower() == str(asked).lower()
