"""What is breaking: the groups of findings, and each one's page."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.accounts.access import ProjectRequest, admin_page, member_page
from dashboard.diagnosis import failures
from dashboard.metrics import groups, query, wording
from dashboard.metrics.groups import GroupCount
from dashboard.metrics.tables import GROUPS
from dashboard.pages import charts
from dashboard.pages.lens import Lens, changed_url
from dashboard.pages.tables import (
    FIRST_ROWS,
    Cell,
    Column,
    Table,
    count_cell,
    label_column,
    money_cell,
    name_cell,
    rate_cell,
    respond,
)
from ingest.judge.catalogue import CATALOGUE
from ingest.kinds import Kind
from ingest.models import Group

_BADGES = {"returned": ("Returned", "bad"), "resolved": ("Resolved", "good"), "muted": ("Muted", "")}
_COUNT = Column("count", "Attempts")
_REPAIRABLE = Column(
    "repairable", "Repairable", "The share that json-repair and lossless coercion make valid.", wide=True
)
_MONEY = Column("failed_cost_usd", "Money lost", "An attempt in several groups counts in each.")


def _shelf(item: GroupCount) -> str:
    return "closed" if item.group.state in ("resolved", "muted") else "warnings" if item.is_warning else "open"


def group_cell(lens: Lens, group: Group, detail: str = "") -> Cell:
    name = failures.name(group)
    is_new = failures.is_new(group, lens.scope, lens.series, lens.now)
    seen = f"first seen {_seen_cell(lens, group.first_seen).text}, last {_seen_cell(lens, group.last_seen).text}"
    badge = _BADGES.get(group.state) or (("New", "accent") if is_new else None)
    return Cell(name, name, detail, lens.url("group", group.pk), badge=badge, phone_detail=seen)


def _repairable_cell(item: GroupCount) -> Cell:
    return Cell(item.repairable_share, wording.percent(item.repairable_share), style="" if item.repairable else "muted")


def _seen_cell(lens: Lens, at: datetime | None) -> Cell:
    return Cell(at, wording.moment(at, lens.now, lens.scope.project.zone))


def _values(values: Sequence[tuple[str, float]]) -> str:
    return ", ".join(f"{value[:40]} {share:.0%}" for value, share in values[:3])


def groups_table(lens: Lens, items: Sequence[GroupCount]) -> Table:
    """The largest groups, which show first, also get a trend, their versions and their commonest values."""
    ids = {"group_id": [item.group.pk for item in items[:FIRST_ROWS]]}
    trends: dict[int, dict[datetime, int]] = defaultdict(dict)
    for row in query.sums(GROUPS, lens.scope, ["attempts"], ["group_id"], charts.spark_step(lens), ids):
        trends[row["group_id"]][row["bucket"]] = row["attempts"]
    versions = defaultdict(list)
    for row in sorted(
        query.sums(GROUPS, lens.scope, ["attempts"], ["group_id", "version"], only=ids),
        key=lambda row: -row["attempts"],
    ):
        versions[row["group_id"]].append(row["version"])
    values = groups.values_of_each(lens.scope, [item.group for item in items[:FIRST_ROWS] if item.group.path])
    rows = []
    for item in items:
        group, affected = item.group, versions[item.group.pk]
        rows.append(
            [
                group_cell(lens, group, _values(values.get(group.pk, []))),
                Cell(None, "", picture=charts.sparkline(lens, trends[group.pk]) if group.pk in trends else ""),
                count_cell(item.count, lens.url("samples", group=group.pk)),
                Cell(
                    ", ".join(affected), "".join(affected[:1]), f"and {len(affected) - 1} more" if affected[1:] else ""
                ),
                _repairable_cell(item),
                money_cell(item.cost_usd, item.unpriced, lens.url("samples", group=group.pk)),
                _seen_cell(lens, group.first_seen),
                _seen_cell(lens, group.last_seen),
            ]
        )
    columns = [
        *(label_column("group"), label_column("trend", wide=True), _COUNT, label_column("versions", wide=True)),
        *(
            _REPAIRABLE,
            _MONEY,
            Column("first_seen", "First seen", wide=True),
            Column("last_seen", "Last seen", wide=True),
        ),
    ]
    return Table("groups", columns, rows)


@member_page
def failure_list(request: ProjectRequest) -> HttpResponseBase:
    lens = Lens.of(request)
    shelves: dict[str, list[GroupCount]] = {"open": [], "warnings": [], "closed": []}
    for item in groups.largest(lens.scope):
        shelves[_shelf(item)].append(item)
    shown = request.GET["shelf"] if request.GET.get("shelf") in shelves else "open"
    titles = {"open": "Failures", "warnings": "Warnings", "closed": "Resolved or muted"}
    context = {
        "section": "failures",
        "lens": lens,
        "shelves": [
            (titles[name], len(items), changed_url(request, shelf=name), name == shown)
            for name, items in shelves.items()
        ],
        "title": titles[shown],
        "table": shelves[shown] and groups_table(lens, shelves[shown]),
        "has_traffic": any(shelves.values()) or query.total(lens.scope, [])["attempts"],
    }
    return respond(request, "pages/failures.html", context)


@member_page
def group_page(request: ProjectRequest, group: int) -> HttpResponseBase:
    lens, found = Lens.of(request), get_object_or_404(Group, project=request.project, pk=group)
    context = {
        "section": "failures",
        "lens": lens,
        "group": found,
        "title": failures.title(found),
        "place": failures.place(found),
        "badge": _BADGES.get(found.state),
        "meaning": CATALOGUE[Kind(found.kind)].meaning,
    }
    if detail := failures.detail(lens.scope, found):
        item, samples_url, by = detail.counted, lens.url("samples", group=group), ("model", "version")
        affected = [row for row in detail.versions if row["count"]]
        rows = [
            [
                name_cell(lens, row, by),
                rate_cell(
                    row["count"],
                    row["attempts"],
                    lens.url("samples", group=group, model=row["model"], version=row["version"]),
                ),
            ]
            for row in affected
        ]
        lines = charts.lines(lens, failures.trend(lens.scope, found, affected[: charts.MOST_LINES], lens.step), by)
        context |= {
            "detail": detail,
            "tiles": [
                (_COUNT.title, count_cell(item.count, samples_url)),
                (_MONEY.title, money_cell(item.cost_usd, item.unpriced, samples_url)),
                (_REPAIRABLE.title, _repairable_cell(item)),
                ("First seen", _seen_cell(lens, found.first_seen)),
                ("Last seen", _seen_cell(lens, found.last_seen)),
            ],
            "examples": list({sample.attempt.id: (sample, finding) for sample, finding in detail.examples}.values())[
                :5
            ],
            "table": Table("versions", [label_column("version"), Column("rate", "Share of its attempts")], rows),
            "lines": lines,
            "figure": charts.Timeline(lens, lines).figure("attempts", group=group),
        }
    return respond(request, "pages/group.html", context)


@admin_page
@require_POST
def change_group(request: ProjectRequest, group: int) -> HttpResponse:
    found, state = get_object_or_404(Group, project=request.project, pk=group), request.POST.get("state")
    found.muted, found.resolved_at = state == "muted", timezone.now() if state == "resolved" else None
    found.save(update_fields=["muted", "resolved_at"])
    return redirect(Lens.of(request).url("group", group))
