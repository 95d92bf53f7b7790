"""What do the failures have in common?"""

from dataclasses import astuple
from typing import Any

from django.http import HttpResponseBase

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.diagnosis import factors
from dashboard.diagnosis.factors import Factor, Level
from dashboard.metrics.definitions import METRICS
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.selection import chosen_group
from dashboard.pages.ui.tables import Cell, Table, label_column, respond
from dashboard.samples import facets
from dashboard.text import findings
from ingest.series import DIMENSIONS


@member_page
def factors_page(request: ProjectRequest) -> HttpResponseBase:
    filters, group = Filters.of(request), chosen_group(request)
    show = request.GET["show"] if request.GET.get("show") in factors.FAILING else factors.FAILING[0]
    found = factors.factors(filters.scope, group or show)

    def link(factor: Factor, level: Level) -> str:
        """To the compared attempts that fail at this level."""
        chosen: dict[str, Any] = {"group": group.pk, "show": found.among} if group else {"show": [show, found.among]}
        chosen |= factor.within
        if factor.name.lower() in DIMENSIONS:
            chosen[factor.name.lower()] = "" if level.name == facets.NONE else level.name
        else:
            chosen["facet"] = f"{factor.name}:{level.name}"
        return filters.url("samples", **chosen)

    names = ("factor", "level", "failing_in_sample", "healthy_in_sample", "failure_rate", "mean_latency_ms")
    rows = [
        [Cell(value, "") for value in (factor.name, *astuple(level))]
        for factor in found.factors
        for level in factor.levels
    ]
    context = {
        "section": "failures",
        "filters": filters,
        "found": found,
        "factors": [
            (
                factor,
                [(level, link(factor, level)) for level in factor.levels],
                max(level.rate for level in factor.levels),
            )
            for factor in found.factors
        ],
        "group": group,
        "group_name": group and findings.group_name(group),
        "show": show,
        "choices": [(name, METRICS[name].title) for name in factors.FAILING],
        "has_traffic": found.failing or found.healthy,
        "table": Table("factors", [label_column(name) for name in names], rows),
    }
    return respond(request, "analysis/failures/factors.html", context)
