"""A scope: one project's attempts in a period, narrowed by dimensions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Self

from dashboard.rollups import buckets
from ingest.models import Project
from ingest.series import DIMENSIONS, storable
from ingest.storage import sql

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2101, 1, 1, tzinfo=UTC)
_PLUS_READ_AS_SPACE = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")


def read_time(text: str, zone: tzinfo) -> datetime:
    """An end of a period, from a URL. `zone` is taken if it has no offset. Raises ValueError."""
    moment = datetime.fromisoformat(_PLUS_READ_AS_SPACE.sub(r"\1+", text.strip()))
    return min(max(moment if moment.tzinfo else moment.replace(tzinfo=zone), _EARLIEST), _LATEST).astimezone(UTC)


@dataclass(frozen=True)
class Scope:
    project: Project
    start: datetime
    # Not included.
    end: datetime
    # An attempt matches if it has one of the listed values for every listed dimension.
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def latest(cls, project: Project, length: timedelta, now: datetime, filters: Mapping[str, Sequence[str]]) -> Self:
        """All of that time up to now, widened to whole minutes. Past a day it is whole hours, as minutes expire."""
        step = buckets.MINUTE if length <= buckets.DAY else buckets.HOUR
        last = buckets.floor(now, step, project.zone)
        return cls(project, last - length, last + step, filters)

    def narrowed(self, **labels: str) -> Self:
        return self.among(**{name: [value] for name, value in labels.items()})

    def among(self, **values: Sequence[str]) -> Self:
        return replace(self, filters={**self.filters, **values})

    def during(self, start: datetime, end: datetime) -> Self:
        return replace(self, start=start, end=end)

    def previous(self) -> Self:
        return self.during(self.start - (self.end - self.start), self.start)

    def admits(self, series: object, ignoring: Sequence[str] = ()) -> bool:
        return all(getattr(series, name) in values for name, values in self.filters.items() if name not in ignoring)

    @property
    def _series_test(self) -> str:
        """SQL that tests a row of the `series` table, given `params`."""
        tests = [f"series.{name} = ANY(%({name})s)" for name in DIMENSIONS if name in self.filters]
        return " AND ".join(["series.project_id = %(project)s", *tests])

    def series_ids(self) -> list[int] | None:
        """None for all. Given the ids, Postgres finds their rows by the index, which it does not do for a join."""
        if not self.filters:
            return None
        return [id for (id,) in sql.rows(f"SELECT id FROM series WHERE {self._series_test}", self.params)]

    @property
    def attempt_test(self) -> str:
        """SQL that tests the dimensions of a row with a `series_id`, given `params`."""
        return f"series_id IN (SELECT id FROM series WHERE {self._series_test})" if self.filters else "true"

    @property
    def params(self) -> dict[str, Any]:
        labels = {name: [storable(value) for value in values] for name, values in self.filters.items()}
        fixed = {"project": self.project.pk, "zone": self.project.time_zone, "start": self.start, "end": self.end}
        return labels | fixed
