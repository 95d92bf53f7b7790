"""Decides when a new incident only repeats an open one, so that people hear of it once. In doubt, it is news."""

from collections import defaultdict
from datetime import timedelta

from django.db.models import Q

from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.models import OPEN, Ending, Event, Incident, Severity, State
from dashboard.alerts.readings import diagnosis_of, reading_of

_TOGETHER = timedelta(minutes=10)
_SOON_AFTER = timedelta(minutes=30)


def rank(incident: Incident) -> tuple[bool, bool, int]:
    """Of the incidents of one cause, the lowest heads the message."""
    return incident.severity != Severity.CRITICAL, CONDITIONS[incident.kind].is_detail, incident.pk


def lie_apart(one: Incident, other: Incident) -> bool:
    """Whether they name different models, versions or the like."""
    return any(other.place.get(name, value) != value for name, value in one.place.items())


def _is_same_place(new: Incident, old: Incident) -> bool:
    """The old one must name the model and all that the new one is judged by, and contradict nothing else."""
    required = {"model", *(name for name, value in new.labels.items() if value)}
    return all(new.place.get(name) == old.place.get(name) for name in required) and not lie_apart(new, old)


def _is_same_trouble(new: Incident, old: Incident) -> bool:
    assert new.fired_at and old.fired_at
    ours, theirs, apart = diagnosis_of(new).culprits, diagnosis_of(old).culprits, abs(new.fired_at - old.fired_at)
    kinds = CONDITIONS[new.kind], CONDITIONS[old.kind]
    if any(kind.watches_absence for kind in kinds):
        return new.kind == old.kind and apart <= _SOON_AFTER
    if errors := diagnosis_of(new).errors:
        return any(
            (one.tool_id, one.error_id) == (errors[0].tool_id, errors[0].error_id) for one in diagnosis_of(old).errors
        )
    if not (ours and theirs):
        # With no failures to go by, only two rules on one measure are surely about the same thing.
        return apart <= _SOON_AFTER and reading_of(new).show == reading_of(old).show
    top = ours[0]
    # The same cause, such as a trailing comma, shows in one tool after another.
    if any(
        top.group_id == one.group_id or (top.cause and (top.kind, top.cause) == (one.kind, one.cause)) for one in theirs
    ):
        return True
    # One broken reply often starts several groups.
    return apart <= _TOGETHER and any(kind.is_detail for kind in kinds) and top.kind in {one.kind for one in theirs}


def _may_share(new: Incident, old: Incident) -> bool:
    readings = [(CONDITIONS[one.kind], reading_of(one)) for one in (new, old)]
    stands_alone = any(reading.overflow or kind.is_budget(reading) for kind, reading in readings)
    return bool(new.rule and new.rule.is_default) and not stands_alone and _is_same_trouble(new, old)


def repeats(new: Incident, old: Incident) -> bool:
    """Whether someone who was told of `old` learns nothing from `new`, but perhaps that it is more severe."""
    return _is_same_place(new, old) and _may_share(new, old)


def _is_return(new: Incident, old: Incident) -> bool:
    """Whether people were led to think that what `new` is about was over."""
    if old.is_open or lie_apart(new, old):
        return False
    return old.ending != Ending.RECOVERED or (old.rule_id, old.key) == (new.rule_id, new.key)


def leader_of(new: Incident) -> int | None:
    """The cause that it joins. Whatever follows an acknowledgement is news, and so is a trouble that returns."""
    incidents = new.project.incidents
    ids = {incident.cause_id for incident in incidents.filter(state__in=OPEN).only("project", "leader")}
    related = incidents.filter(Q(pk__in=ids) | Q(leader__in=ids)).order_by("pk")
    acknowledged = set(related.filter(Q(state=State.ACKNOWLEDGED) | Q(events__code=Event.Code.ACKNOWLEDGED)))
    causes = defaultdict(list)
    for incident in related:
        causes[incident.cause_id].append(incident)
    for cause_id, members in causes.items():
        if any(old in acknowledged or _is_return(new, old) for old in members):
            continue
        if members[0].fired_at == new.fired_at:
            # Incidents that fire together are all named in one message, so they need not have the same labels.
            joins = any(old.rule_id == new.rule_id or _may_share(new, old) for old in members)
        else:
            joins = any(old.is_open and repeats(new, old) for old in members)
        if joins:
            return cause_id
    return None
