"""The first page: what broke, since when, and what it costs."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse, HttpResponseBase

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.alerts import summary
from dashboard.diagnosis import headlines
from dashboard.metrics import comparison, jobs, query, wording
from dashboard.metrics.buckets import HOUR
from dashboard.metrics.definitions import HEADLINE_RATES, METRICS, Figures
from dashboard.metrics.statistics import Z_SURE
from dashboard.pages import charts
from dashboard.pages.cells import metric_cell, metric_column, metrics_table
from dashboard.pages.lens import Lens, changed_url
from dashboard.pages.tables import Cell, respond
from dashboard.pages.waiting import waiting
from ingest.models import Loss
from ingest.naming import NO_REPLY

_TILES = ("failure_rate", *HEADLINE_RATES, "failed_cost_usd")
_REPAIR = ("failure_rate", "failure_rate_after_repair")
_COLUMNS = (
    metric_column("attempts", wide=True),
    metric_column("parse_failure_rate", "Parse failures"),
    metric_column("empty_response_rate", "Empty"),
    metric_column("schema_failure_rate", "Schema failures", wide=True),
    metric_column("provider_errors", "Provider errors", wide=True),
    metric_column("retry_cost_rate", "Retry cost"),
    metric_column("lost_chains", wide=True),
    metric_column("failed_cost_usd", wide=True),
)
_SHOWN = [*_REPAIR, *(column.key for column in _COLUMNS), "unpriced", "unpriced_failures", "estimated"]
_NEEDED = [*headlines.NEEDED, *comparison.evidence_for(_SHOWN)]
_MOST_INCIDENTS = 3


@member_page
def overview(request: ProjectRequest) -> HttpResponseBase:
    lens = Lens.of(request)
    scope, status = lens.scope, jobs.status(request.project, lens.now)
    losses = Loss.objects.filter(project=request.project, last_at__gte=lens.now - HOUR)
    context: dict[str, Any] = {"section": "overview", "status": status, "losses": request.is_admin and losses.exists()}
    if not lens.series:
        return waiting(request, context)
    if "waiting" in request.GET:
        return HttpResponse(headers={"HX-Refresh": "true"})
    alerts = summary.for_overview(request.project)
    context |= {"lens": lens, "alerts": alerts, "incidents": alerts.incidents[:_MOST_INCIDENTS]}
    if rows := query.figures(scope, _NEEDED, headlines.BY):
        [total], before = query.regroup(rows, _NEEDED), query.total(scope.previous(), _NEEDED)
        found = headlines.headlines(scope, rows, before, lens.series, lens.now)
        by_version = query.regroup(rows, _SHOWN, ["model", "version"])
        by_version.sort(key=lambda row: (row["version"] == NO_REPLY, -row["failures"], -row["attempts"]))
        context |= {
            "total": total,
            "headlines": [(one, lens.url(one.page, *one.args, **one.params)) for one in found],
            "tiles": [(name, metric_cell(lens, name, total), _trend(name, before, total)) for name in _TILES],
            "table": metrics_table("versions", lens, by_version, ["model", "version"], _COLUMNS),
            **_charts(request, lens, by_version),
        }
    return respond(request, "pages/overview.html", context)


def _trend(name: str, before: Figures, now: Figures) -> Cell | None:
    """The change from the period before, coloured only if it is more than chance."""
    if not before["attempts"] or before[name] is None or now[name] is None:
        return None
    unit = METRICS[name].unit
    verdict = comparison.change(name, before, now, Z_SURE).verdict if unit == "rate" else "unclear"
    moved = wording.change(now[name] - before[name], unit) if now[name] != before[name] else "No change"
    text = f"{moved} from {wording.figure(before[name], unit)} before"
    return Cell(None, text, style={"worse": "bad", "better": "good"}.get(verdict, ""))


def _charts(request: ProjectRequest, lens: Lens, by_version: list[Figures]) -> dict[str, Any]:
    by = ["model"] if request.GET.get("lines") == "model" else ["model", "version"]
    candidates = query.regroup(by_version, _SHOWN, by)
    candidates = [row for row in candidates if row.get("version") != NO_REPLY]
    candidates.sort(key=lambda row: (-row["failures"], -row["attempts"]))
    chosen = [row[by[-1]] for row in candidates[: charts.MOST_LINES]]
    scope = replace(lens.scope, filters={**lens.scope.filters, by[-1]: chosen})
    lines = charts.lines(lens, query.figures(scope, HEADLINE_RATES, by, lens.step), by)
    timeline = charts.Timeline(lens, lines)
    overall = {row["bucket"]: row for row in query.figures(lens.scope, _REPAIR, step=lens.step)}
    repair = [charts.Line(METRICS[name].title, 7, dash, {}, overall, name) for dash, name in enumerate(_REPAIR)]
    return {
        "lines": lines,
        "left_out": len(candidates) - len(chosen),
        "line_choices": [(name, changed_url(request, lines=name), name == by[-1]) for name in ("version", "model")],
        "charts": [(name, METRICS[name].title, timeline.figure(name)) for name in HEADLINE_RATES],
        "repair_lines": repair,
        "repair_chart": charts.Timeline(lens, repair).figure("failure_rate"),
    }
