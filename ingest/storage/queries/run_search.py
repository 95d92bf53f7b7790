"""Lists the runs that pass a filter."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, Literal

from django.db import transaction

from ingest import flags, limits
from ingest.attempt import Attempt
from ingest.core.kinds import Kind
from ingest.runs.run import Run
from ingest.storage import sql
from ingest.storage.queries import executions, runs, search, structs
from ingest.storage.sql import IN_PROJECT

Order = Literal["at", "cost", "duration_ms"]

_RARE = 5_000
# How long before one of its errors a run is looked for.
_LONGEST_RUN = timedelta(hours=6)
_OVERLAPS = "at >= %(earliest)s AND at < %(end)s AND at + duration_ms * interval '1 ms' >= %(start)s"
_ITS_EXECUTIONS = f"(SELECT * FROM execution WHERE {executions.OWNER} = run.id OFFSET 0) execution"
_IN_SERIES = "series_id = ANY(%(series)s::int8[])"
_ERRORS_IN_SERIES = f"execution WHERE error_id IS NOT NULL AND {_IN_SERIES}"
_FOLLOWS = "{order} <= %(value)s AND ({order}, id) < (%(value)s, %(id)s)"
_IN_NO_STORED_RUN = f"(SELECT 1 FROM run_member WHERE {IN_PROJECT} AND id = attempt.id AND NOT is_report) IS NULL"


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
        found += map(runs.alone, lone)
        found.sort(key=attrgetter(order, "id"), reverse=True)
    return found[:limit]


def _stored(wanted: RunFilter, order: Order, after: tuple[Any, str] | None, params: dict[str, Any]) -> list[Run]:
    indexed = {
        _IN_SERIES: wanted.series_ids is not None and not wanted.needs_errors,
        "error_ids IS NOT NULL AND failed_tool_ids @> ARRAY[%(failed_tool)s::int8]": wanted.failed_tool_id is not None,
        "error_ids @> ARRAY[%(error)s::int8]": wanted.error_id is not None,
        "tool_ids @> ARRAY[%(tool)s::int8]": wanted.tool_id is not None,
    }
    source, is_error = "run", _is_wanted_error(wanted)
    had_error = f"EXISTS (SELECT FROM {_ITS_EXECUTIONS} WHERE {is_error})"
    if wanted.lookups:
        attempts = search.ids_and_traces(search.AttemptFilter(wanted.project_id, lookups=wanted.lookups))
        params = params | {"ids": [run.id for run in runs.holding(wanted.project_id, [id for id, _ in attempts])]}
        source = f"(SELECT * FROM run WHERE {IN_PROJECT} AND id = ANY(%(ids)s::text[]) OFFSET 0) run"
    elif rare := next((test for test in indexed if indexed[test] and _is_rare(f"run WHERE {test}", params)), None):
        source = f"(SELECT * FROM run WHERE {rare} OFFSET 0) run"
    elif wanted.needs_errors and wanted.series_ids is not None and _is_rare(_ERRORS_IN_SERIES, params):
        had_error = "true"
        source = f"""(SELECT run.* FROM (SELECT DISTINCT run_id FROM execution WHERE {is_error}) erred,
            LATERAL (SELECT * FROM run WHERE {IN_PROJECT} AND id = erred.run_id OFFSET 0) run) run"""
    others = {
        "at >= %(start)s AND at < %(end)s": not wanted.needs_errors,
        f"execution_errors > 0 AND {_OVERLAPS} AND {had_error}": wanted.needs_errors,
        "failed": wanted.failed,
        "looping": wanted.looping,
        _FOLLOWS.format(order=order): after is not None,
    }
    query = f"SELECT * FROM {source} WHERE {IN_PROJECT} AND {_all_of(indexed | others)}"
    return structs.load(Run, f"{query} ORDER BY {order} DESC, id DESC LIMIT %(limit)s", params)


def _all_of(tests: Mapping[str, bool]) -> str:
    """SQL for those that apply."""
    return " AND ".join(test for test, applies in tests.items() if applies)


def _is_wanted_error(wanted: RunFilter) -> str:
    """An execution counts when it ends and under the attempt that called for it, which need not be the run's first."""
    tests = {
        "project_id + 0 = %(project)s AND error_id IS NOT NULL AND at >= %(start)s AND at < %(end)s": True,
        _IN_SERIES: wanted.series_ids is not None,
        "tool_id = %(failed_tool)s": wanted.failed_tool_id is not None,
        "error_id = %(error)s": wanted.error_id is not None,
    }
    return _all_of(tests)


def _is_rare(rows: str, params: sql.Params) -> bool:
    """A rare value is found through its index. A common one is met soon enough by reading in order."""
    with transaction.atomic():
        # With a limit, the planner would bet on a quick hit in a scan of the whole table.
        sql.run("SET LOCAL enable_seqscan = off")
        return not sql.rows(f"SELECT 1 FROM {rows} OFFSET {_RARE} LIMIT 1", params)


def _first_steps(wanted: RunFilter, params: dict[str, Any], *more: str) -> search.AttemptFilter:
    """The attempts that would pass as runs of one step."""
    tests = {
        flags.test(flags.STARTS_RUN): True,
        _IN_SERIES: wanted.series_ids is not None,
        flags.test(flags.FAILED, flags.HANDLED): wanted.failed,
        flags.test(flags.KIND[Kind.CALL_LOOP]): wanted.looping,
        "%(tool)s = ANY(called_ids)": wanted.tool_id is not None,
    }
    return search.AttemptFilter(
        wanted.project_id,
        [_all_of(tests), *more],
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
