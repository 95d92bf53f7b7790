"""Channels, rules and incidents."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Model, QuerySet
from django.utils import timezone
from ninja import Field, Query, Schema, Status
from ninja.errors import HttpError
from pydantic import BaseModel, create_model

from dashboard.alerts import lifecycle, rules
from dashboard.alerts.channels import destinations
from dashboard.alerts.channels.receivers import RECEIVERS
from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.incidents import grouping, report, wording
from dashboard.alerts.incidents.report import IncidentReport
from dashboard.alerts.models import OPEN, Channel, Incident, Rule, Severity, State
from dashboard.alerts.notify import outbox
from dashboard.api.parameters import Paging
from ingest.api.auth import KeyAuth, KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.series import storable

router = KeyedRouter("manage", "Alerts")
Row = TypeVar("Row", bound=Model)
Whole = Annotated[int, Field(ge=0, le=10**9)]
WholeCause = Annotated[
    bool | None,
    Query(
        description="True acts on all with its `cause_id`, and false on it alone. "
        "By default, those of its cause about another model, version or tool are left alone"
    ),
]


class _ChannelBasics(BaseModel):
    model_config = {"extra": "allow"}

    name: str
    kind: str = Field("webhook", json_schema_extra={"enum": list(RECEIVERS)})
    critical_only: bool = False


def _settings() -> dict[str, Any]:
    """A field for each setting in the channels' forms."""
    kinds = defaultdict(list)
    for kind, receiver in RECEIVERS.items():
        for name in receiver.form.base_fields:
            kinds[name].append(kind)
    return {
        name: (str | int | None, Field(None, description=f"For {', '.join(users)}"))
        for name, users in kinds.items()
        if name not in _ChannelBasics.model_fields
    }


NewChannel = create_model("NewChannel", __base__=_ChannelBasics, **_settings())


class ShownChannel(Schema):
    id: int
    name: str
    kind: str
    host: str
    critical_only: bool
    failing_since: datetime | None
    last_error: str


class MadeChannel(ShownChannel):
    secret: str | None = Field(description="A webhook's signing secret. It is not shown again")


class Channels(Schema):
    items: list[ShownChannel]
    next: str | None


class NewRule(Schema):
    # A misspelt field would otherwise leave a rule that watches something else.
    model_config = {"extra": "forbid"}

    name: str
    kind: str = Field("threshold", json_schema_extra={"enum": list(CONDITIONS)})
    metric: str = ""
    above: float | None = Field(None, description="A rate is from 0 to 1")
    below: float | None = None
    clear_at: float | None = Field(None, description="Default: a fifth short of the level")
    baseline: Rule.Baseline = Rule.Baseline.BOTH
    per: list[str] | None = Field(None, description="Dimensions to judge apart. Default: as suits the metric")
    filters: dict[str, list[str] | str] = {}
    window_minutes: Whole = 15
    min_attempts: Whole = 20
    hold_minutes: Whole = 0
    remind_minutes: Whole | None = None
    severity: Severity = Severity.WARNING
    channels: list[int] | None = Field(None, max_length=destinations.MOST_CHANNELS, description="Default: all")
    enabled: bool = True


class ShownRule(NewRule):
    model_config = {"extra": "ignore"}

    id: int
    warnings: list[str] = Field(description="Why it may never fire, or reach no one")


class Rules(Schema):
    items: list[ShownRule]
    next: str | None


class Incidents(Schema):
    items: list[IncidentReport]
    next: str | None


class TimelineEntry(Schema):
    at: datetime
    code: str
    text: str


class IncidentDetail(IncidentReport):
    timeline: list[TimelineEntry]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = error.update_error_dict({})
        named = ((name, " ".join(ValidationError(errors).messages)) for name, errors in faults.items())
        detail = " ".join(text if name == NON_FIELD_ERRORS else f"`{name}`: {text}" for name, text in named)
        raise HttpError(400, detail) from None


def _one(rows: QuerySet[Row], id: int) -> Row:
    if found := rows.filter(pk=id).first():
        return found
    raise HttpError(404, f"This project has no {rows.model._meta.verbose_name} {id}.")


def _shown(found: list[Rule]) -> list[ShownRule]:
    copied = ShownRule.model_fields.keys() - {"channels", "warnings"}
    return [
        ShownRule(
            **{name: getattr(rule, name) for name in copied},
            channels=None if rule.every_channel else [channel.pk for channel in rule.channels.all()],
            warnings=warnings,
        )
        for rule, warnings in zip(found, rules.warnings(found), strict=True)
    ]


@router.get("/channels", response=Channels)
def list_channels(request: KeyedRequest, paging: Query[Paging]) -> Any:
    return paging.page(list(request.auth.project.channels.all()))


@router.post("/channels", response=MadeChannel)
def create_channel(request: KeyedRequest, asked: NewChannel) -> Any:  # type: ignore[valid-type]
    """The address and secrets are stored encrypted and never shown again."""
    given: dict[str, Any] = dict(asked)
    given["name"] = storable(given["name"], 1000)
    if given["kind"] not in RECEIVERS:
        raise HttpError(400, f"`kind` is one of {', '.join(RECEIVERS)}.")
    form = RECEIVERS[given["kind"]].form(given, Channel(project=request.auth.project, kind=given["kind"]))
    with _refusing():
        channel = destinations.save(form, timezone.now())
    return MadeChannel(**dict(ShownChannel.from_orm(channel)), secret=form.new_secret)


