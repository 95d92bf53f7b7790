"""Stores, lists and loads runs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec
from django.db import transaction

from ingest import flags, limits
from ingest.attempt import Attempt
from ingest.core.kinds import Kind
from ingest.runs import keys
from ingest.runs.run import Execution, Run
from ingest.runs.summary import summarise
from ingest.storage import sql
from ingest.storage.queries import chains, executions, links, search, structs
from ingest.storage.queries.structs import as_json, listed
from ingest.storage.sql import IN_PROJECT

Order = Literal["at", "cost", "duration_ms"]

_RARE = 5_000
# How long before one of its errors a run is looked for.
_LONGEST_RUN = timedelta(hours=6)
_FOLLOWS = "{order} <= %(value)s AND ({order}, id) < (%(value)s, %(id)s)"
_UPDATE = "ON CONFLICT (project_id, id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in Run.__struct_fields__[1:]
)
_IN_NO_STORED_RUN = f"(SELECT 1 FROM run_member WHERE {IN_PROJECT} AND id = attempt.id AND NOT is_report) IS NULL"


def holding(project_id: int, attempt_ids: Collection[str], report_ids: Collection[str] = ()) -> list[Run]:
    """The stored runs that these belong to."""
    if not (attempt_ids or report_ids):
        return []
    run_ids = " UNION ".join(
        f"""SELECT run_id FROM {listed(ids)}, LATERAL (
            SELECT run_id FROM run_member WHERE {IN_PROJECT} AND id = wanted.id AND is_report = {is_report} OFFSET 0
        ) member"""
        for ids, is_report in (("attempts", False), ("reports", True))
    )
    return structs.load(
        Run,
        f"""SELECT run.* FROM ({run_ids}) held,
            LATERAL (SELECT * FROM run WHERE {IN_PROJECT} AND id = held.run_id OFFSET 0) run""",
        {"project": project_id, "attempts": as_json(attempt_ids), "reports": as_json(report_ids)},
    )


def _members(runs: Collection[Run]) -> set[tuple[str, bool, str]]:
    attempts = {(id, False, run.id) for run in runs for id in run.attempt_ids}
    return attempts | {(id, True, run.id) for run in runs for id in run.report_ids or ()}


def replace(project_id: int, stored: Mapping[str, Run], current: Mapping[str, Run]) -> None:
    """Writes only what differs."""
    changed = [run for id, run in current.items() if stored.get(id) != run]
    before = _members([run for id, run in stored.items() if current.get(id) != run])
    after = _members(changed)
    if gone := [{"name": id, "kind": is_report} for id, is_report, _ in before - after]:
        sql.run(
            f"""DELETE FROM run_member WHERE ctid = ANY(ARRAY(
                    SELECT member.ctid FROM json_to_recordset(%(gone)s) AS gone (name text, kind bool), LATERAL (
                        SELECT ctid FROM run_member WHERE {IN_PROJECT} AND id = name AND is_report = kind OFFSET 0
                    ) member));
                DELETE FROM run WHERE {IN_PROJECT} AND id = ANY(%(runs)s::text[])""",
            {"project": project_id, "gone": as_json(gone), "runs": list(stored.keys() - current.keys())},
        )
    if new := [{"id": id, "is_report": is_report, "run_id": run} for id, is_report, run in after - before]:
        sql.run(
            """INSERT INTO run_member (project_id, id, is_report, run_id) SELECT %(project)s, id, is_report, run_id
               FROM json_populate_recordset(NULL::run_member, %(new)s)""",
            {"project": project_id, "new": as_json(new)},
        )
    structs.insert("run", project_id, changed, _UPDATE)


class RunRows(NamedTuple):
    run: Run
    # In order. A faulty call with no execution was refused, if its attempt has the flag ANSWERED.
    attempts: list[Attempt]
    executions: list[Execution]


def newest_step(project_id: int, name: str) -> str | None:
    """The id of the newest attempt that has this `run_id`."""
    return links.newest_seeker(project_id, keys.of_run(name))


def timeline(project_id: int, name: str) -> RunRows | None:
    """The run that has this `run_id`, or else the one that holds the attempt with this id."""
    attempt_id = newest_step(project_id, name) or name
    run = next(iter(holding(project_id, [attempt_id])), None)
    found = {one.id: one for one in chains.with_ids(project_id, run.attempt_ids if run else [attempt_id], whole=True)}
    if not run:
        return RunRows(_alone(found[attempt_id]), [found[attempt_id]], []) if found else None
    ran = sorted(executions.owned_by(project_id, {run.id: None}), key=lambda one: (one.at, one.id))
    return RunRows(run, [found[id] for id in run.attempt_ids if id in found], ran)


@dataclass(frozen=True)
class RunFilter:
    """The runs that began in a period. With `needs_errors`, those that had such an error in it and in the series."""

    project_id: int
    start: datetime
    end: datetime
    series_ids: Collection[int] | None = None
    failed: bool = False
    looping: bool = False
    with_errors: bool = False
    tool_id: int | None = None
    failed_tool_id: int | None = None
    error_id: int | None = None
    # As in `search.Filter`, such as a session. A run passes if one of its attempts does.
    lookups: Mapping[str, Sequence[str]] | None = None
    # Gives the parts of a period that may hold a matching attempt, newest first and some at a time.
    windows: Callable[[datetime, datetime], Iterable[Sequence[search.Window]]] = lambda start, end: [[(start, end)]]

    @property
    def needs_errors(self) -> bool:
        return self.with_errors or self.failed_tool_id is not None or self.error_id is not None


def find(wanted: RunFilter, order: Order, limit: int, after: tuple[Any, str] | None = None) -> list[Run]:
    """Newest, costliest or longest first. `after` is the last run's value of `order`, and its id."""
    params = {
        "project": wanted.project_id,
        "start": wanted.start,
        "earliest": wanted.start - _LONGEST_RUN,
        "end": wanted.end,
        "series": list(wanted.series_ids or ()),
        "tool": wanted.tool_id,
        "failed_tool": wanted.failed_tool_id,
        "error": wanted.error_id,
        "limit": limit,
        **dict(zip(("value", "id"), after or (), strict=False)),
    }
    found = _stored(wanted, order, after, params)
    if not wanted.needs_errors:
        # Nothing behind a full page of stored runs can be on the page.
        least = getattr(found[-1], order) if len(found) == limit else None
        if order == "at":
            lone = _newest_lone(wanted, least or wanted.start, limit, after, params)
        else:
            lone = _highest_lone(wanted, order, limit, after, params | {"least": least or 0})
        found += map(_alone, lone)
        found.sort(key=attrgetter(order, "id"), reverse=True)
    return found[:limit]


