"""Finds and samples the attempts that pass a filter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db import transaction

from ingest import flags
from ingest.attempt import Attempt
from ingest.storage import sql
from ingest.storage.queries import indexes, rows
from ingest.storage.queries.indexes import CHAIN_NAME, IN_PROJECT_UNINDEXED, TRACE_ID, at_is, by_time
from ingest.storage.sql import IN_PROJECT

Window = tuple[datetime, datetime]

_RARE = 2_000
# The parameter for the ids that a rare value gave. The index of time must then stay out of the plan.
_FOUND = "found"
# Each takes a list of SQL values.
_LOOKUPS = {
    "id": lambda values: " OR ".join(map(indexes.is_named, values)),
    "chain_id": lambda values: " OR ".join(f"{CHAIN_NAME} = {value} OR root = {value}" for value in values),
    "session_id": indexes.has_session,
    "trace_id": lambda values: (
        f"{indexes.is_one_of(TRACE_ID, values)} AND (trace_text IS NOT NULL OR trace_hex IS NOT NULL)"
    ),
    "tag": indexes.has_tag,
}
LOOKUPS = tuple(_LOOKUPS)


@dataclass(frozen=True)
class AttemptFilter:
    """Some of a project's attempts, at any time."""

    project_id: int
    # SQL on an attempt's columns, which needs no index, and its parameters.
    tests: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    # Set this when the tests pass only attempts with findings, which have a smaller index.
    with_findings: bool = False
    with_body: bool = False
    # Exact values for the names in LOOKUPS. One must match.
    lookups: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def _parts(self) -> tuple[str, str, dict[str, Any]]:
        """What an index narrows the attempts to, what must then be tested, and the parameters of both."""
        indexed, test, params = _look_up(self.project_id, self.lookups) if self.lookups else (IN_PROJECT, "true", {})
        tests = [test, *self.tests]
        if self.with_findings:
            indexed += f" AND {indexes.HAS_FINDINGS}"
        if self.with_body:
            tests.append(flags.test(flags.KEPT))
            tests.append(f"(SELECT true FROM body WHERE {IN_PROJECT} AND body.id = attempt.id AND data IS NOT NULL)")
        return indexed, " AND ".join(tests), {**self.params, **params, "project": self.project_id}

    @property
    def _where(self) -> tuple[str, dict[str, Any]]:
        indexed, tested, params = self._parts
        return f"{indexed} AND {tested}", params

    def _by_time(self, first: str, last: str, order: str) -> tuple[str, str]:
        """SQL that tests an attempt's time, and SQL that orders by it."""
        if _FOUND in self._parts[2]:
            return f"at >= {first} AND at < {last}", f"at {order}"
        return f"{at_is('>=', first)} AND {at_is('<', last)}", by_time(order)


def _look_up(project_id: int, lookups: Mapping[str, Sequence[str]]) -> tuple[str, str, dict[str, Any]]:
    """A rare value is found through its index. A common one is met soon enough by reading back in time."""
    params: dict[str, Any] = {"project": project_id}
    tests = {}
    for name, values in lookups.items():
        named = {f"{name}_{index}": value for index, value in enumerate(values)}
        tests[name] = f"({_LOOKUPS[name]([f'%({key})s' for key in named])})"
        params |= named
    if "tag" not in tests or not _is_common_lately(tests["tag"], params):
        with transaction.atomic():
            # With a limit, the planner would bet on a quick hit in a scan of the whole table.
            sql.run("SET LOCAL enable_seqscan = off")
            each = (f"SELECT id FROM attempt WHERE {test} AND {IN_PROJECT_UNINDEXED}" for test in tests.values())
            found = [name for (name,) in sql.rows(f"{' UNION ALL '.join(each)} LIMIT {_RARE + 1}", params)]
        if len(found) <= _RARE:
            return indexes.has_any_id(f"%({_FOUND})s::text[]"), "true", {_FOUND: found}
    return IN_PROJECT, f"({' OR '.join(tests.values())})", params


def _is_common_lately(tag_test: str, params: sql.Params) -> bool:
    """The index of tags reads all its matches before it gives the first, so it is asked only for rare ones."""
    newest = f"SELECT tags FROM attempt WHERE {IN_PROJECT} ORDER BY {by_time('DESC')} LIMIT {_RARE}"
    return sql.rows(f"SELECT count(*) FROM ({newest}) attempt WHERE {tag_test}", params)[0][0] > _RARE // 20


