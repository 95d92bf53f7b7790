"""Findings grouped by kind, tool and field or cause, like issues in an error tracker."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard.metrics import by_key, query
from dashboard.metrics.figures import Figures, ratio
from dashboard.metrics.scope import Scope
from dashboard.rollups.tables import GROUPS
from dashboard.samples import detail, search
from dashboard.samples.sample import Sample
from ingest.assess import GroupKey
from ingest.core.kinds import WARNINGS
from ingest.core.verdict import Finding
from ingest.models import Group
from ingest.series import storable
from ingest.storage import sql

_COLUMNS = ("attempts", "handled", "repairable", "failed_cost_usd", "unpriced_failures")
_SAMPLES_FOR_VALUES = 200
_MOST_VALUES = 5
# More ids would make an address too long for proxies.
MOST_IN_A_LINK = 100
# In live traffic, the newest few have yet to get the step that shows them handled.
_NEARLY_ALL = 0.98


@dataclass(frozen=True)
class GroupCount:
    group: Group
    count: int
    repairable: float | None = 0
    cost_usd: float | None = 0
    unpriced: float | None = 0
    handled: float | None = 0
    # The count by model and version. Only `with_versions` fills it in.
    by_version: Mapping[tuple[str, str], int] = field(default_factory=dict)

    @property
    def unhandled(self) -> int:
        """A failure counts here unless it is known to have been handled."""
        return self.count - int(self.handled or 0)

    @property
    def is_handled(self) -> bool:
        return not self.is_warning and self.count - self.unhandled >= _NEARLY_ALL * self.count > 0

    @property
    def is_warning(self) -> bool:
        return self.group.kind in WARNINGS

    @property
    def repairable_share(self) -> float | None:
        return ratio(self.repairable, self.count)


class Example(NamedTuple):
    sample: Sample
    finding: Finding


@dataclass(frozen=True)
class ValueShare:
    """What came instead of what was expected."""

    value: str
    share: float


def largest(scope: Scope, ids: Sequence[int] | None = None, most: int | None = None) -> list[GroupCount]:
    """The groups seen in the scope, largest first."""
    rows = query.sums(GROUPS, scope, _COLUMNS, ["group_id"], only={"group_id": ids})
    return _counted(sorted(rows, key=lambda row: -row.attempts)[:most], {})


def with_versions(scope: Scope, ids: Sequence[int] | None = None) -> list[GroupCount]:
    """As `largest`, with each group's `by_version` from the same read."""
    found = by_key.with_versions(GROUPS, _COLUMNS, scope, ids)
    return _counted([row for row, _ in found], {row.ids["group_id"]: versions for row, versions in found})


def _by_id(ids: list[int]) -> dict[int, Group]:
    """As `in_bulk`, which takes three times as long over hundreds of groups."""
    names = [one.attname for one in Group._meta.concrete_fields]
    rows = sql.rows(f"SELECT {', '.join(names)} FROM finding_group WHERE id = ANY(%(ids)s::int8[])", {"ids": ids})
    return {group.pk: group for group in (Group.from_db("default", names, row) for row in rows)}


def _counted(rows: Sequence[Figures], versions: Mapping[int, Mapping[tuple[str, str], int]]) -> list[GroupCount]:
    groups = _by_id([row.ids["group_id"] for row in rows])
    # After a failover, a group's row may be missing for a while.
    counts = [
        GroupCount(
            group,
            row.attempts,
            row["repairable"],
            row["failed_cost_usd"],
            row["unpriced_failures"],
            row["handled"],
            versions.get(group.pk, {}),
        )
        for row in rows
        if row.attempts > 0 and (group := groups.get(row.ids["group_id"]))
    ]
    return sorted(
        counts, key=lambda item: (-item.count, item.group.kind, item.group.tool, item.group.path, item.group.pk)
    )


def matching(scope: Scope, **fields: str) -> list[int]:
    """The ids of the project's groups with these values of `kind`, `tool`, `path` or `cause`."""
    wanted = {name: storable(value) for name, value in fields.items()}
    return list(Group.objects.filter(project=scope.project, **wanted).values_list("id", flat=True))


def _key(fault: Finding | Group) -> tuple[str, ...]:
    return tuple(storable(getattr(fault, name) or "") for name in GroupKey._fields)


def belongs(finding: Finding, group: Group) -> bool:
    return _key(finding) == _key(group)


def _newest(scope: Scope, groups: Sequence[Group], limit: int) -> dict[int, list[Example]]:
    """Each group's findings, from one read of the newest attempts in any of them."""
    found = search.find(search.Selection(scope, group_ids=[group.pk for group in groups]), limit) if groups else []
    examples = defaultdict(list)
    for sample in detail.describe(scope.project, found) if found else ():
        for finding in sample.findings:
            examples[_key(finding)].append(Example(sample, finding))
    return {group.pk: examples[_key(group)] for group in groups}


def newest_examples(scope: Scope, group: Group) -> list[Example]:
    return _newest(scope, [group], _SAMPLES_FOR_VALUES)[group.pk]


def values_of_each(scope: Scope, groups: Sequence[Group]) -> dict[int, list[ValueShare]]:
    return {id: commonest_values(found) for id, found in _newest(scope, groups, 3 * _SAMPLES_FOR_VALUES).items()}


def commonest_values(examples: Sequence[Example]) -> list[ValueShare]:
    values = Counter(finding.got for _, finding in examples if finding.got)
    return [ValueShare(value, count / values.total()) for value, count in values.most_common(_MOST_VALUES)]
