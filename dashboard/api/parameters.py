"""The query parameters that reads share."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from django.utils import timezone
from ninja import Field, Schema
from ninja.errors import HttpError
from pydantic import BeforeValidator

from dashboard.metrics.scope import Scope, read_time
from dashboard.rollups import buckets
from dashboard.rollups.measures import MEASURES
from dashboard.samples import choices
from dashboard.samples.search import LOOKUPS, Selection
from ingest.api.auth import KeyedRequest
from ingest.core.kinds import Kind
from ingest.models import Group, Project
from ingest.providers import provider_named
from ingest.series import DIMENSIONS

Time = Annotated[datetime, BeforeValidator(lambda text: read_time(text, UTC))]
BAD_CURSOR = "`cursor` is not one that this call gave."
_OUTCOMES = {"ok": "healthy", "failed": "failures", "unchecked": "unchecked"}


def find_group(request: KeyedRequest, id: int) -> Group:
    if found := Group.objects.filter(project=request.auth.project, pk=id).first():
        return found
    raise HttpError(404, "This project has no group with that id.")


class Period(Schema):
    """A period, `from` included and `to` not. A dimension given several times matches any of its values."""

    start: Time | None = Field(None, alias="from", description="Default: 24 hours before `to`")
    end: Time | None = Field(None, alias="to", description="Default: now")
    provider: list[str] = []
    model: list[str] = []
    version: list[str] = []
    environment: list[str] = []
    release: list[str] = []
    region: list[str] = []

    def scope(self, project: Project) -> Scope:
        self.provider = [provider_named(name) for name in self.provider]
        labels = {name: values for name in DIMENSIONS if (values := getattr(self, name))}
        latest = Scope.latest(project, buckets.DAY, timezone.now(), labels)
        start, end = self.start or (self.end - buckets.DAY if self.end else latest.start), self.end or latest.end
        if start > end:
            raise HttpError(400, "`from` is after `to`.")
        return latest.during(start, end)


class Paging(Schema):
    cursor: str | None = Field(None, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=1000)

    def page(self, items: Sequence[Any]) -> dict[str, Any]:
        """One page of a list that is held whole."""
        if self.cursor and not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 10):
            raise HttpError(400, BAD_CURSOR)
        end = int(self.cursor or 0) + self.limit
        return {"items": items[end - self.limit : end], "next": str(end) if end < len(items) else None}


class AttemptFilters(Period):
    outcome: Literal["ok", "failed", "unchecked"] | None = None
    counted_in: list[str] = Field([], description="A count from /metrics, such as `lost_chains`")
    kind: Kind | None = None
    tool: str | None = None
    path: str | None = None
    group: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([], description="An `id` from /groups. Any of several")
    chain_id: str | None = None
    session_id: str | None = None
    trace_id: str | None = None
    tag: str | None = Field(None, description="name:value")

    def selection(self, project: Project) -> Selection:
        if unknown := [name for name in self.counted_in if name not in MEASURES]:
            raise HttpError(400, f"`counted_in` names no count: {unknown[0][:50]!a}.")
        lookups = {name: value for name in LOOKUPS if (value := getattr(self, name, None))}
        if len(lookups) > 1:
            raise HttpError(400, "Give only one of `chain_id`, `session_id`, `trace_id` and `tag`.")
        measures = [*self.counted_in, _OUTCOMES[self.outcome]] if self.outcome else self.counted_in
        selection = choices.select(
            self.scope(project), measures, kind=self.kind, tool=self.tool, path=self.path, group_ids=self.group or None
        )
        return replace(selection, lookups=lookups)
