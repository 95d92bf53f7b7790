"""One group's page: what it is, how to fix it, and whether the fix worked."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBadRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from dashboard.accounts.access import ProjectRequest, admin_page, member_page
from dashboard.diagnosis import failures, fixes, resolution
from dashboard.diagnosis.failures import GroupDetail
from dashboard.pages.analysis.failures.group_table import (
    COUNT,
    MONEY,
    REPAIRABLE,
    badge_of,
    repairable_cell,
    seen_cell,
    size_cell,
)
from dashboard.pages.ui import charts
from dashboard.pages.ui.cells import money_cell, name_cell, rate_cell
from dashboard.pages.ui.downloads import download
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.tables import Cell, Column, Table, label_column, respond
from dashboard.samples import exports
from dashboard.samples.counts import summed
from dashboard.text import findings, ticket
from dashboard.text.advice import describe
from dashboard.text.fixes import PATCHED_TOOL, REGRESSION_SET, snippet, trial_command
from ingest.core.kinds import WARNINGS
from ingest.core.limits import LABEL_LENGTH
from ingest.models import Group
from ingest.series import OTHER

_MOST_EXAMPLES = 5
_MOST_RELEASES = 20


@member_page
def group_page(request: ProjectRequest, group: int) -> HttpResponseBase:
    filters, found = Filters.of(request), get_object_or_404(Group, project=request.project, pk=group)
    releases = dict.fromkeys(one.release for one in filters.series if one.release not in ("", OTHER))
    detail = failures.detail(filters.scope, found)
    context = {
        "section": "failures",
        "filters": filters,
        "group": found,
        "title": findings.title(found.kind, found.cause),
        "place": findings.place(found),
        "badge": badge_of(found, bool(detail and detail.counted.is_handled)),
        "meaning": findings.meaning(found.kind),
        "releases": list(reversed(releases))[:_MOST_RELEASES],
        "longest_release": LABEL_LENGTH,
    }
    if compared := resolution.before_and_after(filters.scope, found, filters.now):
        sides = {"before": compared.before, "after": compared.after, "still_running": compared.still_running}
        cells = {name: _side_cell(filters, found, side) for name, side in sides.items() if side}
        context |= {"compared": compared, "sides": cells}
    if detail:
        context |= _figures(filters, detail) | _remedies(filters, detail)
    return respond(request, "analysis/failures/group.html", context)


def _side_cell(filters: Filters, group: Group, side: resolution.Side) -> Cell:
    scope, show = side.scope, None if group.kind in WARNINGS else "unhandled_failures"
    url = filters.url("samples", group=group.pk, show=show, start=scope.start, end=scope.end, **scope.filters)
    return rate_cell(side.count, side.attempts, url, trouble=False)


def _figures(filters: Filters, detail: GroupDetail) -> dict[str, Any]:
    item, group = detail.counted, detail.counted.group
    affected, rows = [one for one in detail.versions if one.count], []
    for one in affected:
        labels = {"model": one.model, "version": one.version}
        url = filters.url("samples", group=group.pk, **labels)
        rows.append([name_cell(filters, labels), rate_cell(one.count, one.attempts, url)])
    axis = charts.fitted(filters)
    lines = charts.lines(filters, failures.trend(axis.scope, group, affected[: charts.MOST_LINES], axis.step))
    return {
        "detail": detail,
        "tiles": [
            (COUNT.title, size_cell(filters, [item], summed([item]))),
            (
                MONEY.title,
                money_cell(
                    item.cost_usd, item.unpriced, filters.url("samples", group=group.pk, show="failed_cost_usd")
                ),
            ),
            (REPAIRABLE.title, repairable_cell(item)),
            (_("First seen"), seen_cell(filters, group.first_seen)),
            (_("Last seen"), seen_cell(filters, group.last_seen)),
        ],
        "examples": detail.each_attempt[:_MOST_EXAMPLES],
        "table": Table("versions", [label_column("version"), Column("rate", _("Share of its attempts"))], rows),
        "lines": lines,
        "figure": charts.Timeline(axis, lines).figure("attempts", group=group.pk),
    }


def _remedies(filters: Filters, detail: GroupDetail) -> dict[str, Any]:
    diagnosis = fixes.diagnose(filters.scope.project, detail)
    return {
        "advice": [describe(one) for one in diagnosis.advice],
        "fixes": [snippet(one) for one in diagnosis.fixes],
        "patched_tool_file": PATCHED_TOOL,
        "trial": diagnosis.can_replay and trial_command(diagnosis),
        "markdown": ticket.markdown(filters.scope, diagnosis),
    }


@member_page
def regression_set(request: ProjectRequest, group: int) -> HttpResponseBase:
    found = get_object_or_404(Group, project=request.project, pk=group)
    return download(REGRESSION_SET, exports.regression_set(Filters.of(request).scope, found), "application/x-ndjson")


@admin_page
@require_POST
def change_group(request: ProjectRequest, group: int) -> HttpResponse:
    found = get_object_or_404(Group, project=request.project, pk=group)
    match request.POST.get("state"):
        case "open" | "resolved" | "muted" as state:
            found.set_state(state, timezone.now(), request.POST.get("release", ""))
            messages.success(request, _("The group is now %s.") % state)
            return redirect(Filters.of(request).url("group", group))
    return HttpResponseBadRequest(_("The state is open, resolved or muted."))
