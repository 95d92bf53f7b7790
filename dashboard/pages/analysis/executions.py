"""The cells, tables and charts of tools' executions. Each figure opens the runs behind it."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext_lazy as _

from dashboard.diagnosis import executions
from dashboard.diagnosis.executions import ErrorCount
from dashboard.diagnosis.tools import Use
from dashboard.metrics.definitions import DURATION_METRICS, METRICS
from dashboard.metrics.statistics import THIN
from dashboard.pages.ui import charts
from dashboard.pages.ui.cells import count_cell, metric_column, rate_cell
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.tables import Cell, Column, Table, label_column
from dashboard.text import findings, formatting
from ingest.models import Tool
from ingest.series import tool_id

COLUMNS = (
    metric_column("executions", wide=True),
    metric_column("execution_error_rate", _("Error rate")),
    metric_column("duration_p50_ms", _("p50"), wide=True),
    metric_column("duration_p95_ms", _("p95"), wide=True),
)
TREND = Column("trend", _("Errors over time"), numeric=False, wide=True)
_SLOWEST = 5


def cells(filters: Filters, use: Use, tool: str, **labels: str) -> list[Cell]:
    """For COLUMNS."""

    def url(name: str) -> str:
        return filters.evidence_url(METRICS[name], tool=tool, **labels)

    def duration(name: str) -> Cell:
        value = getattr(use, name)
        style = "muted" if value is None else "thin" if (use.timed or 0) < THIN else ""
        slowest = filters.url("tool", tool_id(filters.scope.project.pk, tool), **labels) + "#slowest"
        return Cell(value, formatting.milliseconds(value), href="" if value is None else slowest, style=style)

    return [
        count_cell(use.executions, url("executions")),
        rate_cell(use.execution_errors, use.executions, url("execution_errors")),
        *map(duration, DURATION_METRICS),
    ]


def errors_table(filters: Filters, found: Sequence[ErrorCount], *, with_tools: bool) -> Table:
    rows = []
    for one in found:
        url = filters.url("runs", show="tool_errors", tool=one.tool.name, error=one.error.pk)
        name = findings.error_name(one.error.type, one.error.message)
        tool = [Cell(one.tool.name, one.tool.name, href=filters.url("tool", one.tool.pk))] if with_tools else []
        rows.append([Cell(name, name, href=url), *tool, count_cell(one.count, url)])
    tools = [label_column("tool")] if with_tools else []
    return Table("errors", [label_column("error"), *tools, Column("count", _("Count"))], rows)


def _slowest_table(filters: Filters, tool: Tool) -> Table | None:
    rows = []
    for one, error in executions.slowest(filters.scope, tool, _SLOWEST):
        url = filters.url("run", id=one.run_id) if one.run_id else ""
        result = findings.error_name(error.type, error.message) if error else str(_("No error"))
        rows.append(
            [
                Cell(one.at, formatting.moment(one.at, filters.now, filters.scope.project.zone), href=url),
                Cell(result, result),
                Cell(one.duration_ms, formatting.milliseconds(one.duration_ms), href=url),
            ]
        )
    columns = [
        Column("at", _("Ended"), _("Opens its run."), numeric=False),
        Column("error", _("Result"), numeric=False),
    ]
    return Table("slowest", [*columns, Column("duration_ms", _("Duration"))], rows) if rows else None


def of_one_tool(filters: Filters, tool: Tool) -> dict[str, Any]:
    """Its tiles, charts and errors. Nothing, if it did not run."""
    scope, ids = filters.scope, [tool.pk]
    total = next(iter(executions.figures(scope, tool_ids=ids)), None)
    if not total:
        return {}
    axis = charts.fitted(filters)
    points = executions.figures(axis.scope, step=axis.step, tool_ids=ids)

    def chart(title: Any, *names: str) -> tuple[Any, list[charts.Line], dict[str, Any]]:
        lines = [charts.Line(METRICS[name].title, 7, dash, {}, points, name) for dash, name in enumerate(names)]
        return title, lines, charts.Timeline(axis, lines).figure(names[0], tool=tool.name)

    drawn = [chart(_("Executions"), "executions"), chart(_("Error rate"), "execution_error_rate")]
    if total["timed"]:
        drawn.append(chart(_("Duration"), *DURATION_METRICS))
    errors = executions.errors(scope, ids)
    return {
        "tiles": list(zip((one.key for one in COLUMNS), cells(filters, Use(**total.numbers), tool.name), strict=True)),
        "is_timed": bool(total["timed"]),
        "charts": drawn,
        "slowest": total["timed"] and _slowest_table(filters, tool),
        "errors": errors and errors_table(filters, errors, with_tools=False),
    }
