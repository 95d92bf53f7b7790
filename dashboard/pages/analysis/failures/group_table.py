"""Groups of findings as the rows of a table."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime

from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from dashboard.diagnosis import failures
from dashboard.metrics import no_reply
from dashboard.metrics.figures import add_up
from dashboard.pages.ui.cells import count_cell, money_cell
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.tables import FIRST_ROWS, Cell, Column, Label, Parts, Table, label_column
from dashboard.samples import counts, groups
from dashboard.samples.counts import Total
from dashboard.samples.groups import GroupCount, ValueShare
from dashboard.text import findings, formatting
from ingest.models import Group

_BADGES = {"returned": (_("Returned"), "bad"), "resolved": (_("Resolved"), "good"), "muted": (_("Muted"), "")}
COUNT = Column("count", _("Attempts"))
REPAIRABLE = Column(
    "repairable", _("Repairable"), _("The share that repair in the SDK can make valid, with no retry."), wide=True
)
MONEY = Column("failed_cost_usd", _("Money lost"), _("An attempt in several groups counts in each."))
_COLUMNS = (
    label_column("group", _("Group")),
    label_column("trend", _("Trend"), wide=True),
    COUNT,
    label_column("versions", _("Model versions"), wide=True),
    REPAIRABLE,
    MONEY,
    Column("first_seen", _("First seen"), wide=True),
    Column("last_seen", _("Last seen"), wide=True),
)


def badge_of(group: Group, is_handled: bool) -> tuple[Label, str] | None:
    """A group has not returned in any way that matters while the app handles it."""
    if is_handled and group.state in ("open", "returned"):
        return _("Your app handles this"), "good"
    return _BADGES.get(group.state)


def _seen(filters: Filters, found: Sequence[Group]) -> tuple[Cell, Cell]:
    """When any of them was first and last seen."""
    times = [at for group in found for at in (group.first_seen, group.last_seen) if at]
    return seen_cell(filters, min(times, default=None)), seen_cell(filters, max(times, default=None))


def _seen_text(filters: Filters, found: Sequence[Group]) -> str:
    first, last = _seen(filters, found)
    return _("first seen %(first)s, last %(last)s") % {"first": first.text, "last": last.text}


def group_cell(filters: Filters, group: Group, *, is_handled: bool = False) -> Cell:
    name = findings.group_name(group)
    is_new = failures.is_new(group, filters.scope, filters.series, filters.now)
    badge = badge_of(group, is_handled) or ((_("New"), "accent") if is_new else None)
    return Cell(name, name, href=filters.url("group", group.pk), badge=badge, phone_detail=_seen_text(filters, [group]))


def _samples_url(filters: Filters, items: Sequence[GroupCount], **params: str) -> str:
    ids = [item.group.pk for item in items]
    return filters.url("samples", group=ids, **params) if len(ids) <= groups.MOST_IN_A_LINK else ""


def _bounded(cell: Cell, total: Total) -> Cell:
    return cell if total.is_exact else replace(cell, text=_("at least %s") % cell.text, detail="")


def size_cell(filters: Filters, items: Sequence[GroupCount], total: Total) -> Cell:
    cell = count_cell(total.attempts, _samples_url(filters, items))
    if total.unhandled < total.attempts and not items[0].is_warning:
        cell.detail = _("%(n)s handled") % {"n": formatting.count(total.attempts - total.unhandled)}
    return _bounded(cell, total)


def repairable_cell(item: GroupCount) -> Cell:
    return Cell(
        item.repairable_share, formatting.percent(item.repairable_share), style="" if item.repairable else "muted"
    )


def seen_cell(filters: Filters, at: datetime | None) -> Cell:
    return Cell(at, formatting.moment(at, filters.now, filters.scope.project.zone))


def _values(values: Sequence[ValueShare]) -> str:
    return ", ".join(f"{one.value[:40]} {one.share:.0%}" for one in values[:3])


def values_received(filters: Filters, found: Sequence[Group], shown: Container[int]) -> str:
    """HTML that htmx puts under the names of those that are shown: what came instead of what was expected."""
    texts = ((id, _values(values)) for id, values in groups.values_of_each(filters.scope, found).items() if id in shown)
    parts = ((id, formatting.visible(text)) for id, text in texts if text)
    return format_html_join("", '<small id="values-{}" hx-swap-oob="true">{}</small>', parts)


def _versions_cell(items: Sequence[GroupCount]) -> Cell:
    attempts: Counter[str] = Counter()
    for item in items:
        for (model, version), count in item.by_version.items():
            attempts[no_reply.version_or_model(model, version)] += count
    names = sorted(attempts, key=lambda name: (-attempts[name], name))
    return Cell(", ".join(names), "".join(names[:1]), _("and %(n)s more") % {"n": len(names) - 1} if names[1:] else "")


def _row(filters: Filters, name: Cell, items: Sequence[GroupCount], total: Total) -> list[Cell]:
    ids, summed = [item.group.pk for item in items], counts.summed(items)
    lost = money_cell(total.cost_usd, total.unpriced, _samples_url(filters, items, show="failed_cost_usd"))
    repairable = replace(items[0], count=summed.attempts, repairable=add_up(item.repairable for item in items))
    # Where an attempt is in two of the groups, only all or none is sure.
    is_sure = total.attempts == summed.attempts or repairable.repairable_share in (0, 1)
    return [
        name,
        Cell(None, "", ids=ids),
        size_cell(filters, items, total),
        _versions_cell(items),
        repairable_cell(repairable if is_sure else replace(repairable, repairable=None)),
        _bounded(lost, total),
        *_seen(filters, [item.group for item in items]),
    ]


def _cause_cell(filters: Filters, found: Sequence[Group], parts: list[list[Cell]], is_open: bool) -> Cell:
    """It has a badge that all its groups have, or the one of a group that has returned."""
    name, badges = findings.cause_name(found), {row[0].badge for row in parts}
    badge = _BADGES["returned"] if _BADGES["returned"] in badges else badges.pop() if len(badges) == 1 else None
    opens = Parts(_("%s groups") % formatting.count(len(parts)), parts, is_open)
    return Cell(name, name, badge=badge, phone_detail=_seen_text(filters, found), parts=opens)


def groups_table(
    filters: Filters, items: Sequence[GroupCount], all_groups: Sequence[GroupCount] = (), *, is_open: bool = False
) -> Table:
    """One cause in several tools is one row, which opens into its groups. What reached the app most comes first.

    The items are those of `groups.with_versions`.
    """
    items = sorted(items, key=lambda item: -item.unhandled)
    with_values = [item.group.pk for item in items[:FIRST_ROWS] if item.group.path]
    flat, causes = {}, defaultdict(list)
    for item in items:
        group = item.group
        name = group_cell(filters, group, is_handled=item.is_handled)
        name.detail_id = f"values-{group.pk}" if group.pk in with_values else ""
        flat[group.pk] = _row(filters, name, [item], counts.summed([item]))
        causes[group.kind, group.cause, group.path].append(item)
    rows, totals = [], counts.totals(filters.scope, causes, all_groups)
    for key, alike in sorted(causes.items(), key=lambda cause: -totals[cause[0]].unhandled):
        parts = [flat[item.group.pk] for item in alike]
        if parts[1:]:
            name = _cause_cell(filters, [item.group for item in alike], parts, is_open)
            parts = [_row(filters, name, alike, totals[key])]
        rows += parts
    return Table("groups", _COLUMNS, rows, list(flat.values()), filters.url("group_trends", group=with_values))
