"""How tools fare once they are called: their errors and durations."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from dashboard.metrics import query
from dashboard.metrics.definitions import DURATION_METRICS, METRICS
from dashboard.metrics.figures import Figures, ratio
from dashboard.metrics.scope import Scope
from dashboard.rollups.tables import DURATIONS, EXECUTION_ERRORS, EXECUTIONS
from ingest.models import ErrorGroup, Tool
from ingest.runs.run import Execution
from ingest.storage.queries import executions as queries

FIGURES = ("executions", "execution_errors", "execution_error_rate", *DURATION_METRICS)


@dataclass(frozen=True)
class ErrorCount:
    tool: Tool
    error: ErrorGroup
    count: int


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


def slowest(scope: Scope, tool: Tool, most: int) -> list[tuple[Execution, ErrorGroup | None]]:
    found = queries.slowest(scope.project.pk, scope.start, scope.end, tool.pk, scope.series_ids(), most)
    groups = ErrorGroup.objects.in_bulk({one.error_id for one in found if one.error_id})
    return [(one, groups.get(one.error_id or 0)) for one in found]
