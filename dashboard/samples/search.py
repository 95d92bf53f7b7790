"""Finds the attempts behind a figure, newest first."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from typing import NamedTuple

from dashboard.metrics.scope import Scope, read_time
from dashboard.rollups import reading
from dashboard.rollups.buckets import HOUR
from dashboard.rollups.measures import MEASURES
from dashboard.rollups.tables import GROUPS, TOOLS, TOTALS
from dashboard.samples import facets
from ingest import flags
from ingest.assess import TAG_MASKED
from ingest.attempt import Attempt
from ingest.encoding import to_json
from ingest.masking.identifiers import hashes
from ingest.series import storable, tool_id
from ingest.storage import sql
from ingest.storage.queries import search as queries
from ingest.storage.queries.changes import ATTEMPTS

_HOURS_AT_ONCE = 60
LOOKUPS = queries.LOOKUPS


class Cursor(NamedTuple):
    at: datetime
    id: str

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(f"{self.at.isoformat()} {self.id}".encode()).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        """Raises ValueError for a text that we did not make."""
        at, name = base64.urlsafe_b64decode(f"{text}==").decode().split(" ", 1)
        return cls(read_time(at, UTC), storable(name, 1000))


@dataclass(frozen=True)
class Selection:
    scope: Scope
    # Names of measures. An attempt must count in all of them.
    measures: Sequence[str] = ()
    # It must be in one of these groups.
    group_ids: Sequence[int] | None = None
    # It called this tool. Among failures, it is a call to this tool that failed.
    tool: str | None = None
    kept_only: bool = False
    # Exact values of `id`, `chain_id`, `session_id`, `trace_id` or `tag` (written name:value). One must match.
    lookups: Mapping[str, str] = field(default_factory=dict)
    facets: Sequence[str] = ()

    @property
    def is_of_failures(self) -> bool:
        return any(MEASURES[name].all_of & flags.FAILED for name in self.measures)

    @cached_property
    def filter(self) -> queries.AttemptFilter:
        """All but the period."""
        project = self.scope.project
        tests = [self.scope.attempt_test, *(MEASURES[name].test for name in self.measures)]
        params = self.scope.params
        if self.group_ids is not None:
            tests.append("group_ids && %(groups)s::int8[]")
            params["groups"] = list(self.group_ids)
        if self.tool is not None:
            tests.append(f"%(tool)s = ANY({'faulty_ids' if self.is_of_failures else 'called_ids || faulty_ids'})")
            params["tool"] = tool_id(project.pk, self.tool)
        for index, facet in enumerate(self.facets):
            test, values = facets.test(storable(facet, 1000), f"facet_{index}")
            tests.append(test)
            params |= values
        with_findings = self.group_ids is not None or any(MEASURES[name].needs_finding for name in self.measures)
        lookups = {name: stored_forms(name, value) for name, value in self.lookups.items()}
        return queries.AttemptFilter(project.pk, tests, params, with_findings, self.kept_only, lookups)


def stored_forms(lookup: str, value: str) -> list[str]:
    """A session or tag may have been stored readable or masked, by the rules of that day."""
    if lookup == "tag":
        name, _, value = value.partition(":")
        value = storable(value, TAG_MASKED)
        pairs = product([storable(name), *hashes(storable(name))], [storable(value), *hashes(value)])
        return [to_json(dict([pair])).decode() for pair in pairs]
    value = storable(value, 1000)
    return [value, *hashes(value)] if lookup == "session_id" else [value]


def find(selection: Selection, limit: int, after: Cursor | None = None, *, newer: bool = False) -> list[Attempt]:
    """Up to `limit` attempts that follow the cursor: older ones, or with `newer` the next newer ones."""
    start, end = selection.scope.start, selection.scope.end
    order = "ASC" if newer else "DESC"
    if after:
        start, end = (max(start, after.at), end) if newer else (start, min(end, after.at + HOUR.resolution))
    found: list[Attempt] = []
    for windows in stretches(selection, start, end, order):
        found += queries.find(selection.filter, windows, limit - len(found), after, newer=newer)
        if len(found) == limit:
            break
    return found


def each(selection: Selection, batch: int = 500) -> Iterator[list[Attempt]]:
    after = None
    while found := find(selection, batch, after):
        yield found
        after = Cursor(found[-1].at, found[-1].id)


def stretches(
    selection: Selection, start: datetime, end: datetime, order: str
) -> Iterator[list[tuple[datetime, datetime]]]:
    """The stretches of time worth reading. For a rare kind of attempt, the rollups tell which hours hold any."""
    scope = selection.scope
    unknown = reading.gaps(TOTALS, scope.project).known_from if selection.measures else {}
    counted = [name for name in selection.measures if MEASURES[name].sums == "count" and name not in unknown]
    if selection.group_ids is not None:
        rollup, test = GROUPS, "group_id = ANY(%(groups)s::int8[]) AND attempts > 0"
    elif selection.tool is not None:
        rollup, test = TOOLS, f"tool_id = %(tool)s AND {'failed' if selection.is_of_failures else 'called'} > 0"
    else:
        rollup, test = TOTALS, " AND ".join(f"{name} > 0" for name in counted or ["attempts"])
    if selection.lookups or (rollup is TOTALS and not counted and not scope.filters):
        yield [(start, end)]
        return
    by_day, by_hour = (reading.partition(rollup, grain, bool(scope.filters)) for grain in ("day", "hour"))
    params, waiting = dict(selection.filter.params), ATTEMPTS.pending_hours(scope.project.pk)
    while start < end:
        found = sql.rows(
            f"""SELECT hours.bucket FROM (
                    SELECT bucket, array_agg(DISTINCT series_id) AS ids FROM {by_day}
                    WHERE {sql.IN_PROJECT} AND {scope.attempt_test} AND {test}
                        AND bucket > %(first)s - interval '26 hours' AND bucket < %(last)s
                    GROUP BY bucket ORDER BY bucket {order}
                ) days, LATERAL (
                    SELECT DISTINCT bucket FROM {by_hour}
                    WHERE project_id = %(project)s AND series_id = ANY(ids) AND {test}
                        AND bucket > greatest(days.bucket, %(first)s) - interval '1 hour'
                        AND bucket < least(days.bucket + interval '25 hours', %(last)s)
                    ORDER BY bucket {order}
                ) hours LIMIT {_HOURS_AT_ONCE}""",
            params | {"first": start, "last": end},
        )
        first, last = start, end
        if len(found) < _HOURS_AT_ONCE:
            start = end
        elif order == "DESC":
            first = end = max(found[-1][0], start)
        else:
            last = start = min(found[-1][0] + HOUR, end)
        hours = sorted({*(hour for (hour,) in found), *waiting}, reverse=order == "DESC")
        yield [(max(hour, first), min(hour + HOUR, last)) for hour in hours if first - HOUR < hour < last]
