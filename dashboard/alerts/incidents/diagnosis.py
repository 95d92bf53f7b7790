"""Works out where an incident's trouble lies, what fails most and what it has cost, without any model's words."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from heapq import nlargest
from itertools import accumulate
from typing import Any

from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.models import Incident
from dashboard.alerts.readings import (
    Clock,
    Culprit,
    Diagnosis,
    Reading,
    RunsHit,
    ToolErrorCount,
    diagnosis_of,
    filters_of,
    narrowed,
    reading_of,
)
from dashboard.alerts.timeseries import TOOL, Filters, dimensions_in
from dashboard.diagnosis import executions
from dashboard.metrics import no_reply, query
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.rollups.measures import MEASURES
from dashboard.rollups.tables import EXECUTIONS, GROUPS, TOTALS
from dashboard.samples import detail, groups, runs, search
from ingest import flags
from ingest.core.judge.snippets import path_of
from ingest.core.kinds import Kind
from ingest.models import Group, Tool
from ingest.series import DIMENSIONS, tool_id
from ingest.storage.bodies import CONVERSATION_FIELDS

_NEARLY_ALL = 0.9
_MOST = 0.75
_MINOR = 0.25
_MOST_CULPRITS = 3
_MOST_RUNS = 500
# The model that called a tool has no part in its errors.
_OF_THE_APP = ("environment", "release", "region")
_STEP = re.compile(r'\.[\w$@-]+|\[\*\]|\["(?:[^"\\]|\\.)*"\]')


def selected_by(incident: Incident) -> Filters:
    """The filters that select its own traffic, with its tool if it has one."""
    return narrowed(filters_of(incident), reading_of(incident).labels)


def scope_of(incident: Incident, end: datetime | None = None) -> Scope:
    reading = reading_of(incident)
    start, end = min(incident.started_at, reading.start), max(end or reading.end, reading.end)
    return Scope(incident.project, start, end, dimensions_in(selected_by(incident)))


def _declared(schema: Any) -> Iterator[str]:
    waiting = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            for keyword, shape in (("properties", dict), ("required", list)):
                if isinstance(part.get(keyword), shape):
                    yield from (name for name in part[keyword] if isinstance(name, str))
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _place(scope: Scope, group: Group) -> str:
    project = scope.project
    offered = group.kind != Kind.UNKNOWN_TOOL and Tool.objects.filter(pk=tool_id(project.pk, group.tool)).exists()
    tool, steps = group.tool if offered else "", _STEP.findall(group.path)
    if not steps:
        return tool
    found = search.find(search.Selection(scope, group_ids=[group.pk], kept_only=True), 1)
    body = next((sample.body or {} for sample in detail.describe(project, found, with_bodies=True)), {})
    settings = [value for name, value in (body.get("request") or {}).items() if name not in CONVERSATION_FIELDS]
    known = {"[*]", *(path_of([name])[1:] for name in _declared([settings, body.get("expect_json")]))}
    return (tool or "$") + "".join(step if step in known else ".*" for step in steps)


def _culprits(scope: Scope, reading: Reading) -> list[Culprit]:
    if reading.group_id:
        found = groups.largest(scope, [reading.group_id])
    else:
        measure = MEASURES[reading.show or "attempts"]
        kinds = (measure.all_of | measure.any_of) & flags.ANY_FINDING or flags.ANY_FAILURE & ~measure.none_of
        if reading.show == "no_calls":
            kinds = flags.of_kinds([Kind.CALL_IN_TEXT, Kind.MISSING_CALL, Kind.EMPTY_RESPONSE, Kind.REFUSED])
        elif not (measure.needs_finding or measure.all_of & (flags.RETRY | flags.ADDS_COST)):
            return []
        found = [item for item in groups.largest(scope) if flags.KIND[Kind(item.group.kind)] & kinds]
        if measure.none_of & flags.HANDLED or measure.all_of & flags.LOST:
            unhandled = (replace(item, count=item.unhandled) for item in found if item.unhandled)
            found = sorted(unhandled, key=lambda item: -item.count)
        if reading.show == "no_calls" and reading.figure.out_of:
            silent = reading.figure.out_of - (reading.figure.count or 0)
            found = [item for item in found if item.count >= _MINOR * silent]
    return [
        Culprit(item.group.pk, item.group.kind, _place(scope, item.group), item.group.cause, item.count)
        for item in found[:_MOST_CULPRITS]
        if item.count >= _MINOR * found[0].count
    ]


def _shares(incident: Incident, scope: Scope, enough: float) -> dict[str, Sequence[str]]:
    """For each dimension, the fewest values that together have this share of the trouble, if all are real ones."""
    reading, names = reading_of(incident), list(DIMENSIONS)
    if reading.group_id:
        column = "attempts"
        rows = query.sums(GROUPS, scope, [column], names, only={"group_id": [reading.group_id]})
    elif CONDITIONS[incident.kind].metric(reading).is_of_executions:
        column, names = "execution_errors", list(_OF_THE_APP)
        rows = query.sums(EXECUTIONS, scope, [column], names, only={"tool_id": _tool_ids(incident)})
    else:
        column = reading.show or "attempts"
        rows = query.sums(TOTALS, scope, [column], names)
    found: dict[str, Sequence[str]] = {}
    for name in names:
        amounts: dict[str, float] = defaultdict(float)
        for row in rows:
            amounts[row.labels[name]] += row.or_zero(column)
        values = sorted(amounts, key=lambda value: -amounts[value])
        totals = list(accumulate((amounts[value] for value in values), initial=0))
        values = values[: bisect_left(totals, enough * totals[-1])]
        if values and all(value and no_reply.is_version(value) for value in values):
            found[name] = values
    return found


def _tool_ids(incident: Incident) -> list[int] | None:
    return [tool_id(incident.project.pk, name) for name in selected_by(incident).get(TOOL, ())] or None


def _tool_errors(incident: Incident, scope: Scope) -> list[ToolErrorCount]:
    found = executions.errors(scope, _tool_ids(incident))
    return [
        ToolErrorCount(one.tool.pk, one.tool.name, one.error.pk, one.error.type, one.error.message, one.count)
        for one in found[:_MOST_CULPRITS]
    ]


def _runs_hit(incident: Incident, scope: Scope) -> RunsHit | None:
    tools: Sequence[str | None] = selected_by(incident).get(TOOL, ())
    found = {
        run.id: run
        for tool in tools or [None]
        for run in runs.find(runs.RunSelection(scope, "tool_errors", tool=tool), _MOST_RUNS + 1)
    }
    newest = nlargest(_MOST_RUNS, found.values(), key=lambda run: run.at)
    ends = [run.ended_at for run in newest if run.ending == "crashed"]
    settled = Clock(scope.end - scope.end.resolution).settled().end
    crashed = sum(end < settled for end in ends)
    return RunsHit(len(newest), crashed, len(found) > _MOST_RUNS, len(ends) - crashed) if found else None


def diagnose(incident: Incident, end: datetime | None = None) -> Diagnosis:
    """Of the period that fired, or from its start up to `end`."""
    condition, reading, scope = CONDITIONS[incident.kind], reading_of(incident), scope_of(incident, end)
    before = diagnosis_of(incident).before if incident.diagnosis else condition.before(incident)
    metric = condition.metric(reading)
    if condition.watches_absence or (metric.is_of_executions and metric.of != "execution_errors"):
        return Diagnosis(before=before)
    shared = {} if reading.overflow else _shares(incident, scope, _NEARLY_ALL)
    where = {name: values[0] for name, values in shared.items() if len(values) == 1}
    # A rule's window also holds the usual failures from before the trouble.
    trouble = scope.during(max(incident.started_at, scope.start), scope.end)
    carriers = diagnosis_of(incident).carriers if incident.diagnosis else _shares(incident, trouble, _MOST)
    if metric.is_of_executions:
        errors, runs_hit = _tool_errors(incident, scope), _runs_hit(incident, scope)
        return Diagnosis(where, before, errors=errors, runs=runs_hit, carriers=carriers)
    money = query.total(scope, ["failed_cost_usd", "unpriced_failures", "retry_cost_usd"])
    for item in groups.largest(scope, [reading.group_id]) if reading.group_id else ():
        money = Figures({"failed_cost_usd": item.cost_usd, "unpriced_failures": item.unpriced})
    return Diagnosis(
        where,
        before,
        _culprits(scope, reading),
        money.or_zero("failed_cost_usd"),
        int(money.or_zero("unpriced_failures")),
        money.or_zero("retry_cost_usd"),
        carriers=carriers,
    )
