"""The period and dimensions that a page's URL holds, and links that keep them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest
from dashboard.diagnosis.versions import SeenSeries, seen_series
from dashboard.metrics import query
from dashboard.metrics.definitions import Metric
from dashboard.metrics.scope import Scope, read_time
from dashboard.text.links import evidence, in_url, page_url, query_string
from ingest.series import DIMENSIONS
from ingest.sources import timestamps

RANGES = {
    "1h": (_("the last hour"), timedelta(hours=1)),
    "6h": (_("the last 6 hours"), timedelta(hours=6)),
    "24h": (_("the last 24 hours"), timedelta(hours=24)),
    "7d": (_("the last 7 days"), timedelta(days=7)),
    "30d": (_("the last 30 days"), timedelta(days=30)),
    "90d": (_("the last 90 days"), timedelta(days=90)),
}
DEFAULT_RANGE = "24h"
COLOURS = 8
_EVER = datetime.fromtimestamp(timestamps.EARLIEST, UTC), datetime.fromtimestamp(timestamps.LATEST, UTC)


def changed_url(request: HttpRequest, **changes: str | None) -> str:
    """This page's address with some parameters replaced, or removed by None."""
    return f"{request.path}?{query_string({**dict(request.GET.lists()), **changes})}"


@dataclass
class Filters:
    """What the controls at the top of a page are set to."""

    scope: Scope
    # One of RANGES, or None for a period with fixed ends.
    range: str | None
    now: datetime
    # The URL names no period.
    is_default: bool = False
    search: str = ""

    @classmethod
    def of(cls, request: ProjectRequest) -> "Filters":
        project, asked, now = request.project, request.GET, timezone.now()
        labels = {name: values for name in DIMENSIONS if (values := asked.getlist(name)) and values != ["*"]}
        chosen = asked.get("range", "") if asked.get("range") in RANGES else DEFAULT_RANGE
        length, search = RANGES[chosen][1], asked.get("q", "").strip()
        latest = Scope.latest(project, length, now, labels)
        if asked.get("from") or asked.get("to"):
            with suppress(ValueError):
                end = read_time(asked["to"], project.zone) if asked.get("to") else latest.end
                start = read_time(asked["from"], project.zone) if asked.get("from") else end - length
                if start < end:
                    return cls(latest.during(start, end), None, now, search=search)
            messages.error(
                request, _("That period could not be read, or ends before it starts. Here is the usual one.")
            )
        return cls(latest, chosen, now, asked.get("range") != chosen, search)

    def with_scope(self, scope: Scope) -> "Filters":
        other = replace(self, scope=scope, range=self.range if scope.start == self.scope.start else None)
        other.series = self.series
        return other

    @property
    def is_all_time(self) -> bool:
        """A search looks through all time, unless a period is chosen."""
        return self.is_default and bool(self.search)

    @property
    def searched(self) -> Scope:
        return self.scope.during(*_EVER) if self.is_all_time else self.scope

    @property
    def dimensions(self) -> Mapping[str, Sequence[str]]:
        """The chosen values of each dimension that is filtered."""
        return self.scope.filters

    @cached_property
    def params(self) -> dict[str, Any]:
        scope = self.scope
        if self.range:
            return {"range": None if self.is_default else self.range, **self.dimensions}
        return {"from": in_url(scope.start, scope.project), "to": in_url(scope.end, scope.project), **self.dimensions}

    def url(self, page: str, *args: Any, **changes: Any) -> str:
        """A link that keeps this period and these dimensions, except for the changes."""
        return page_url(self.scope.project, page, *args, **self.params | changes)

    def evidence_url(self, metric: Metric, **changes: Any) -> str:
        """A link to the samples or runs behind a figure."""
        page, params = evidence(metric)
        return self.url(page, **params | changes)

    @property
    def period(self) -> str:
        return str(RANGES[self.range][0] if self.range else _("this period"))

    @cached_property
    def step(self) -> timedelta:
        return query.chart_step(self.scope)

    @property
    def is_live(self) -> bool:
        return self.scope.end > self.now

    @cached_property
    def series(self) -> list[SeenSeries]:
        return seen_series(self.scope.project)

    @property
    def latest(self) -> datetime | None:
        """When the last attempt that passes the filters was made."""
        return max((one.last_seen for one in self.series if self.scope.admits(one)), default=None)

    @cached_property
    def options(self) -> dict[str, list[str]]:
        """The values that each dimension has had."""
        return {name: sorted({getattr(one, name) for one in self.series}) for name in DIMENSIONS}

    @cached_property
    def colours(self) -> dict[str, int]:
        """By the order in which models were first stored, so that a model keeps its colour on every page."""
        models = dict.fromkeys(one.model for one in sorted(self.series, key=lambda one: (one.created_at, one.model)))
        return {model: index % COLOURS for index, model in enumerate(models)}
