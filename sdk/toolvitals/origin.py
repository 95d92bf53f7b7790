"""Which line of work made an attempt.

A thread's or task's own id will not do, because frameworks run each try in a new task or pool job. So every such
strand knows the one that started it, and takes over the origin of a sibling that had finished with the model before it
was started. Strands that overlap, and those with no common parent (a server's requests), get different origins.
"""

import itertools
import sys
import threading
import weakref
import zlib
from contextvars import ContextVar
from typing import Any

ANCESTORS = 16
REMEMBERED_CHILDREN = 1_000

_ticks = itertools.count(1)


class Strand:
    """A thread, a task or a job in a thread pool."""

    __slots__ = ("__weakref__", "born", "by_request", "latest", "origin", "parent", "runner", "used")

    def __init__(self, parent: "Strand | None" = None) -> None:
        # Weak, or a task that starts its own successor would keep all its forebears alive.
        self.parent = parent and weakref.ref(parent)
        self.runner: weakref.ref[Any] | None = None
        self.born = next(_ticks)
        # The origin and time of the newest attempt here or below, and the child that it came through.
        self.origin = self.used = 0
        self.latest: Strand | None = None
        self.by_request: dict[int, Strand] | None = None

    def attach(self, runner: Any) -> None:
        self.runner = weakref.ref(runner)
        runner._toolvitals_strand = self

    def precedes(self, other: "Strand") -> bool:
        runner = self.runner() if self.runner else None
        return 0 < self.used < other.born and (runner is None or runner.done())

    def hand_down(self, child: "Strand", request: int) -> int:
        """The origin that a new child continues, or 0. Each goes to one heir."""
        twin = self.by_request.get(request) if self.by_request else None
        for sibling in (twin, self.latest):
            if sibling and sibling.precedes(child):
                sibling.used = 0
                return sibling.origin
        return self.origin if self.latest is None and self.used < child.born else 0

    def remember(self, child: "Strand", request: int) -> None:
        self.origin, self.used, self.latest = child.origin, child.used, child
        if self.by_request is None or len(self.by_request) >= REMEMBERED_CHILDREN:
            self.by_request = {}
        self.by_request[request] = child


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.own = Strand()
        self.job: Strand | None = None


thread = _ThreadState()
_trio_tasks: weakref.WeakKeyDictionary[Any, Strand] = weakref.WeakKeyDictionary()
# How a task's strand reaches the worker threads that borrow its context.
inherited: ContextVar[Strand | None] = ContextVar("toolvitals.strand", default=None)


def current() -> Strand | None:
    """The strand that is running, or None in an event loop's callback, which belongs to no one."""
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if not (asyncio and loop):
        return _in_trio() or thread.job or inherited.get() or thread.own
    task = asyncio.current_task(loop)
    if task is None:
        return None
    strand: Strand | None = getattr(task, "_toolvitals_strand", None)
    if strand is None:
        # An eager task runs before its strand is attached; any other is older than `init()`.
        strand = inherited.get()
        if strand is None or strand.runner:
            strand = Strand()
        strand.attach(task)
    return strand


def _in_trio() -> Strand | None:
    trio = sys.modules.get("trio")
    try:
        return _trio_tasks.setdefault(trio.lowlevel.current_task(), Strand()) if trio else None
    except RuntimeError:
        return None


def claim(request_body: bytes) -> int:
    """The origin, within this process, of an attempt that starts now."""
    line = [current() or Strand()]
    while len(line) <= ANCESTORS and (parent := line[-1].parent and line[-1].parent()):
        line.append(parent)
    strand, now = line[0], next(_ticks)
    # When a whole batch is tried again, the request tells which sibling each new one follows.
    request = zlib.crc32(request_body) if len(line) > 1 else 0
    origin = strand.origin
    for child, parent in itertools.pairwise(line):
        if origin or child.origin:
            break
        origin = parent.hand_down(child, request)
    strand.origin, strand.used, strand.latest = origin or now, now, None
    for child, parent in itertools.pairwise(line):
        parent.remember(child, request)
    return strand.origin
