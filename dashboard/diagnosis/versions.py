"""When versions and releases first appeared, and what each one followed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from dashboard.metrics.no_reply import is_version
from dashboard.metrics.scope import Scope
from dashboard.rollups import buckets
from ingest.models import Project
from ingest.series import OTHER
from ingest.storage import sql

LOOK_BACK = timedelta(days=7)


class SeenSeries(NamedTuple):
    provider: str
    model: str
    version: str
    environment: str
    release: str
    region: str
    first_seen: datetime
    last_seen: datetime
    created_at: datetime


@dataclass(frozen=True)
class Succession:
    """A version or release, and the one that came before it."""

    dimension: str
    old: str
    new: str
    since: datetime

    def period(self, scope: Scope) -> Scope:
        """The scope, reaching back far enough to hold the predecessor's traffic."""
        return reaching_back(scope, self.since)


def reaching_back(scope: Scope, moment: datetime) -> Scope:
    """The scope, with the week before this moment."""
    return scope.during(
        min(scope.start, buckets.floor(moment - LOOK_BACK, buckets.HOUR, scope.project.zone)), scope.end
    )


def seen_series(project: Project) -> list[SeenSeries]:
    """The series that have had traffic, oldest first."""
    rows = sql.rows(
        f"""SELECT {", ".join(SeenSeries._fields)} FROM series
            WHERE project_id = %(project)s AND first_seen IS NOT NULL ORDER BY first_seen, version""",
        {"project": project.pk},
    )
    return list(map(SeenSeries._make, rows))


def values_of(dimension: str, series: Iterable[SeenSeries], scope: Scope) -> dict[str, datetime]:
    """The values that it has had under the scope's other filters, oldest first, each with when it was last seen."""
    found: dict[str, datetime] = {}
    for one in series:
        if scope.admits(one, ignoring=[dimension]) and is_version(value := getattr(one, dimension)):
            found[value] = max(found.get(value, one.last_seen), one.last_seen)
    return found


def successions(series: Iterable[SeenSeries], scope: Scope) -> list[Succession]:
    """Newest first. A version succeeds the previous one of the same model and provider."""
    lines: dict[tuple[str, ...], dict[str, datetime]] = defaultdict(dict)
    for one in series:
        if one.first_seen < scope.end and scope.admits(one, ignoring=("version", "release")):
            if is_version(one.version) and one.version != OTHER:
                lines["version", one.provider, one.model].setdefault(one.version, one.first_seen)
            if one.release not in ("", OTHER):
                lines["release",].setdefault(one.release, one.first_seen)
    found = [
        Succession(dimension, old, new, firsts[new])
        for (dimension, *_), firsts in lines.items()
        for old, new in pairwise(firsts)
    ]
    wanted = [one for one in found if one.new in scope.filters.get(one.dimension, [one.new])]
    earliest = {(one.dimension, one.new): one for one in sorted(wanted, key=lambda one: one.since, reverse=True)}
    return sorted(earliest.values(), key=lambda one: one.since, reverse=True)
