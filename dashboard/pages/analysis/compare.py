"""Did the new version make it worse?"""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpResponseBase
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.diagnosis import failures, versions
from dashboard.metrics import comparison, query
from dashboard.metrics.comparison import Change
from dashboard.metrics.definitions import METRICS
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.pages.analysis.failures.group_table import group_cell
from dashboard.pages.ui import charts
from dashboard.pages.ui.cells import leading_rate, metric_cell, rate_cell
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.tables import Cell, Column, Table, label_column, respond
from dashboard.text import formatting

_BADGES = {"worse": (_("Worse"), "bad"), "better": (_("Better"), "good"), "unclear": (_("Unclear"), "")}
_MOST_SUGGESTED = 4


@member_page
def compare(request: ProjectRequest) -> HttpResponseBase:
    filters, asked = Filters.of(request), request.GET
    by = asked["by"] if asked.get("by") in comparison.BY else "version"
    successions = versions.successions(filters.series, filters.scope)
    options = versions.values_of(by, filters.series, filters.scope) if by != "period" else {}
    baseline, candidate = asked.get("baseline"), asked.get("candidate")
    is_offered = by != "period" and (baseline is None or candidate is None)
    if is_offered:
        offered = next(((one.old, one.new) for one in successions if one.dimension == by), tuple(options)[:2])
        baseline, candidate = offered if len(offered) == 2 else (None, None)
    stopped = min((name for name in (baseline, candidate) if name in options), key=options.__getitem__, default=None)
    widened = None
    if stopped is not None and options[stopped] < filters.scope.start and (is_offered or filters.range):
        widened = {"name": stopped or _("(none)"), "last_seen": options[stopped]}
        filters = filters.with_scope(versions.reaching_back(filters.scope, options[stopped]))
    context: dict[str, Any] = {
        "section": "models",
        "filters": filters,
        "by": by,
        "ways": [name for name in comparison.BY if name in ("period", by) or len(filters.options[name]) > 1],
        "options": sorted({*options, *(name for name in (baseline, candidate) if name is not None)}),
        "widened": widened,
        "baseline": baseline,
        "candidate": candidate,
        "suggested": [(one, _link(filters, one)) for one in successions[:_MOST_SUGGESTED] if one.new != candidate],
    }
    if by == "period" or baseline is not None:
        try:
            context |= _compared(filters, by, *comparison.sides(filters.scope, by, baseline, candidate))
        except ValueError as error:
            messages.error(request, str(error))
    return respond(request, "analysis/compare.html", context)


def _link(filters: Filters, one: versions.Succession) -> str:
    period = one.period(filters.scope)
    return filters.url(
        "compare", by=one.dimension, baseline=one.old, candidate=one.new, start=period.start, end=period.end
    )


def _compared(filters: Filters, by: str, *scopes: Scope) -> dict[str, Any]:
    pair = [filters.with_scope(scope) for scope in scopes]
    zone = filters.scope.project.zone
    names = [
        formatting.period(scope.start, scope.end, filters.now, zone)
        if by == "period"
        else scope.filters[by][0] or _("(none)")
        for scope in scopes
    ]
    old, new = map(comparison.measure, scopes)
    if not (old.attempts and new.attempts):
        return {"no_traffic_for": names[0] if new.attempts else names[1]}
    left_out = comparison.errors_without_version(*scopes)
    compared = comparison.compare(old, new, has_all_errors=not left_out)
    changes = {name: one for name, one in compared.items() if (one.baseline, one.candidate) != (None, None)}
    worse = [name for name, one in changes.items() if one.verdict == "worse"]
    handled = [name for name in worse if name in comparison.MODELS_OWN] if comparison.handles_rise(old, new) else []
    worse = [name for name in worse if name not in handled]
    grown = [
        [
            group_cell(pair[1], one.group),
            rate_cell(one.baseline, old.attempts, _unhandled_url(pair[0], one), trouble=False),
            rate_cell(one.candidate, new.attempts, _unhandled_url(pair[1], one)),
        ]
        for one in failures.growing(scopes[0], scopes[1], (old.attempts, new.attempts))
    ]
    columns = [Column("baseline", _("Baseline")), Column("candidate", _("Candidate"))]
    interval = Column("change", _("Change"), _("Candidate less baseline, with its 95% confidence interval."), wide=True)
    context: dict[str, Any] = {
        "names": names,
        "sizes": [old.attempts, new.attempts],
        "too_few": compared["failure_rate"].too_few,
        "left_out": [
            (scope.filters["model"][0], count, filters.with_scope(scope).url("samples", show="provider_errors"))
            for scope, count in left_out
        ],
        "worse": len(worse),
        "worst": ", ".join(_both_values(name, changes[name]) for name in worse[:3]),
        "handled": ", ".join(_both_values(name, changes[name]) for name in handled[:1]),
        "better": ", ".join(
            str(METRICS[name].title).lower() for name, one in changes.items() if one.verdict == "better"
        ),
        "table": Table(
            "metrics",
            [
                label_column("metric"),
                *columns,
                interval,
                Column(
                    "verdict",
                    _("Verdict"),
                    _("Unclear if the interval includes no change. Too few if a side has under 10 attempts."),
                ),
            ],
            [_row(name, change, pair, (old, new), name in handled) for name, change in changes.items()],
        ),
        "grown": grown and Table("groups", [label_column("group"), *columns], grown),
    }
    if by != "period":
        both = filters.scope.among(**{by: [scope.filters[by][0] for scope in scopes]})
        keys = list(dict.fromkeys(["model", by] if by in ("model", "version") else [by]))
        drawn = leading_rate(old, new)
        lines = charts.lines(filters, query.figures(both, [drawn], keys, filters.step))
        context |= {"drawn": drawn, "lines": lines, "figure": charts.Timeline(filters, lines).figure(drawn)}
    return context


def _unhandled_url(filters: Filters, grown: failures.Growth) -> str:
    return filters.url("samples", group=grown.group.pk, show="unhandled_failures")


def _both_values(name: str, change: Change) -> str:
    metric = METRICS[name]
    return _("%(metric)s %(candidate)s against %(baseline)s") % {
        "metric": str(metric.title).lower(),
        "candidate": formatting.figure(change.candidate, metric.unit),
        "baseline": formatting.figure(change.baseline, metric.unit),
    }


def _row(
    name: str, change: Change, pair: list[Filters], figures: tuple[Figures, Figures], is_handled: bool
) -> list[Cell]:
    unit = METRICS[name].unit
    moved = None if change.baseline is None or change.candidate is None else change.candidate - change.baseline
    ends = {"low": formatting.change(change.low, unit), "high": formatting.change(change.high, unit)}
    interval = "" if change.low is None or change.too_few else _("%(low)s to %(high)s") % ends
    title = format_html(
        '<span class="defined" tabindex="0" data-meaning="{}">{}</span>', METRICS[name].meaning, METRICS[name].title
    )
    values = [replace(metric_cell(filters, name, row), style="") for filters, row in zip(pair, figures, strict=True)]
    badge = (_("Handled"), "") if is_handled else (_("Too few"), "") if change.too_few else _BADGES[change.verdict]
    return [
        Cell(name, "", picture=title),
        *values,
        Cell(moved, formatting.change(moved, unit), interval),
        Cell(change.verdict, "", badge=badge),
    ]
