"""How tools fare once they are called: their errors and durations, and which of them are failing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboard.metrics import query, statistics
from dashboard.metrics.definitions import DURATION_METRICS, METRICS
from dashboard.metrics.figures import Figures, ratio
from dashboard.metrics.scope import Scope
from dashboard.metrics.statistics import Z_SURE
from dashboard.rollups import buckets
from dashboard.rollups.tables import DURATIONS, EXECUTION_ERRORS, EXECUTIONS
from ingest.models import ErrorGroup, Tool

FIGURES = ("executions", "execution_errors", "execution_error_rate", *DURATION_METRICS)
# A tool is failing over a stretch of time in which more than this share of its executions were errors.
_TOLERATED = 0.1
_FEWEST_ERRORS = 5
_MOST_EXAMINED = 20


@dataclass(frozen=True)
class ErrorCount:
    tool: Tool
    error: ErrorGroup
    count: int


@dataclass(frozen=True)
class FailingTool:
    commonest: ErrorCount
    errors: int
    executions: int
    # The stretch of time in which it failed.
    period: Scope
    has_recovered: bool


def counts(
    scope: Scope, by: Sequence[str] = (), step: timedelta | None = None, tool_ids: Sequence[int] | None = None
) -> list[Figures]:
    """Executions, errors and their rate, in order. There is no row where nothing ran."""
    rows = query.sums(EXECUTIONS, scope, ["executions", "execution_errors"], by, step, {"tool_id": tool_ids})
    return [
        row.with_numbers({"execution_error_rate": ratio(row["execution_errors"], row["executions"])})
        for row in sorted(rows, key=lambda row: row.key)
    ]


def figures(
    scope: Scope, by: Sequence[str] = (), step: timedelta | None = None, tool_ids: Sequence[int] | None = None
) -> list[Figures]:
    """The FIGURES, and the number of executions that were `timed`."""
    rows = counts(scope, by, step, tool_ids)
    timed = query.sums(DURATIONS, scope, list(DURATIONS.columns), by, step, {"tool_id": tool_ids}) if rows else []
    histograms = {row.key: row.numbers for row in timed}

    def durations(row: Figures) -> dict[str, float | None]:
        histogram = histograms.get(row.key, {})
        percentiles = {name: METRICS[name].value(histogram) for name in DURATION_METRICS}
        return percentiles | {"timed": sum(count or 0 for count in histogram.values())}

    return [row.with_numbers(durations(row)) for row in rows]


def errors(scope: Scope, tool_ids: Sequence[int] | None = None) -> list[ErrorCount]:
    """By tool, type and message, the commonest first."""
    rows = query.sums(
        EXECUTION_ERRORS, scope, ["execution_errors"], ["tool_id", "error_id"], only={"tool_id": tool_ids}
    )
    tools = Tool.objects.in_bulk({row.ids["tool_id"] for row in rows})
    groups = ErrorGroup.objects.in_bulk({row.ids["error_id"] for row in rows})
    found = [
        ErrorCount(tool, error, int(row.or_zero("execution_errors")))
        for row in rows
        if (tool := tools.get(row.ids["tool_id"])) and (error := groups.get(row.ids["error_id"]))
    ]
    return sorted(found, key=lambda one: (-one.count, one.tool.name, one.error.type, one.error.message))


def failing(scope: Scope, most: int, ran_by_tool: Sequence[Figures] | None = None) -> list[FailingTool]:
    """Those that are still failing first, then by their errors. Give the scope's `counts` if they are at hand."""
    totals = counts(scope, ["tool_id"]) if ran_by_tool is None else ran_by_tool
    erring = [row for row in totals if row.or_zero("execution_errors") >= _FEWEST_ERRORS]
    if not erring:
        return []
    erring.sort(key=lambda row: -row.or_zero("execution_error_rate"))
    step, by_tool = query.chart_step(scope), defaultdict(list)
    for row in counts(scope, ["tool_id"], step, [row.ids["tool_id"] for row in erring[:_MOST_EXAMINED]]):
        by_tool[row.ids["tool_id"]].append(row)
    stretches = []
    for id, rows in by_tool.items():
        worst = _worst_stretch(rows)
        failed, ran = _totals(worst)
        if failed >= _FEWEST_ERRORS and statistics.proportion(failed / ran, ran, Z_SURE).low > _TOLERATED / 2:
            stretches.append((worst[-1] is not rows[-1], -failed, id))
    found = (one for _, _, id in sorted(stretches)[:most] for one in _described(scope, id, by_tool[id], step))
    return sorted(found, key=lambda one: one.has_recovered)


def _described(scope: Scope, tool_id: int, rows: Sequence[Figures], step: timedelta) -> list[FailingTool]:
    """It has recovered once enough executions after its worst stretch show a lower rate."""
    rows, finest = _with_sharp_edges(scope, tool_id, rows, step)
    worst = _worst_stretch(rows)
    since = rows[rows.index(worst[0]) :]
    (failed, ran), (failed_later, ran_later) = _totals(worst), _totals(since[len(worst) :])
    has_recovered = ran_later > 0 and statistics.proportion(failed_later / ran_later, ran_later).high < failed / ran
    period = _period(scope, worst, finest)
    if not has_recovered:
        period, worst = scope.during(period.start, scope.end), since
    return [FailingTool(one, *_totals(worst), period, has_recovered) for one in errors(period, [tool_id])[:1]]


def _totals(rows: Sequence[Figures]) -> tuple[int, int]:
    """Errors and executions."""
    failed, ran = (int(sum(row.or_zero(name) for row in rows)) for name in ("execution_errors", "executions"))
    return failed, ran


def _with_sharp_edges(
    scope: Scope, tool_id: int, rows: Sequence[Figures], step: timedelta
) -> tuple[Sequence[Figures], timedelta]:
    """Splits the first and last buckets of the worst stretch, down to minutes. Gives the step that they then have."""
    for finer in (buckets.HOUR, buckets.MINUTE):
        if finer < step:
            worst = _worst_stretch(rows)
            edges = {row.bucket: _period(scope, [row], step) for row in (worst[0], worst[-1])}
            parts = {bucket: counts(period, (), finer, [tool_id]) for bucket, period in edges.items()}
            split = [part for row in rows for part in parts.get(row.bucket, [row])]
            if all(parts.values()) and _worst_stretch(split):
                rows, step = split, finer
    return rows, step


def _worst_stretch(rows: Sequence[Figures]) -> Sequence[Figures]:
    """The neighbouring buckets with the most errors beyond the tolerated share."""
    best, most, first, excess = slice(0), 0.0, 0, 0.0
    for index, row in enumerate(rows):
        if excess <= 0:
            first, excess = index, 0
        excess += row.or_zero("execution_errors") - _TOLERATED * row.or_zero("executions")
        if excess > most:
            best, most = slice(first, index + 1), excess
    return rows[best]


def _period(scope: Scope, rows: Sequence[Figures], step: timedelta) -> Scope:
    starts: list[datetime] = [row.bucket for row in rows if row.bucket]
    end = buckets.following(starts[-1], step, scope.project.zone)
    return scope.during(max(starts[0], scope.start), min(end, scope.end))
