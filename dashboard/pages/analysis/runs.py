"""Which runs failed, cost most or took longest?"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.metrics import query
from dashboard.pages.ui.downloads import csv_download
from dashboard.pages.ui.filters import Filters, changed_url
from dashboard.pages.ui.selection import chosen_id
from dashboard.samples import exports, runs
from dashboard.text import findings
from ingest import limits
from ingest.models import ErrorGroup, Tool

PAGE = 50
MOST_COUNTED = 500
_MOST_TOOLS = 200
_SHOWS: dict[runs.Show, Any] = {
    "all": _("All"),
    "failed": _("Failed"),
    "tool_errors": _("Tool errors"),
    "looping": _("Looping"),
}
_SORTS: dict[runs.Sort, Any] = {"newest": _("Newest"), "cost": _("Costliest"), "duration": _("Longest")}


def _selection(request: ProjectRequest, filters: Filters) -> runs.RunSelection:
    asked = request.GET
    return runs.RunSelection(
        filters.searched,
        next((name for name in _SHOWS if name == asked.get("show")), "all"),
        next((name for name in _SORTS if name == asked.get("sort")), "newest"),
        asked.get("tool") or None,
        chosen_id(request, "error"),
        dict.fromkeys(("id", "session_id", "trace_id") if filters.search else (), filters.search),
    )


def _switches(request: ProjectRequest, name: str, titles: dict[Any, Any], chosen: str) -> list[tuple[Any, str, bool]]:
    return [(title, changed_url(request, cursor=None, **{name: key}), key == chosen) for key, title in titles.items()]


def _ranks_only_newest(selection: runs.RunSelection) -> bool:
    if selection.sort == "newest" or selection.lookups or selection.filter().needs_errors:
        return False
    return (query.total(replace(selection.scope, filters={}), ["attempts"])["attempts"] or 0) > limits.RANKED_ROWS


@member_page
def run_list(request: ProjectRequest) -> HttpResponse:
    filters, after = Filters.of(request), None
    selection = _selection(request, filters)
    with suppress(KeyError, ValueError):
        after = selection.after(request.GET["cursor"])
    # The rollups count all runs. Any narrower choice is counted by reading it.
    is_all = selection == runs.RunSelection(filters.scope, sort=selection.sort)
    count = query.total(filters.scope, ["runs"])["runs"] if is_all else None
    counted = [] if count else runs.find(selection, MOST_COUNTED + 1)
    found = runs.find(selection, PAGE + 1, after) if count or after else counted
    error = (
        ErrorGroup.objects.filter(project=request.project, pk=selection.error_id).first()
        if selection.error_id
        else None
    )
    tools = Tool.objects.filter(project=request.project).order_by("name").values_list("name", flat=True)
    context = {
        "section": "runs",
        "filters": filters,
        "selection": selection,
        "rows": [
            (one, filters.url("run", id=one.run.id), filters.colours.get(one.series.model))
            for one in runs.describe(found[:PAGE])
        ],
        "count": count or min(len(counted), MOST_COUNTED),
        "has_more_than_count": len(counted) > MOST_COUNTED,
        "ranked_among": _ranks_only_newest(selection) and limits.RANKED_ROWS,
        "shows": _switches(request, "show", _SHOWS, selection.show),
        "sorts": _switches(request, "sort", _SORTS, selection.sort),
        "tools": sorted({*tools[:_MOST_TOOLS], *filter(None, [selection.tool])}),
        "error": findings.error_name(error.type, error.message) if error else _("An unknown error"),
        "without_error": changed_url(request, cursor=None, error=None),
        "next": changed_url(request, cursor=selection.cursor(found[PAGE - 1])) if found[PAGE:] else "",
        "first": changed_url(request, cursor=None) if after else "",
        "csv_url": filters.url(
            "export_runs", **{name: request.GET.get(name) for name in ("show", "sort", "tool", "error", "q")}
        ),
    }
    return render(request, "analysis/runs.html", context)


@member_page
def export_csv(request: ProjectRequest) -> HttpResponseBase:
    return csv_download("runs", exports.RUN_COLUMNS, exports.run_rows(_selection(request, Filters.of(request))))