def _stored(wanted: RunFilter, order: Order, after: tuple[Any, str] | None, params: dict[str, Any]) -> list[Run]:
    indexed = {
        "series_id = ANY(%(series)s::int8[])": wanted.series_ids is not None and not wanted.needs_errors,
        "error_ids IS NOT NULL AND failed_tool_ids @> ARRAY[%(failed_tool)s::int8]": wanted.failed_tool_id is not None,
        "error_ids @> ARRAY[%(error)s::int8]": wanted.error_id is not None,
        "tool_ids @> ARRAY[%(tool)s::int8]": wanted.tool_id is not None,
    }
    others = {
        "at >= %(start)s AND at < %(end)s": not wanted.needs_errors,
        "failed": wanted.failed,
        "looping": wanted.looping,
        _had_an_error(wanted): wanted.needs_errors,
        _FOLLOWS.format(order=order): after is not None,
    }
    source = "run"
    if wanted.lookups:
        attempts = search.ids_and_traces(search.AttemptFilter(wanted.project_id, lookups=wanted.lookups))
        params = params | {"ids": [run.id for run in holding(wanted.project_id, [id for id, _ in attempts])]}
        source = f"(SELECT * FROM run WHERE {IN_PROJECT} AND id = ANY(%(ids)s::text[]) OFFSET 0) run"
    elif rare := next((test for test in indexed if indexed[test] and _is_rare(test, params)), None):
        source = f"(SELECT * FROM run WHERE {rare} OFFSET 0) run"
    where = " AND ".join([IN_PROJECT, *(test for test, applies in (indexed | others).items() if applies)])
    query = f"SELECT * FROM {source} WHERE {where} ORDER BY {order} DESC, id DESC LIMIT %(limit)s"
    return structs.load(Run, query, params)


