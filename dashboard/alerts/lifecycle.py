"""Everything that changes an incident, each with its line in the timeline."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db import transaction
from django.db.models import Q

from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.incidents import diagnosis, grouping
from dashboard.alerts.models import OPEN, Ending, Event, Incident, Rule, Severity, Silence, State
from dashboard.alerts.notify import routing
from dashboard.alerts.readings import Clock, Reading
from ingest.models import Project
from ingest.storage import sql


class Move(NamedTuple):
    incident: Incident
    # None for a pending incident that came to nothing.
    state: State | None
    reading: Reading


@contextmanager
def changing(project: Project) -> Iterator[None]:
    """A transaction in which no one else changes the project's rules or incidents."""
    with transaction.atomic():
        sql.run("SELECT pg_advisory_xact_lock(hashtext('toolvitals.alerts'), %(id)s::int)", {"id": project.pk})
        yield


def _log(incident: Incident, code: Event.Code, now: datetime, **params: object) -> None:
    incident.events.create(at=now, code=code, params=params)


def apply(move: Move, now: datetime) -> None:
    """Changes the incident in memory, which is all that a preview needs."""
    incident, state, reading = move
    assert incident.rule and state
    if state == State.RESOLVED:
        incident.resolved_at, incident.final_value = now, None if reading.overflow else reading.figure.value
        incident.ending = Ending.ROLLED_BACK if reading.rolled_back else Ending.RECOVERED
    else:
        incident.rule_name, incident.severity = incident.rule.name, incident.rule.severity
        incident.labels, incident.filters = {} if reading.overflow else reading.labels, incident.rule.filters
        incident.reading, incident.fired_at = msgspec.to_builtins(reading), now if state == State.FIRING else None
        incident.started_at = incident.started_at or reading.start
    incident.state = state


def _log_silence(incident: Incident, silence: Silence, now: datetime) -> None:
    _log(incident, Event.Code.SILENCED, now, who=silence.author, until=silence.until.isoformat())


def _fire(incident: Incident, now: datetime) -> None:
    incident.reading = msgspec.to_builtins(CONDITIONS[incident.kind].from_onset(incident))
    incident.diagnosis, incident.measured_at = msgspec.to_builtins(diagnosis.diagnose(incident)), now
    incident.leader_id = grouping.leader_of(incident)
    incident.save()
    _log(incident, Event.Code.FIRED, now, severity=incident.severity, leader=incident.leader_id)
    for silence in incident.project.silences.filter(until__gt=now):
        if silence.covers(incident):
            _log_silence(incident, silence, now)


def _end(incident: Incident, now: datetime, **params: object) -> None:
    condition = CONDITIONS[incident.kind]
    incident.ended_at = condition.ended(incident, now)
    # A rule's window may still hold much of the trouble.
    if incident.ending == Ending.RECOVERED and incident.final_value and (calm := condition.calm(incident, now)):
        incident.final_value = calm.value
    incident.save()
    _log(incident, Event.Code.RESOLVED, now, **params)


def record(moves: Sequence[Move], now: datetime) -> None:
    """Call within `changing`."""
    for move in moves:
        if move.state:
            apply(move, now)
    # Endings come first, so that nothing joins a cause that is over. Then the most severe, to lead its cause.
    for incident, state, reading in sorted(
        moves, key=lambda move: (move.state != State.RESOLVED, move.incident.severity != Severity.CRITICAL)
    ):
        if not incident.pk:
            incident.started_at = CONDITIONS[incident.kind].began(incident)
        if state == State.RESOLVED:
            _end(incident, now, rolled_back=reading.rolled_back)
        elif state == State.FIRING:
            _fire(incident, now)
        elif state:
            incident.save()
        else:
            incident.delete()


def _measure(incident: Incident, now: datetime) -> None:
    incident.latest, incident.measured_at = msgspec.to_builtins(CONDITIONS[incident.kind].current(incident, now)), now
    incident.save(update_fields=["latest", "measured_at"])


def measure_open(project: Project, now: datetime) -> None:
    """Brings the figure in each open incident's headline up to date, once a minute."""
    stale = Q(measured_at=None) | Q(measured_at__lt=Clock(now).minute)
    for incident in project.incidents.filter(stale, state__in=OPEN).select_related("rule"):
        _measure(incident, now)


def acknowledge(project: Project, ids: Collection[int], who: str, now: datetime) -> None:
    """Stops their reminders. An empty `who` is an API key."""
    with changing(project):
        firing = list(project.incidents.filter(pk__in=ids, state=State.FIRING))
        for incident in firing:
            incident.state = State.ACKNOWLEDGED
            incident.save(update_fields=["state"])
            _log(incident, Event.Code.ACKNOWLEDGED, now, who=who)
        routing.announce_acknowledgement(project, firing, now)


def _close(incident: Incident, ending: Ending, now: datetime, who: str = "") -> None:
    incident.state, incident.resolved_at, incident.ending = State.RESOLVED, now, ending
    _end(incident, now, who=who)


def resolve(project: Project, ids: Collection[int], who: str, now: datetime, *, accept: bool = False) -> None:
    """They fire again if the trouble goes on. With `accept`, those that can take the present level as normal."""
    with changing(project):
        for incident in project.incidents.filter(pk__in=ids, state__in=OPEN):
            if not accept or CONDITIONS[incident.kind].can_accept:
                _close(incident, Ending.ACCEPTED if accept else Ending.BY_HAND, now, who)
        routing.announce(project, now)


def release(rule: Rule, ending: Ending, now: datetime) -> None:
    """Closes a rule's incidents, so that none stays open at a receiver, and lets it start afresh."""
    with changing(rule.project):
        rule.incidents.filter(state=State.PENDING).delete()
        for incident in rule.incidents.filter(state__in=OPEN):
            _close(incident, ending, now)
        rule.incidents.update(key="")
        routing.announce(rule.project, now)


def follow_edit(rule: Rule, now: datetime) -> None:
    """Gives a rule's open incidents its new name, severity and level. Call within `changing`."""
    for incident in rule.incidents.filter(state__in=OPEN):
        if not (reading := CONDITIONS[rule.kind].after_edit(incident, now)):
            _close(incident, Ending.RULE_CHANGED, now)
            continue
        if incident.severity != rule.severity:
            _log(incident, Event.Code.SEVERITY, now, severity=rule.severity)
            # Whoever acknowledged a warning has not seen that it is critical.
            incident.state = State.FIRING if rule.severity == Severity.CRITICAL else incident.state
        incident.rule_name, incident.severity, incident.reading = rule.name, rule.severity, msgspec.to_builtins(reading)
        incident.save()
        _measure(incident, now)
    routing.announce(rule.project, now)


def start_silence(silence: Silence, now: datetime) -> None:
    with changing(silence.project):
        silence.save()
        for incident in filter(silence.covers, silence.project.incidents.filter(state__in=OPEN)):
            _log_silence(incident, silence, now)


def end_silence(silence: Silence, who: str, now: datetime) -> None:
    with changing(silence.project):
        for incident in filter(silence.covers, silence.project.incidents.filter(state__in=OPEN)):
            _log(incident, Event.Code.UNSILENCED, now, who=who)
        silence.delete()
