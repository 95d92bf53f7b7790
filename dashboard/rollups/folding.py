"""The rollup job: it takes the changes that writers left, links their chains and runs, and adds them into the rollups.

All of that is one transaction, so each change is counted exactly once, whenever and in whatever order it committed.
"""

import time
from collections import Counter
from datetime import datetime

from dashboard.rollups import returned_groups, writing
from dashboard.rollups.buckets import GRAINS, HOUR
from dashboard.rollups.tables import ROLLUPS
from ingest.models import Project
from ingest.runs import linking
from ingest.storage import sql
from ingest.storage.queries.changes import ATTEMPTS, EXECUTIONS, SOURCES

# A round holds up the next project for about a second.
CHANGES_PER_ROUND = 30_000
_CHANGES_PER_SHARED_ROUND = 5_000
_PROJECTS_PER_ROUND = 50
_SECONDS_PER_RUN = 10
_LONGEST_PERIOD = 4

# A record dated in the future must not keep its group from being resolved, or its project from looking quiet.
_NOTE_SEEN = """
    UPDATE {table} SET first_seen = least(first_seen, first), last_seen = greatest(last_seen, last)
    FROM (SELECT seen_id, min(at) AS first, least(max(at), now()) AS last
          FROM (SELECT {ids} AS seen_id, at FROM {taken} WHERE sign > 0) each_one GROUP BY seen_id) seen
    WHERE id = seen_id AND (first_seen IS NULL OR first < first_seen OR last > last_seen + interval '{lag}')"""
_NOTE_ARRIVALS = """
    INSERT INTO arrival (project_id, minute, attempts)
    SELECT project_id, date_trunc('minute', now()), sum(sign) FROM taken
    WHERE project_id IN (SELECT id FROM project) GROUP BY project_id
    ON CONFLICT (project_id, minute) DO UPDATE SET attempts = arrival.attempts + excluded.attempts"""


def fold(most: int = CHANGES_PER_ROUND, *, wait: bool = True) -> int:
    """Gives every project a round, and tells the most changes that one round took.

    Without `wait`, it passes over the projects that another worker is folding.
    """
    waiting = sum((Counter(source.waiting()) for source in SOURCES), Counter[int]())
    return max(
        (_round(project_ids, most, wait) for project_ids in _turns(waiting, min(most, _CHANGES_PER_SHARED_ROUND))),
        default=0,
    )


def _turns(waiting: Counter[int], shared: int) -> list[list[int]]:
    """The quietest projects go first, and share a round, because much of its cost is fixed."""
    turns: list[list[int]] = []
    room = 0
    for project_id, changes in reversed(waiting.most_common()):
        if changes > room or len(turns[-1]) == _PROJECTS_PER_ROUND:
            turns.append([])
            room = shared
        turns[-1].append(project_id)
        room -= changes
    return turns


def _round(project_ids: list[int], most: int, wait: bool) -> int:
    with writing.exclusive_to(project_ids, wait=wait) as held:
        if not held:
            return 0
        # A crash undoes the whole round and the next one redoes it, so there is no need to wait for the disk.
        sql.run("SET LOCAL synchronous_commit = off")
        taken = {source: source.take(held, most) for source in SOURCES}
        count = max(taken.values())
        for project_id, retained_since in Project.objects.filter(pk__in=held).values_list("pk", "retained_since"):
            linking.relink(project_id, retained_since)
        sql.run(_NOTE_SEEN.format(taken=ATTEMPTS.taken, table="series", ids="series_id", lag="0"))
        sql.run(_NOTE_SEEN.format(taken=ATTEMPTS.taken, table="finding_group", ids="unnest(group_ids)", lag="0"))
        sql.run(_NOTE_SEEN.format(taken=ATTEMPTS.taken, table="toolset", ids="toolset_id", lag="10 minutes"))
        returned_groups.mark()
        sql.run(_NOTE_ARRIVALS)
        # The roles and executions that linking has just changed.
        for source in SOURCES:
            taken[source] += source.take_own()
        # An execution with no known attempt has a series of its own, which alerts must see.
        sql.run(_NOTE_SEEN.format(taken=EXECUTIONS.taken, table="series", ids="series_id", lag="0"))
        # Postgres expects a test of flags to pass few rows, and would sort all of them where hashing is quicker.
        sql.run("SET LOCAL enable_sort = off")
        for rollup in ROLLUPS:
            if taken[rollup.source]:
                columns = list(rollup.columns)
                writing.add(rollup, writing.bucketed(rollup, rollup.source.taken, columns, GRAINS), columns)
    if count > _CHANGES_PER_SHARED_ROUND:
        for source in SOURCES:
            source.vacuum()
    return count


def catch_up() -> None:
    """Returns once all that was committed before the call is in the rollups."""
    while fold() == CHANGES_PER_ROUND:
        pass


def run(now: datetime) -> float:
    started = time.monotonic()
    while fold(wait=False) == CHANGES_PER_ROUND:
        if time.monotonic() - started > _SECONDS_PER_RUN:
            return 0
    # Much of a round's cost is fixed, so under load a rest between rounds leaves more CPU for ingest. A long run has
    # large rounds already, and a rest would only put it further behind.
    took = time.monotonic() - started
    return min(6 * took, _LONGEST_PERIOD - took) if 0.3 < took < _LONGEST_PERIOD else 0


def shrink_queue() -> None:
    for source in SOURCES:
        source.shrink()


def prune_minutes(now: datetime) -> None:
    for rollup in ROLLUPS:
        sql.run(
            f"""DELETE FROM {rollup.name}_by_minute
                WHERE project_id = ANY(ARRAY(SELECT id FROM project)) AND bucket < %(before)s""",
            {"before": now - rollup.minutes_kept - 2 * HOUR},
        )
