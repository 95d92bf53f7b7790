"""From the spans or log events of one export to committed attempts, one for each model call, and executions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from ingest import pipeline
from ingest.assess import stored_id
from ingest.clocks.sender import SenderClock
from ingest.core.record import Json, Record, Rejection
from ingest.masking import Masker
from ingest.models import Project
from ingest.otlp_pipeline import staging
from ingest.series import storable
from ingest.sources import record_ids
from ingest.sources.otlp import calls, events, identity, tools
from ingest.sources.otlp.calls import TracedCall
from ingest.sources.otlp.telemetry import Event, Span, Unreadable
from ingest.sources.otlp.tools import ToolSpan
from ingest.storage.queries import lookup

_SOURCE = "OTLP"

_WAITING_ATTRIBUTES = (
    "gen_ai.",
    "openai.",
    "anthropic.usage.",
    "anthropic.response.",
    "error.type",
    "server.address",
    "llm.request.type",
    "session.id",
)
_NAMES = ("gen_ai.response.id", "gen_ai.request.model", "gen_ai.response.model", "server.address")
_FIGURES = ("gen_ai.usage.", "anthropic.usage.", "gen_ai.request.temperature", "gen_ai.request.max_tokens")
_SESSIONS = ("session.id", "gen_ai.conversation.id")
_JUDGED = ("gen_ai.output.messages", "gen_ai.tool.definitions")

Found = TracedCall | Unreadable | None


def take_spans(
    project: Project, spans: Iterable[Span | Unreadable], key_name: str, clock: SenderClock
) -> list[Rejection]:
    policy = project.profile.policy
    read = [calls.read(span) or tools.read(span, policy) if isinstance(span, Span) else span for span in spans]
    found = [item for item in read if not isinstance(item, ToolSpan)]
    waiting = {
        call.span.key: _detached(call.span) for call in found if isinstance(call, TracedCall) and call.awaits_events
    }
    if waiting:
        staging.keep(project.pk, [_masked_span(span, project.profile.masker) for span in waiting.values()])
        found += [calls.read_joined(waiting[key], own) for key, own in staging.events(project.pk, waiting).items()]
    rejected = _commit(project, found, key_name, clock)
    if executions := tools.records([item for item in read if isinstance(item, ToolSpan)]):
        rejected += pipeline.ingest_executions(project, executions, _SOURCE, key_name=key_name, clock=clock).rejected
    return rejected


def take_events(
    project: Project, logs: Iterable[Event | Unreadable], key_name: str, clock: SenderClock
) -> list[Rejection]:
    found: list[Found] = []
    arrived: dict[str, list[Event]] = defaultdict(list)
    alone: dict[str, Found] = {}
    waiting = []
    for event in logs:
        if isinstance(event, Unreadable):
            found.append(event)
        elif event.name == events.DETAILS and not event.in_span:
            found.append(calls.read(events.alone(event)))
        elif event.name in events.NAMES and event.in_span:
            event.position = len(arrived[event.key])
            arrived[event.key].append(event)
            masked = _masked_event(event, project.profile.masker)
            if event.name == events.DETAILS and _stands_alone(call := calls.read(events.alone(event))):
                alone[event.key] = call
                # Joining it to its span later would judge it again on masked text, so go without the span's timing.
                if any(masked.attributes.get(name) != event.attributes.get(name) for name in _JUDGED):
                    continue
            waiting.append(masked)
    if waiting:
        staging.keep(project.pk, waiting)
    spans = staging.spans(project.pk, arrived)
    earlier = staging.events(project.pk, spans)
    for key, span in spans.items():
        unmasked = {staging.part_name(event): event for event in (*earlier[key], *arrived[key])}
        alone[key] = calls.read_joined(span, list(unmasked.values()))
    return _commit(project, [*found, *alone.values()], key_name, clock)


def _stands_alone(call: Found) -> bool:
    """False for an Anthropic event with no response id: only its span's timing can match it to the client's span."""
    return (
        not isinstance(call, TracedCall)
        or call.record.provider != "anthropic"
        or record_ids.is_distinctive(call.response_id)
    )


def _commit(project: Project, found: Sequence[Found], key_name: str, clock: SenderClock) -> list[Rejection]:
    model_calls = [call for call in found if isinstance(call, TracedCall)]
    named, unnamed = identity.name_by_response(model_calls)
    _name_by_timing(project.pk, unnamed)
    _share_retry_counts(model_calls)
    unreadable = [Rejection(index, item.reason) for index, item in enumerate(found) if isinstance(item, Unreadable)]
    clashes: set[str] = set()
    records: list[Record | Rejection] = [*(call.record for call in model_calls), *unreadable]
    receipt = pipeline.ingest(project, records, _SOURCE, key_name=key_name, clashes=clashes, clock=clock)
    # Nearly every id is new, so only those that turn out not to be are compared with what is stored.
    if clashes:
        again = [call for call in model_calls if stored_id(call.record.id) in clashes]
        clashing = [call for call in named if stored_id(call.record.id) in clashes]
        _name_by_timing(project.pk, _check_against_stored(project.pk, clashing))
        _share_retry_counts(again)
        pipeline.ingest(project, [call.record for call in again], _SOURCE, key_name=key_name, clock=clock)
    return receipt.rejected


def _name_by_timing(project_id: int, unnamed: Sequence[TracedCall]) -> None:
    remembered: list[TracedCall] = []
    others: list[TracedCall] = []
    for call in unnamed:
        call.record.id = call.span.key
        if call.span.end:
            (remembered if identity.may_be_reported_again(call) else others).append(call)
    if remembered:
        staging.pair(project_id, remembered)
    if len({call.span.scope for call in others}) > 1:
        identity.pair(others, ())


def _check_against_stored(project_id: int, named: Sequence[TracedCall]) -> list[TracedCall]:
    """Returns the calls whose response id turns out to be taken by a call at another time."""
    if not named:
        return []
    ids = [storable(call.response_id) for call in named]
    stored = lookup.by_id(
        project_id, ids, "date_part('epoch', at) - coalesce(clock_correction, 0), latency_ms, number, call_id"
    )
    by_id = {row[0]: row[1:] for row in stored}
    taken = []
    for call in named if by_id else ():
        if call.response_id in by_id:
            start, latency_ms, number, call_id = by_id[call.response_id]
            if not identity.overlaps(call, start, 0 if latency_ms is None else start + latency_ms / 1000):
                taken.append(call)
            elif number:
                call.record.attempt, call.record.call_id = number, call_id
    return taken


def _share_retry_counts(model_calls: Sequence[TracedCall]) -> None:
    """Copies the retry count, which only the client's own span has, to the richer span that replaces it."""
    if counted := {call.record.id: call.record for call in model_calls if call.record.attempt}:
        for call in model_calls:
            if match := counted.get(call.record.id):
                call.record.attempt, call.record.call_id = match.attempt, match.call_id


def _detached(span: Span) -> Span:
    names = (name for name in span.attributes.keys() if name.startswith(_WAITING_ATTRIBUTES))  # noqa: SIM118
    attributes = {name: span.attributes.get(name) for name in names}
    return msgspec.structs.replace(span, attributes=attributes, name="", raised="")


def _masked_span(span: Span, masker: Masker) -> Span:
    attributes = _masked_attributes(span.attributes, masker)
    return msgspec.structs.replace(span, attributes=attributes, failure=masker.value(span.failure))


def _masked_event(event: Event, masker: Masker) -> Event:
    attributes = _masked_attributes(event.attributes, masker)
    return msgspec.structs.replace(event, attributes=attributes, body=masker.value(event.body))


def _masked_attributes(attributes: Json, masker: Masker) -> Json:
    """Names, figures and sessions stay as the attempt itself would store them."""
    names = {name: attributes[name] for name in attributes if name in _NAMES or name.startswith(_FIGURES)}
    sessions = {name: masker.identifier(str(attributes[name])) for name in _SESSIONS if attributes.get(name)}
    return masker.value(attributes) | names | sessions