@router.post("/channels/{int:id}/test", response={202: None})
def test_channel(request: KeyedRequest, id: int) -> Any:
    """Queues a test message. A failure shows as the channel's `last_error`."""
    outbox.queue_test(_one(request.auth.project.channels.all(), id), timezone.now())
    return Status(202, None)


@router.delete("/channels/{int:id}", response={204: None})
def delete_channel(request: KeyedRequest, id: int) -> Any:
    with lifecycle.changing(request.auth.project):
        _one(request.auth.project.channels.all(), id).delete()
    return Status(204, None)


@router.get("/rules", response=Rules)
def list_rules(request: KeyedRequest, paging: Query[Paging]) -> Any:
    return paging.page(_shown(list(request.auth.project.rules.prefetch_related("channels"))))


def _save(rule: Rule, asked: NewRule) -> ShownRule:
    for name, value in asked.model_dump(exclude={"channels"}).items():
        setattr(rule, name, value)
    if asked.per is None:
        rule.per = CONDITIONS[asked.kind].usual_per(asked.metric) if asked.kind in CONDITIONS else []
    rule.filters = {name: [values] if isinstance(values, str) else values for name, values in asked.filters.items()}
    known = {channel.pk: channel for channel in rule.project.channels.all()}
    if unknown := set(asked.channels or ()) - known.keys():
        raise HttpError(400, f"`channels`: this project has no channel {min(unknown)}.")
    with _refusing():
        rules.save(rule, None if asked.channels is None else [known[id] for id in asked.channels], timezone.now())
    return _shown([rule])[0]


@router.post("/rules", response=ShownRule)
def create_rule(request: KeyedRequest, asked: NewRule) -> Any:
    return _save(Rule(project=request.auth.project), asked)


@router.put("/rules/{int:id}", response=ShownRule)
def replace_rule(request: KeyedRequest, id: int, asked: NewRule) -> Any:
    return _save(_one(request.auth.project.rules.all(), id), asked)


@router.delete("/rules/{int:id}", response={204: None})
def delete_rule(request: KeyedRequest, id: int) -> Any:
    """Its open incidents are resolved."""
    rules.delete(_one(request.auth.project.rules.all(), id), timezone.now())
    return Status(204, None)


def _incidents(request: KeyedRequest) -> QuerySet[Incident]:
    return request.auth.project.incidents.exclude(state=State.PENDING).order_by("-pk")


@router.get("/incidents", auth=KeyAuth("read"), response=Incidents)
def list_incidents(
    request: KeyedRequest,
    paging: Query[Paging],
    state: Literal["open", "firing", "acknowledged", "resolved"] | None = None,
) -> Any:
    """Newest first, each with the fields of a webhook's `data`."""
    found = _incidents(request).filter(state__in=OPEN if state == "open" else [state] if state else State.values)
    page = paging.page(list(found.values_list("pk", flat=True)))
    return page | {"items": [report.of(incident) for incident in found.filter(pk__in=page["items"])]}


@router.get("/incidents/{int:id}", auth=KeyAuth("read"), response=IncidentDetail)
def read_incident(request: KeyedRequest, id: int) -> IncidentDetail:
    incident = _one(_incidents(request), id)
    timeline = [
        TimelineEntry(at=event.at, code=event.code, text=wording.event_text(incident, event))
        for event in incident.events.all()
    ]
    return IncidentDetail(**dict(report.of(incident)), timeline=timeline)


def _act(
    request: KeyedRequest, id: int, whole_cause: bool | None, action: Callable[..., None], **options: bool
) -> IncidentDetail:
    incident = _one(_incidents(request), id)
    related = [incident] if whole_cause is False else incident.with_same_cause()
    ids = [one.pk for one in related if whole_cause or not grouping.lie_apart(one, incident)]
    action(request.auth.project, ids, "", timezone.now(), **options)
    return read_incident(request, id)


@router.post("/incidents/{int:id}/acknowledge", response=IncidentDetail)
def acknowledge_incident(request: KeyedRequest, id: int, whole_cause: WholeCause = None) -> IncidentDetail:
    """Stops the reminders."""
    return _act(request, id, whole_cause, lifecycle.acknowledge)


@router.post("/incidents/{int:id}/resolve", response=IncidentDetail)
def resolve_incident(request: KeyedRequest, id: int, whole_cause: WholeCause = None) -> IncidentDetail:
    """It fires again if the trouble goes on or returns."""
    return _act(request, id, whole_cause, lifecycle.resolve)


@router.post("/incidents/{int:id}/accept", response=IncidentDetail)
def accept_incident(request: KeyedRequest, id: int, whole_cause: WholeCause = None) -> IncidentDetail:
    """Resolves a regression or a new failure, and takes the present level as normal."""
    if not CONDITIONS[_one(_incidents(request), id).kind].can_accept:
        raise HttpError(400, "This kind of incident has no normal level to move. Change its rule, or resolve it.")
    return _act(request, id, whole_cause, lifecycle.resolve, accept=True)
