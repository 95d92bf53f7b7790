"""One failure group in depth, and which groups grew between two scopes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboard.diagnosis.versions import SeenSeries
from dashboard.metrics import no_reply, query, statistics
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.metrics.statistics import Z_SURE
from dashboard.rollups.buckets import DAY, HOUR
from dashboard.rollups.tables import GROUPS
from dashboard.samples import groups
from dashboard.samples.groups import Example, GroupCount, ValueShare
from ingest.models import Group

_BY_VERSION = ("model", "version")


@dataclass(frozen=True)
class VersionRate:
    """How many of a version's attempts are in one group."""

    model: str
    version: str
    attempts: int
    count: int
    rate: float


@dataclass(frozen=True)
class GroupDetail:
    counted: GroupCount
    # Most affected first.
    versions: list[VersionRate]
    values: list[ValueShare]
    # Newest first. An attempt has one for each of its findings in the group.
    examples: list[Example]

    @property
    def each_attempt(self) -> list[Example]:
        """The first example of each attempt."""
        firsts: dict[str, Example] = {}
        for one in self.examples:
            firsts.setdefault(one.sample.attempt.id, one)
        return list(firsts.values())


@dataclass(frozen=True)
class Growth:
    group: Group
    baseline: int
    candidate: int


def is_new(group: Group, scope: Scope, series: Sequence[SeenSeries], now: datetime) -> bool:
    """First seen in the scope's last week, and not merely because the project's traffic began then."""
    since = max(scope.start, min(scope.end, now) - 7 * DAY, *(one.first_seen + HOUR for one in series[:1]))
    return group.first_seen is not None and group.first_seen > since


def detail(scope: Scope, group: Group) -> GroupDetail | None:
    """None if the group was not seen in the scope."""
    counted = next(iter(groups.with_versions(scope, [group.pk])), None)
    if not counted:
        return None
    rows = query.figures(scope, [], _BY_VERSION)
    hits = {row.key: counted.by_version.get((row.labels["model"], row.labels["version"]), 0) for row in rows}
    versions = [
        VersionRate(row.labels["model"], row.labels["version"], size, count, count / size)
        for row, size in no_reply.with_denominators(rows)
        if size > 0 and ((count := hits[row.key]) or no_reply.is_version(row.labels["version"]))
    ]
    versions.sort(key=lambda one: (-one.count, -one.attempts))
    examples = groups.newest_examples(scope, group)
    return GroupDetail(counted, versions, groups.commonest_values(examples), examples)


def trend(scope: Scope, group: Group, versions: Sequence[VersionRate], step: timedelta) -> list[Figures]:
    """The group's `attempts` for these versions in each bucket that had traffic."""
    scope = scope.among(model=[one.model for one in versions], version=[one.version for one in versions])
    drawn = {(one.model, one.version) for one in versions}
    hits = query.sums(GROUPS, scope, ["attempts"], _BY_VERSION, step, {"group_id": [group.pk]})
    found = {row.key: row.attempts for row in hits}
    return [
        row.with_numbers({"attempts": found.get(row.key, 0)})
        for row in query.figures(scope, [], _BY_VERSION, step)
        if (row.labels["model"], row.labels["version"]) in drawn
    ]


def growing(baseline: Scope, candidate: Scope, sizes: tuple[int, int]) -> list[Growth]:
    """The unhandled failures that are new in the candidate, or clearly more common. `sizes` are the attempts."""
    before = {item.group.pk: item.unhandled for item in groups.largest(baseline)}
    found = []
    for item in groups.largest(candidate) if all(sizes) else ():
        old = before.get(item.group.pk, 0)
        grew = statistics.shift(old, sizes[0], item.unhandled, sizes[1], z=Z_SURE * 0.75 if old else 2) > 0
        if grew and not (item.is_warning or item.is_handled):
            found.append(Growth(item.group, old, item.unhandled))
    return found
