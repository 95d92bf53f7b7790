"""The attempts behind a figure: a list to read, and exports."""

from contextlib import suppress

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.metrics.definitions import METRICS
from dashboard.pages.ui.downloads import csv_download, download
from dashboard.pages.ui.filters import Filters, changed_url
from dashboard.pages.ui.selection import chosen_group, chosen_group_ids, selection_of, selection_params, shown_measures
from dashboard.samples import counts, detail, exports, search
from dashboard.samples.search import Cursor
from dashboard.text import findings, labels
from ingest.core.kinds import Kind

PAGE = 50
_USUAL = (
    "failures",
    "unhandled_failures",
    "handled",
    "attempts",
    "healthy",
    "lost_chains",
    "retries",
    "repairable",
    "no_calls",
    "unchecked",
    "unpriced",
)


@member_page
def sample_list(request: ProjectRequest) -> HttpResponse:
    filters, after = Filters.of(request), None
    selection = selection_of(request, filters)
    with suppress(KeyError, ValueError):
        after = Cursor.parse(request.GET["cursor"])
    found = search.find(selection, PAGE + 1, after)
    [show, *also], params = shown_measures(request), selection_params(request)
    context = {
        "section": "samples",
        "filters": filters,
        "rows": [
            (sample, filters.url("sample", id=sample.attempt.id, **params), filters.colours.get(sample.series.model))
            for sample in detail.describe(request.project, found[:PAGE])
        ],
        "count": counts.count(selection, len(found), is_all=not (after or found[PAGE:])),
        "show": show,
        "choices": [(name, METRICS[name].title) for name in dict.fromkeys((*_USUAL, *map(str, Kind), show))],
        "chips": _chips(request, show, also),
        "only_kept": "" if selection.kept_only else changed_url(request, cursor=None, kept="1"),
        "older": changed_url(request, cursor=str(Cursor(found[PAGE - 1].at, found[PAGE - 1].id)))
        if found[PAGE:]
        else "",
        "newest": changed_url(request, cursor=None) if after else "",
        "records_url": filters.url("export_records", **params),
        "csv_url": filters.url("export_csv", **params),
    }
    return render(request, "analysis/samples.html", context)


def _chips(request: ProjectRequest, show: str, also: list[str]) -> list[tuple[str, str]]:
    """What narrows the list, each with the address of the list without it."""
    texts = {
        "q": request.GET.get("q", ""),
        "group": _groups_label(request),
        "tool": _("Tool %(name)s") % {"name": request.GET.get("tool")},
        "kept": _("With bodies"),
        "facet": ", ".join(map(labels.facet, request.GET.getlist("facet"))),
    }
    chips = [
        (label, changed_url(request, cursor=None, **{name: None}))
        for name, label in texts.items()
        if request.GET.get(name)
    ]
    if also:
        chips.append(
            (", ".join(str(METRICS[name].title) for name in also), changed_url(request, cursor=None, show=show))
        )
    return chips


def _groups_label(request: ProjectRequest) -> str:
    if len(ids := chosen_group_ids(request) or ()) > 1:
        return _("%(n)s groups") % {"n": len(ids)}
    group = chosen_group(request)
    return findings.group_name(group) if group else _("An unknown group")


@member_page
def export_csv(request: ProjectRequest) -> HttpResponseBase:
    selection = selection_of(request, Filters.of(request))
    return csv_download("attempts", exports.COLUMNS, exports.rows(selection))


@member_page
def export_records(request: ProjectRequest) -> HttpResponseBase:
    selection = selection_of(request, Filters.of(request))
    return download("attempts.jsonl", exports.lines(selection), "application/x-ndjson")
