"""Small requests that reach a process together share one commit, which costs far more than their rows do."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from ingest.attempt import Attempt
from ingest.overload import quotas
from ingest.storage.bodies import PackedBody
from ingest.storage.queries import writes

# Larger requests commit by themselves, side by side.
_MOST_ROWS = 20
# How long a commit waits for other uploads that are under way, like Postgres' own `commit_delay`.
_DELAY_SECONDS = 0.001


@dataclass
class _Group:
    rows: dict[str, Attempt] = field(default_factory=dict)
    bodies: dict[str, PackedBody] = field(default_factory=dict)
    requests: int = 0
    is_tried: bool = False
    # The ids that were new, once it is committed.
    new: set[str] | None = None


# For each project: the group that requests may still join, and a lock that is held while a group is committed.
_open: dict[int, _Group] = {}
_committing: dict[int, threading.Lock] = {}
_joining = threading.Lock()


def insert(project_id: int, rows: Mapping[str, Attempt], bodies: Mapping[str, PackedBody]) -> set[str]:
    """Gives the ids that were new. Requests that come while a group is being committed form the next group."""
    if len(rows) > _MOST_ROWS or not (group := _join(project_id, rows, bodies)):
        return _insert(project_id, rows, bodies)
    with _committing.setdefault(project_id, threading.Lock()):
        if not group.is_tried:
            if quotas.uploads.in_use > group.requests:
                time.sleep(_DELAY_SECONDS)
            with _joining:
                del _open[project_id]
            group.is_tried = True
            try:
                group.new = _insert(project_id, group.rows, group.bodies)
            except Exception:
                if group.requests == 1:
                    raise
    # The fault may lie in another request's rows or connection, so each tries again alone.
    return _insert(project_id, rows, bodies) if group.new is None else group.new.intersection(rows)


def _join(project_id: int, rows: Mapping[str, Attempt], bodies: Mapping[str, PackedBody]) -> _Group | None:
    """None if the group has one of these ids already, since only one request may hear that it was new."""
    with _joining:
        group = _open.setdefault(project_id, _Group())
        if not group.rows.keys().isdisjoint(rows):
            return None
        group.rows |= rows
        group.bodies |= bodies
        group.requests += 1
        return group


def _insert(project_id: int, rows: Mapping[str, Attempt], bodies: Mapping[str, PackedBody]) -> set[str]:
    return set(writes.again_after_deadlock(lambda: writes.insert(project_id, list(rows.values()), bodies)))
