"""Finds runs, and lays one out step by step. None of it needs kept bodies."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from math import isfinite
from typing import Literal, NamedTuple

from dashboard.metrics.scope import Scope, read_time
from dashboard.samples import detail, search
from dashboard.samples.sample import Sample
from ingest import flags
from ingest.assess import stored_id, tool_id
from ingest.attempt import NANOS_PER_USD
from ingest.models import ErrorGroup, Project, Series, Tool
from ingest.pricing.price import known_cost
from ingest.runs.run import Execution, Run
from ingest.series import DIMENSIONS, UNKNOWN, storable
from ingest.storage.queries import run_search
from ingest.storage.queries import runs as queries

Show = Literal["all", "failed", "tool_errors", "looping"]
Sort = Literal["newest", "cost", "duration"]
# `refused` is a faulty call that the app answered or retried without running it.
Result = Literal["ok", "error", "refused", "unknown"]

# What the attempt of a one-step run counts in.
_MEASURES = {"failed": ("unhandled_failures",), "looping": ("call_loop",)}
_ORDERS: dict[Sort, run_search.Order] = {"newest": "at", "cost": "cost", "duration": "duration_ms"}


@dataclass(frozen=True)
class RunSelection:
    scope: Scope
    show: Show = "all"
    sort: Sort = "newest"
    # With `tool_errors`, the runs in which this tool failed. Otherwise those that called it.
    tool: str | None = None
    error_id: int | None = None
    # A `session_id`, a `trace_id`, or the `id` of an attempt or a run. One must match.
    lookups: Mapping[str, str] = field(default_factory=dict)

    def filter(self) -> run_search.RunFilter:
        scope, with_errors = self.scope, self.show == "tool_errors"
        tool = None if self.tool is None else tool_id(scope.project.pk, storable(self.tool))
        attempts = search.Selection(scope, _MEASURES.get(self.show, ()), tool=self.tool, lookups=self.lookups)
        lookups = {name: search.stored_forms(name, value) for name, value in self.lookups.items()}
        if (name := stored_id(self.lookups.get("id"))) and (step := queries.newest_step(scope.project.pk, name)):
            lookups["id"].append(step)
        return run_search.RunFilter(
            scope.project.pk,
            scope.start,
            scope.end,
            scope.series_ids(),
            failed=self.show == "failed",
            looping=self.show == "looping",
            with_errors=with_errors,
            tool_id=None if with_errors else tool,
            failed_tool_id=tool if with_errors else None,
            error_id=self.error_id,
            lookups=lookups,
            windows=lambda start, end: search.stretches(attempts, start, end, "DESC"),
        )

    def cursor(self, last: Run) -> str:
        value = getattr(last, _ORDERS[self.sort])
        text = f"{value.isoformat() if self.sort == 'newest' else value} {last.id}"
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    def after(self, cursor: str) -> tuple[datetime | float, str]:
        """Raises ValueError for a cursor that we did not make for this order."""
        value, id = base64.urlsafe_b64decode(f"{cursor}==").decode().split(" ", 1)
        if self.sort != "newest" and not isfinite(float(value)):
            raise ValueError(value)
        return read_time(value, UTC) if self.sort == "newest" else float(value), storable(id, 1000)


def find(selection: RunSelection, limit: int, after: tuple[datetime | float, str] | None = None) -> list[Run]:
    return run_search.find(selection.filter(), _ORDERS[selection.sort], limit, after)


@dataclass(frozen=True)
class RunSummary:
    run: Run
    series: Series
    tools: list[str]
    failed_tools: list[str]

    @property
    def steps(self) -> int:
        return len(self.run.attempt_ids)

    @property
    def cost_usd(self) -> float | None:
        """Of its priced attempts. None if it has only unpriced ones."""
        return known_cost(self.run.cost / NANOS_PER_USD, self.run.unpriced)


def _tool_names(runs: Sequence[Run]) -> dict[int, str]:
    return dict(Tool.objects.filter(pk__in={id for run in runs for id in run.tool_ids}).values_list("pk", "name"))


def _summary(run: Run, series: Mapping[int, Series], names: Mapping[int, str]) -> RunSummary:
    return RunSummary(
        run,
        series.get(run.series_id) or Series(run.series_id, **dict.fromkeys(DIMENSIONS, UNKNOWN)),
        sorted(names[id] for id in run.tool_ids if id in names),
        sorted(names[id] for id in run.failed_tool_ids or () if id in names),
    )


def describe(runs: Sequence[Run]) -> list[RunSummary]:
    series, names = Series.objects.in_bulk({run.series_id for run in runs}), _tool_names(runs)
    return [_summary(run, series, names) for run in runs]


def each(selection: RunSelection, batch: int = 1000) -> Iterator[RunSummary]:
    after = None
    while found := find(selection, batch, after):
        yield from describe(found)
        after = getattr(found[-1], _ORDERS[selection.sort]), found[-1].id


class StepCall(NamedTuple):
    # Empty for a name that the model made up.
    tool: str
    tool_id: int
    result: Result
    # Known only from a span or the SDK.
    started_at: datetime | None = None
    duration_ms: float | None = None
    error: ErrorGroup | None = None


class StepDetail(NamedTuple):
    sample: Sample
    calls: list[StepCall]


@dataclass(frozen=True)
class RunDetail(RunSummary):
    timeline: list[StepDetail]


def timeline(project: Project, name: str) -> RunDetail | None:
    """Of the run with this `run_id`, or of the one that holds the attempt with this id."""
    found = queries.timeline(project.pk, stored_id(name) or "")
    if not found:
        return None
    names, errors = _tool_names([found.run]), ErrorGroup.objects.in_bulk({one.error_id for one in found.executions})
    executions = defaultdict(list)
    for execution in found.executions:
        executions[execution.attempt_id].append(execution)
    samples = detail.describe(project, found.attempts)
    steps = [StepDetail(one, _calls(one, executions[one.attempt.id], names, errors)) for one in samples]
    summary = _summary(found.run, {one.series.pk: one.series for one in samples}, names)
    return RunDetail(**vars(summary), timeline=steps)


def _calls(
    sample: Sample, executions: Sequence[Execution], names: Mapping[int, str], errors: Mapping[int, ErrorGroup]
) -> list[StepCall]:
    """The reply's calls in order, then any executions that match none of them."""

    def executed(one: Execution) -> StepCall:
        started = None if one.duration_ms is None else one.at - timedelta(milliseconds=one.duration_ms)
        result: Result = "ok" if one.error_id is None else "error"
        error = errors.get(one.error_id or 0)
        return StepCall(names.get(one.tool_id, ""), one.tool_id, result, started, one.duration_ms, error)

    attempt, by_call = sample.attempt, {one.call: one for one in executions}
    is_over = attempt.flags & (flags.ANSWERED | flags.RECOVERED) or attempt.followed_at
    refused = attempt.faulty_calls or () if is_over else ()
    calls = [
        executed(by_call[call])
        if call in by_call
        else StepCall(names.get(id, ""), id, "refused" if call in refused else "unknown")
        for call, id in enumerate(attempt.called_ids or ())
    ]
    return calls + [executed(one) for one in executions if one.call is None]
