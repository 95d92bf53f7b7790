"""Findings grouped by kind, tool and field or cause, like issues in an error tracker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.metrics import evidence, query, samples
from dashboard.metrics.scope import Scope
from dashboard.metrics.tables import GROUPS
from ingest.kinds import WARNINGS
from ingest.models import Group
from ingest.naming import storable

_SAMPLES_FOR_VALUES = 200


@dataclass(frozen=True)
class GroupCount:
    group: Group
    count: int
    repairable: int
    cost_usd: float
    unpriced: int

    @property
    def is_warning(self) -> bool:
        return self.group.kind in WARNINGS

    @property
    def repairable_share(self) -> float:
        return self.repairable / self.count


def largest(scope: Scope, ids: Sequence[int] | None = None) -> list[GroupCount]:
    """The groups seen in the scope, largest first."""
    rows = query.sums(
        GROUPS, scope, list(GROUPS.columns), ["group_id"], only=None if ids is None else {"group_id": ids}
    )
    groups = Group.objects.in_bulk([row["group_id"] for row in rows])
    counts = [
        GroupCount(
            groups[row["group_id"]],
            row["attempts"],
            row["repairable"],
            row["failed_cost_usd"],
            row["unpriced_failures"],
        )
        for row in rows
        if row["attempts"] > 0
    ]
    return sorted(
        counts, key=lambda item: (-item.count, item.group.kind, item.group.tool, item.group.path, item.group.pk)
    )


def matching(scope: Scope, **fields: str) -> list[int]:
    """The ids of the project's groups with these values of `kind`, `tool`, `path` or `cause`."""
    wanted = {name: storable(value) for name, value in fields.items()}
    return list(Group.objects.filter(project=scope.project, **wanted).values_list("id", flat=True))


def belongs(finding: dict[str, object], group: Group) -> bool:
    return all((finding.get(name) or "") == getattr(group, name) for name in ("kind", "tool", "path", "cause"))


def recent_findings(scope: Scope, group: Group, limit: int = _SAMPLES_FOR_VALUES) -> list[tuple[evidence.Sample, dict]]:
    """The group's findings in its newest attempts."""
    found = samples.find(samples.Selection(scope, group_ids=[group.pk]), limit)
    described = evidence.describe(scope.project, found)
    return [(sample, finding) for sample in described for finding in sample.findings if belongs(finding, group)]


def commonest_values(findings: Sequence[dict], most: int = 5) -> list[tuple[str, float]]:
    """What came instead of what was expected, each with its share."""
    values = Counter(finding["got"] for finding in findings if finding.get("got"))
    return [(value, count / values.total()) for value, count in values.most_common(most)]
