"""Which tools are failing or have failed, and in which stretch of time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dashboard.diagnosis import executions, stretches
from dashboard.diagnosis.stretches import Slice
from dashboard.metrics import query
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.rollups import buckets
from ingest.models import Tool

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


def failing(scope: Scope, most: int, ran_by_tool: Sequence[Figures] | None = None) -> list[FailingTool]:
    """Present trouble comes first, and new before usual errors. Give the scope's `counts` if they are at hand."""
    totals = executions.counts(scope, ["tool_id"]) if ran_by_tool is None else ran_by_tool
    erring = [row for row in totals if row.or_zero("execution_errors") >= stretches.FEWEST_ERRORS]
    if not erring:
        return []
    erring.sort(key=lambda row: -row.or_zero("execution_error_rate"))
    step, by_tool = query.chart_step(scope), defaultdict(list)
    for row in executions.counts(scope, ["tool_id"], step, [row.ids["tool_id"] for row in erring[:_MOST_EXAMINED]]):
        by_tool[row.ids["tool_id"]].append(_slice(scope, row, step))
    ranked = sorted((_rank(slices), id) for id, slices in by_tool.items() if stretches.suspect(slices))
    found = [one for _, id in ranked[:most] for one in _described(scope, id, by_tool[id])]
    found.sort(key=lambda one: one.has_recovered)
    if found and (others := [id for (is_over, *_), id in ranked[most:] if not is_over]):
        names = Tool.objects.filter(pk__in=others).order_by("name").values_list("name", flat=True)
        found[0] = replace(found[0], others=list(names))
    return found


def _rank(slices: Sequence[Slice]) -> tuple[bool, bool, int]:
    """Whether its trouble is over, whether that is only its usual errors, and the negated number of them."""
    stretch = stretches.trouble(slices)
    is_usual = len(stretch) == len(slices) and stretches.rate(stretch) < 0.5
    return slices[-1] not in stretch, is_usual, -stretches.totals(stretch)[0]


def _slice(scope: Scope, row: Figures, step: timedelta) -> Slice:
    assert row.bucket
    end = buckets.following(row.bucket, step, scope.project.zone)
    errors, ran = (int(row.or_zero(name)) for name in ("execution_errors", "executions"))
    return Slice(max(row.bucket, scope.start), min(end, scope.end), errors, ran)


def _described(scope: Scope, tool_id: int, slices: Sequence[Slice]) -> list[FailingTool]:
    slices = _with_sharp_edges(scope, tool_id, slices)
    if not (stretch := stretches.trouble(slices)):
        return []
    has_recovered = stretch[-1] != slices[-1]
    period = scope.during(stretch[0].start, stretch[-1].end if has_recovered else scope.end)
    return [
        FailingTool(one, *stretches.totals(stretch), period, has_recovered, slices[-1].end)
        for one in executions.errors(period, [tool_id])[:1]
    ]


def _with_sharp_edges(scope: Scope, tool_id: int, slices: Sequence[Slice]) -> Sequence[Slice]:
    """Splits the two newest slices and those at the ends of the trouble, down to minutes."""
    for step, longest in ((buckets.HOUR, 2 * buckets.DAY), (buckets.MINUTE, buckets.HOUR)):
        stretch = stretches.suspect(slices)
        before, after = stretches.around(stretch, slices)
        parts = {
            edge: [_slice(period, row, step) for row in executions.counts(period, (), step, [tool_id])]
            for edge in {*before[-1:], stretch[0], stretch[-1], *after[:1], *slices[-2:]}
            if step < edge.end - edge.start <= longest and (period := scope.during(edge.start, edge.end))
        }
        split = [part for one in slices for part in parts.get(one) or [one]]
        if stretches.suspect(split):
            slices = split
    return slices