def _had_an_error(wanted: RunFilter) -> str:
    """An execution counts when it ends and under the attempt that called for it, which need not be the run's first."""
    tests = {
        f"{executions.OWNER} = run.id AND project_id + 0 = %(project)s AND error_id IS NOT NULL": True,
        "at >= %(start)s AND at < %(end)s": True,
        "series_id = ANY(%(series)s::int8[])": wanted.series_ids is not None,
        "tool_id = %(failed_tool)s": wanted.failed_tool_id is not None,
        "error_id = %(error)s": wanted.error_id is not None,
    }
    return f"""execution_errors > 0 AND at >= %(earliest)s AND at < %(end)s
        AND at + duration_ms * interval '1 ms' >= %(start)s
        AND EXISTS (SELECT FROM execution WHERE {" AND ".join(test for test in tests if tests[test])} OFFSET 0)"""


def _is_rare(test: str, params: sql.Params) -> bool:
    """A rare value is found through its index. A common one is met soon enough by reading in order."""
    with transaction.atomic():
        # With a limit, the planner would bet on a quick hit in a scan of the whole table.
        sql.run("SET LOCAL enable_seqscan = off")
        return not sql.rows(f"SELECT 1 FROM run WHERE {test} OFFSET {_RARE} LIMIT 1", params)


def _first_steps(wanted: RunFilter, params: dict[str, Any], *more: str) -> search.AttemptFilter:
    """The attempts that would pass as runs of one step."""
    tests = {
        flags.test(flags.STARTS_RUN): True,
        "series_id = ANY(%(series)s::int8[])": wanted.series_ids is not None,
        flags.test(flags.FAILED, flags.HANDLED): wanted.failed,
        flags.test(flags.KIND[Kind.CALL_LOOP]): wanted.looping,
        "%(tool)s = ANY(called_ids)": wanted.tool_id is not None,
    }
    return search.AttemptFilter(
        wanted.project_id,
        [*(test for test in tests if tests[test]), *more],
        params,
        with_findings=wanted.failed or wanted.looping,
        lookups=wanted.lookups or {},
    )


def _newest_lone(
    wanted: RunFilter, start: datetime, limit: int, after: tuple[datetime, str] | None, params: dict[str, Any]
) -> list[Attempt]:
    chosen = _first_steps(wanted, params, _IN_NO_STORED_RUN)
    end = min(wanted.end, after[0] + after[0].resolution) if after else wanted.end
    found: list[Attempt] = []
    for windows in wanted.windows(start, end):
        found += search.find(chosen, windows, limit - len(found), after, newer=False)
        if len(found) == limit:
            break
    return found


def _highest_lone(
    wanted: RunFilter, order: Order, limit: int, after: tuple[float, str] | None, params: dict[str, Any]
) -> list[Attempt]:
    """Attempts have no index of cost or latency, which would slow ingest, so only the newest are read."""
    value = "coalesce(cost, 0)" if order == "cost" else "coalesce(latency_ms, 0)"
    chosen = _first_steps(wanted, params, f"{value} >= %(least)s", _FOLLOWS.format(order=value) if after else "true")
    return search.highest(chosen, (wanted.start, wanted.end), limits.RANKED_ROWS, value, limit, _IN_NO_STORED_RUN)


def _alone(attempt: Attempt) -> Run:
    """Its duration is not rounded, so that a cursor can be compared with the stored latency."""
    return msgspec.structs.replace(summarise([attempt]), duration_ms=attempt.latency_ms or 0)
