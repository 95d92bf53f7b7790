"""Ends an incident once the traffic has left what carried the trouble, and is healthy where it went."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime

from dashboard.alerts.conditions.base import Latest
from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.models import Incident
from dashboard.alerts.readings import CALM, Clock, Figure, Look, Needs, Reading, diagnosis_of, narrowed, reading_of
from dashboard.alerts.timeseries import Filters, Segment, Timeseries
from dashboard.rollups.buckets import MINUTE
from dashboard.rollups.tables import EXECUTIONS, TOTALS, Rollup

# For each dimension that traffic can leave, those that may change with it.
_MOVES = {
    "version": {"version", "release"},
    "release": {"release"},
    "provider": {"provider", "region", "version", "release"},
    "model": {"model", "provider", "region", "version", "release"},
}
# The healthy traffic must have the trouble's own values of these, unless that is the dimension which it left.
_STAY = ("model", "environment")
# These serve different work side by side, so one may have gone quiet only because its caller crashed.
_NEED_A_SUCCESSOR = ("provider", "model")
# A successor takes on at least this share of the attempts, many of which were retries.
_TAKEN_ON = 0.25
# A version or the like counts as gone once its usual share would have brought it this many more attempts.
_MISSED = 5
_ENOUGH_LEFT = 20


def needs(rollups: Iterable[Rollup], clock: Clock, latest: Latest) -> dict[Rollup, Needs]:
    starts = {
        incident.started_at for incident in latest.values() if incident.is_open and incident.started_at < clock.end
    }
    if not starts:
        return {}
    moments = starts | clock.recent_edges()
    counts = {TOTALS: {"attempts"}, EXECUTIONS: {"executions"}}
    return {
        rollup: Needs(moments, counts.get(rollup, set()), {*_MOVES, "environment"}) for rollup in (*rollups, TOTALS)
    }


def _successors(look: Look, name: str, rest: Filters, left: Segment, trouble: tuple[int, int]) -> list[str]:
    """The values of the dimension that get more traffic now than during the trouble."""
    totals = look.evidence.timeseries[TOTALS]
    lately = totals.index(look.clock.end - CALM), totals.index_after(look.clock.end)

    def rate(segment: Segment, first: int, last: int) -> float:
        return segment.sum("attempts", first, last) / max((totals.edges[last] - totals.edges[first]) / MINUTE, 1)

    least = _TAKEN_ON * rate(left, *trouble)
    return [
        one.labels[name] for one in totals.segments([name], rest) if rate(one, *lately) - rate(one, *trouble) > least
    ]


def _stopped_running(look: Look, incident: Incident, rest: Filters, since: datetime) -> Figure | None:
    """A tool that the remaining traffic does not call cannot fail. It must have run often enough to be missed."""
    ran, totals = (look.evidence.timeseries[rollup] for rollup in (EXECUTIONS, TOTALS))

    def amounts(series: Timeseries, column: str) -> tuple[float, float]:
        edges = series.index(incident.started_at), series.index(since), series.index_after(look.clock.end)
        return series.total(rest).sum(column, *edges[:2]), series.total(rest).sum(column, *edges[1:])

    (executions, executions_since), (attempts, attempts_since) = amounts(ran, "executions"), amounts(totals, "attempts")
    return Figure(None) if not executions_since and executions * attempts_since >= _MISSED * max(attempts, 1) else None


def ending(look: Look, incident: Incident) -> Reading | None:
    if not (totals := look.evidence.timeseries.get(TOTALS)):
        return None
    found = narrowed({}, incident.place) | diagnosis_of(incident).carriers
    carriers = {name: found[name] for name in _MOVES if name in totals.dimensions and any(found.get(name, ()))}
    kept = {name: found[name] for name in _STAY if name in totals.dimensions and any(found.get(name, ()))}
    own = narrowed(look.rule.filters, incident.labels) | kept
    began, calm = totals.index(incident.started_at), totals.index(look.clock.end - CALM)
    end = totals.index_after(look.clock.end)
    for name, carrying in carriers.items():
        rest = {key: chosen for key, chosen in own.items() if key not in _MOVES[name]}
        values = [one for one in carrying if not totals.total(rest | {name: [one]}).sum("attempts", calm, end)]
        left, others = totals.total(rest | {name: values}), totals.total(rest)
        attempts = left.running("attempts")
        gone = max(bisect_left(attempts, attempts[end], hi=end), began)
        share = (attempts[gone] - attempts[began] + 1) / (others.sum("attempts", began, gone) + 1)
        if not values or began > calm or share * others.sum("attempts", gone, end) < _MISSED:
            continue
        # A tool that still runs recovers by its own figures. A release beside others may be a service that is idle.
        is_of_tool = bool(diagnosis_of(incident).errors) and name not in incident.labels
        if is_of_tool and not (share > 0.5 and _successors(look, name, rest, left, (began, gone))):
            continue
        if name in _NEED_A_SUCCESSOR:
            rest[name] = _successors(look, name, rest, left, (began, gone))
        least = max(min(look.rule.min_attempts, _ENOUGH_LEFT), 1)
        for first in (calm, gone):
            if totals.total(rest).sum("attempts", first, end) >= least:
                judge = _stopped_running if is_of_tool else CONDITIONS[incident.kind].healthy_figure
                if figure := judge(look, incident, rest, totals.edges[first]):
                    return reading_of(incident).changed(health="good", figure=figure, rolled_back=(name, *values))
                break
    return None