def find(
    wanted: AttemptFilter,
    windows: Sequence[Window],
    limit: int,
    after: tuple[datetime, str] | None = None,
    *,
    newer: bool,
) -> list[Attempt]:
    """Newest first, or with `newer` oldest first. Give the windows in that order. `after` is a time and an id."""
    where, params = wanted._where
    order = "ASC" if newer else "DESC"
    during, ordered = wanted._by_time("first", "last", order)
    if after:
        where += f" AND (at, id) {'>' if newer else '<'} (%(after_at)s, %(after_id)s)"
        params = params | {"after_at": after[0], "after_id": after[1]}
    return rows.load(
        f"""SELECT attempt.* FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) AS asked (first, last),
            LATERAL (SELECT * FROM attempt WHERE {where} AND {during}
                     ORDER BY {ordered}, id {order} LIMIT %(limit)s) attempt LIMIT %(limit)s""",
        params | {"starts": [first for first, _ in windows], "ends": [last for _, last in windows], "limit": limit},
    )


def highest(wanted: AttemptFilter, window: Window, among: int, value: str, limit: int, slow_test: str) -> list[Attempt]:
    """Those with the highest `value` among the newest, whether they pass or not. Few are put to `slow_test`."""
    indexed, tested, params = wanted._parts
    during, ordered = wanted._by_time("%(first)s", "%(last)s", "DESC")
    return rows.load(
        f"""SELECT attempt.* FROM (
                SELECT place FROM (
                    SELECT ctid AS place, id, {value} AS value, {tested} AS passes FROM attempt
                    WHERE {indexed} AND {during} ORDER BY {ordered} LIMIT {among}
                ) newest WHERE passes ORDER BY value DESC, id DESC OFFSET 0
            ) ranked, LATERAL (SELECT * FROM attempt WHERE ctid = place AND {slow_test} OFFSET 0) attempt
            LIMIT {limit}""",
        params | {"first": window[0], "last": window[1]},
    )


def tally(wanted: AttemptFilter, window: Window, most: int, sums: Sequence[str]) -> tuple[list[tuple[Any, ...]], bool]:
    """For each list of groups, these sums over the signed rows that pass, and whether the rows were all read.

    It reads only the newest `most`, whether they pass or not.
    """
    indexed, tested, params = wanted._parts
    during, ordered = wanted._by_time("%(first)s", "%(last)s", "DESC")
    found = sql.rows(
        f"""SELECT passes, count(*), CASE WHEN passes THEN group_ids END, {", ".join(sums)} FROM (
                SELECT *, 1 AS sign, ({tested}) IS TRUE AS passes FROM attempt WHERE {indexed} AND {during}
                ORDER BY {ordered} LIMIT {most + 1}
            ) newest GROUP BY 1, 3""",
        params | {"first": window[0], "last": window[1]},
    )
    return [row[2:] for row in found if row[0]], sum(row[1] for row in found) <= most


def ids_and_traces(wanted: AttemptFilter) -> list[tuple[str, str | None]]:
    where, params = wanted._where
    return sql.rows(f"SELECT id, {TRACE_ID} FROM attempt WHERE {where}", params)


def _in_windows(where: str) -> str:
    return f"""unnest(%(starts)s::timestamptz[]) AS first, LATERAL (
        SELECT * FROM attempt WHERE {where} AND {at_is(">=", "first")} AND {at_is("<", "first + %(width)s")} OFFSET 0
    ) attempt"""


def repeated_tags(
    wanted: AttemptFilter, starts: Sequence[datetime], width: timedelta, among: int
) -> list[tuple[str, str]]:
    """The names and values that occur more than once among so many attempts of the windows, the commonest first."""
    where, params = wanted._where
    return sql.rows(
        f"""SELECT key, value FROM (
                SELECT tags FROM {_in_windows(where)} WHERE tags IS NOT NULL ORDER BY hashtext(id) LIMIT %(among)s
            ) some_tags, jsonb_each_text(tags) GROUP BY 1, 2 HAVING count(*) > 1 ORDER BY count(*) DESC, 1, 2""",
        params | {"starts": list(starts), "width": width, "among": among},
    )


def count_levels(
    wanted: AttemptFilter,
    starts: Sequence[datetime],
    width: timedelta,
    factors: Sequence[str],
    values: Mapping[str, Any],
) -> list[tuple[int, int, str, int, int, float | None]]:
    """For each series, factor and level in the windows: the attempts, those with a latency, and its sum.

    A factor is SQL that gives an attempt's level, with `values` for its parameters. Rows name it by its place.
    """
    where, params = wanted._where
    return sql.rows(
        f"""SELECT series_id, factor, level, count(*), count(latency_ms), sum(latency_ms) FROM (
                SELECT series_id, latency_ms, generate_series(0, {len(factors) - 1}) AS factor,
                    unnest(ARRAY[{", ".join(factors)}]) AS level
                FROM {_in_windows(where)}
            ) levels WHERE level IS NOT NULL GROUP BY 1, 2, 3""",
        {**params, **values, "starts": list(starts), "width": width},
    )
