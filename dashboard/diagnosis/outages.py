"""Which tools are failing or have failed, and in which stretch of time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboard.diagnosis import executions
from dashboard.metrics import query, statistics
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.metrics.statistics import Z_SURE
from dashboard.rollups import buckets
from ingest.models import Tool

# A tool is failing while its error rate is about twice this or more.
_USUAL = 0.05
_FEWEST_ERRORS = 5
_MOST_EXAMINED = 20


@dataclass(frozen=True)
class FailingTool:
    commonest: executions.ErrorCount
    errors: int
    executions: int
    # The stretch of time in which it failed.
    period: Scope
    has_recovered: bool
    last_ran: datetime
    # Other tools that are failing now, for which there was no room.
    others: Sequence[str] = ()


class _Slice(NamedTuple):
    start: datetime
    end: datetime
    errors: int
    executions: int


def failing(scope: Scope, most: int, ran_by_tool: Sequence[Figures] | None = None) -> list[FailingTool]:
    """Those that are still failing first, then by their errors. Give the scope's `counts` if they are at hand."""
    totals = executions.counts(scope, ["tool_id"]) if ran_by_tool is None else ran_by_tool
    erring = [row for row in totals if row.or_zero("execution_errors") >= _FEWEST_ERRORS]
    if not erring:
        return []
    erring.sort(key=lambda row: -row.or_zero("execution_error_rate"))
    step, by_tool = query.chart_step(scope), defaultdict(list)
    for row in executions.counts(scope, ["tool_id"], step, [row.ids["tool_id"] for row in erring[:_MOST_EXAMINED]]):
        by_tool[row.ids["tool_id"]].append(_slice(scope, row, step))
    ranked = sorted(
        (stretch[-1] != slices[-1], -_totals(stretch)[0], id)
        for id, slices in by_tool.items()
        if (stretch := _trouble(slices))
    )
    found = [one for _, _, id in ranked[:most] for one in _described(scope, id, by_tool[id])]
    found.sort(key=lambda one: one.has_recovered)
    if found and (others := [id for is_over, _, id in ranked[most:] if not is_over]):
        names = Tool.objects.filter(pk__in=others).order_by("name").values_list("name", flat=True)
        found[0] = replace(found[0], others=list(names))
    return found


def _slice(scope: Scope, row: Figures, step: timedelta) -> _Slice:
    assert row.bucket
    end = buckets.following(row.bucket, step, scope.project.zone)
    errors, ran = (int(row.or_zero(name)) for name in ("execution_errors", "executions"))
    return _Slice(max(row.bucket, scope.start), min(end, scope.end), errors, ran)


def _described(scope: Scope, tool_id: int, slices: Sequence[_Slice]) -> list[FailingTool]:
    slices = _with_sharp_edges(scope, tool_id, slices)
    stretch = _trouble(slices)
    has_recovered = stretch[-1] != slices[-1]
    period = scope.during(stretch[0].start, stretch[-1].end if has_recovered else scope.end)
    return [
        FailingTool(one, *_totals(stretch), period, has_recovered, slices[-1].end)
        for one in executions.errors(period, [tool_id])[:1]
    ]


def _with_sharp_edges(scope: Scope, tool_id: int, slices: Sequence[_Slice]) -> Sequence[_Slice]:
    """Splits the two newest slices and those at the ends of the trouble, down to minutes."""
    for step, longest in ((buckets.HOUR, 2 * buckets.DAY), (buckets.MINUTE, buckets.HOUR)):
        stretch = _trouble(slices)
        before = slices[max(slices.index(stretch[0]) - 1, 0)]
        parts = {
            edge: [_slice(scope, row, step) for row in executions.counts(scope.during(*edge[:2]), (), step, [tool_id])]
            for edge in {before, stretch[0], stretch[-1], *slices[-2:]}
            if step < edge.end - edge.start <= longest
        }
        if _trouble(split := [part for one in slices for part in parts.get(one) or [one]]):
            slices = split
    return slices


def _trouble(slices: Sequence[_Slice]) -> Sequence[_Slice]:
    """The stretch that is still going on, or else the worst. It is empty if there was no trouble."""
    return _ongoing(slices, _USUAL) or _worst(slices, _USUAL)


def _ongoing(slices: Sequence[_Slice], usual: float) -> Sequence[_Slice]:
    """A stretch is over once enough executions after it show a lower rate. A sharp rise within one replaces it."""
    while worst := _worst(slices, usual):
        since = slices[slices.index(worst[0]) :]
        slices = since[len(worst) :]
        if not slices or statistics.proportion(_rate(slices), _totals(slices)[1]).high >= _rate(worst):
            return _ongoing(since, max(_rate(since), 2 * usual)) or since
    return ()


def _worst(slices: Sequence[_Slice], usual: float) -> Sequence[_Slice]:
    """The neighbouring slices with the most errors beyond twice the usual rate, if they are surely above that rate."""
    best, most, first, excess = slice(0), 0.0, 0, 0.0
    for index, one in enumerate(slices):
        if excess <= 0:
            first, excess = index, 0
        excess += one.errors - 2 * usual * one.executions
        if excess > most:
            best, most = slice(first, index + 1), excess
    failed, ran = _totals(slices[best])
    is_sure = failed >= _FEWEST_ERRORS and statistics.proportion(failed / ran, ran, Z_SURE).low > usual
    return slices[best] if is_sure else ()


def _totals(slices: Sequence[_Slice]) -> tuple[int, int]:
    """Errors and executions."""
    return sum(one.errors for one in slices), sum(one.executions for one in slices)


def _rate(slices: Sequence[_Slice]) -> float:
    errors, ran = _totals(slices)
    return errors / ran
