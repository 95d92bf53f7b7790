"""The few things that matter now. `text.headlines` puts them in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from heapq import nlargest
from itertools import islice

from dashboard.diagnosis import failures, outages, ranking, resolution, versions
from dashboard.diagnosis.versions import SeenSeries, Succession
from dashboard.metrics import comparison, query
from dashboard.metrics.definitions import METRICS
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope
from dashboard.metrics.statistics import Z_SURE
from dashboard.rollups import buckets
from dashboard.samples import counts, detail, groups, search
from dashboard.samples.groups import GroupCount
from ingest.core.kinds import FAILURES, SCHEMA_FAILURES, Kind
from ingest.models import Group

_WATCHED = ("parse_failure_rate", "empty_response_rate", "schema_failure_rate", "failure_rate", "tool_call_rate")
_ALSO_OVER_TIME = ("error_rate",)
# The kinds of failure that each rate counts.
_KINDS = {
    "parse_failure_rate": {Kind.MALFORMED_JSON},
    "empty_response_rate": {Kind.EMPTY_RESPONSE},
    "schema_failure_rate": SCHEMA_FAILURES,
    "failure_rate": FAILURES,
    "tool_call_rate": {Kind.CALL_IN_TEXT, Kind.MISSING_CALL},
    "error_rate": {Kind.PROVIDER_ERROR},
}
_LEAST_RATIO = 1.3
_MOST_SUCCESSIONS = 20
# A fault gets a headline when it has this share of the attempts, or, if it is new, this many.
_NOTABLE_SHARE = 0.01
_NEWS_COUNT = 5
_MOST_GROUPS = 500
_MOST_RETURNED = 10
_MOST_TOOLS = 2
LATELY = timedelta(minutes=15)

BY = ("provider", "model", "version")
NEEDED = comparison.evidence_for(
    [
        *(*_WATCHED, *_ALSO_OVER_TIME, "unhandled_failure_rate", "first_try_rate"),
        *("cost_per_attempt_usd", "cost_per_success_usd", "lost_chains", "failed_cost_usd", "unpriced_failures"),
        "tool_error",
    ]
)


@dataclass(frozen=True)
class WorseRate:
    metric: str
    before: float | None
    after: float | None
    count: float | None
    out_of: float | None


@dataclass(frozen=True)
class Cause:
    """The groups of one kind and cause, the largest first."""

    items: Sequence[GroupCount]

    @property
    def groups(self) -> list[Group]:
        return [item.group for item in self.items]

    @property
    def key(self) -> tuple[str, str]:
        return self.items[0].group.kind, self.items[0].group.cause

    @property
    def weight(self) -> int:
        """Only for ranking: an unhandled attempt counts once in each of its groups."""
        return sum(item.unhandled for item in self.items)


@dataclass(frozen=True)
class WorseVersion:
    worse: WorseRate
    succession: Succession
    # Long enough to hold the traffic of both versions.
    period: Scope
    # All its figures in that period, and the commonest cause of the rate.
    figures: Figures
    cause: Cause | None


@dataclass(frozen=True)
class WorsePeriod:
    worse: WorseRate
    figures: Figures
    cause: Cause | None


@dataclass(frozen=True)
class UnhandledFault:
    cause: Cause
    total: counts.Total
    # In which they were counted.
    scope: Scope
    # Set if it is new, or has returned.
    since: datetime | None
    # It still occurs, and the app now handles it.
    is_handled_lately: bool = False


@dataclass(frozen=True)
class HandledFault:
    counted: GroupCount


@dataclass(frozen=True)
class Unchecked:
    unchecked: float
    attempts: int
    # Why the newest one was not checked.
    notes: Sequence[str]


News = (
    outages.FailingTool
    | WorseVersion
    | WorsePeriod
    | UnhandledFault
    | HandledFault
    | ranking.DroppedTools
    | ranking.FalseEconomy
    | Unchecked
)


def news(
    scope: Scope, rows: Sequence[Figures], before: Figures, series: Sequence[SeenSeries], now: datetime
) -> list[News]:
    """`rows` are the scope's NEEDED figures by BY, and `before` those of the period before it, in total."""
    if not rows:
        return []
    [total], seen = query.regroup(rows, NEEDED), groups.largest(scope, most=_MOST_GROUPS)
    all_succeeded = all("execution_errors" in row and row["execution_errors"] == 0 for row in rows)
    tools = [] if all_succeeded else outages.failing(scope, _MOST_TOOLS)
    rises: list[WorseVersion | WorsePeriod] = [*islice(_worse_versions(scope, rows, series), 2)]
    if not rises and (worse := _worse_rate(before, total, (*_ALSO_OVER_TIME, *_WATCHED))):
        rises.append(WorsePeriod(worse, total, _commonest(seen, worse)))
    found: list[News] = [*(one for one in tools if not one.has_recovered), *rises]
    found += (_as_of(fault, now) for fault in _largest_faults(scope, seen, _told_by(rises, seen), total, series, now))
    found += [one for one in tools if one.has_recovered]
    found += ranking.dropped_tools(query.regroup(rows, NEEDED, ["model", "provider"]))[:1]
    if economy := ranking.false_economy(query.regroup(rows, NEEDED, ["model"])):
        found.append(economy)
    if (unchecked := total.or_zero("unchecked")) > _NOTABLE_SHARE * total.attempts:
        newest = detail.describe(scope.project, search.find(search.Selection(scope, ["unchecked"], kept_only=True), 1))
        found.append(Unchecked(unchecked, total.attempts, newest[0].notes if newest else ()))
    handled = (item for item in seen if item.is_handled and item.group.state == "open")
    return found + [HandledFault(item) for item in islice(handled, 1) if item.count >= _NOTABLE_SHARE * total.attempts]


def _worse_rate(before: Figures, after: Figures, names: Sequence[str]) -> WorseRate | None:
    """The first of these rates that clearly got worse, unless the app handles the rise or a tool caused it."""
    excused = set(comparison.MODELS_OWN if comparison.handles_rise(before, after, Z_SURE) else ())
    if _gives_up_after_errors(before, after):
        excused.add("tool_call_rate")
    for name in (name for name in names if name not in excused):
        metric, change = METRICS[name], comparison.change(name, before, after, Z_SURE)
        old, new = change.baseline or 0, change.candidate or 0
        if metric.higher_is_better:
            old, new = 1 - old, 1 - new
        if change.verdict == "worse" and new > _LEAST_RATIO * old:
            return WorseRate(name, change.baseline, change.candidate, after[metric.of], after[metric.over or metric.of])
    return None


def _gives_up_after_errors(before: Figures, after: Figures) -> bool:
    """Whether replies to tools' errors grew by half as much as those with no call did."""
    old, new = (side.or_zero("tool_error") / max(side.or_zero("tool_offers"), 1) for side in (before, after))
    return 2 * (new - old) >= before.or_zero("tool_call_rate") - after.or_zero("tool_call_rate")


def _causes(seen: Iterable[GroupCount]) -> list[Cause]:
    alike = defaultdict(list)
    for item in seen:
        alike[item.group.kind, item.group.cause].append(item)
    return [Cause(items) for items in alike.values()]


def _commonest(seen: Sequence[GroupCount], worse: WorseRate) -> Cause | None:
    causes = _causes(item for item in seen if item.group.kind in _KINDS[worse.metric] and not item.is_handled)
    return max(causes, key=lambda cause: cause.weight, default=None)


def _told_by(rises: Sequence[WorseVersion | WorsePeriod], seen: Sequence[GroupCount]) -> set[tuple[str, str]]:
    """The causes that need no headline of their own, because a rise names them and holds most of their attempts."""
    named: Counter[tuple[str, str]] = Counter()
    for cause in filter(None, (rise.cause for rise in rises)):
        named[cause.key] += cause.weight
    return {cause.key for cause in _causes(seen) if 2 * named[cause.key] >= cause.weight}


def _worse_versions(scope: Scope, rows: Sequence[Figures], series: Sequence[SeenSeries]) -> Iterator[WorseVersion]:
    current = {row.labels["version"] for row in rows}
    recent = [
        one
        for one in versions.successions(series, scope)
        if one.dimension == "version" and one.new in current and one.since > scope.start - versions.LOOK_BACK
    ][:_MOST_SUCCESSIONS]
    if not recent:
        return
    period = recent[-1].period(scope)
    compared = period.among(version=[name for one in recent for name in (one.old, one.new)])
    sides = {row.labels["version"]: row for row in query.figures(compared, NEEDED, ["version"])}
    for one in recent:
        if {one.old, one.new} <= sides.keys() and (worse := _worse_rate(sides[one.old], sides[one.new], _WATCHED)):
            cause = _commonest(groups.largest(scope.narrowed(version=one.new), most=_MOST_GROUPS), worse)
            yield WorseVersion(worse, one, period, sides[one.new], cause)


def _largest_faults(
    scope: Scope,
    seen: Sequence[GroupCount],
    told: set[tuple[str, str]],
    total: Figures,
    series: Sequence[SeenSeries],
    now: datetime,
) -> Iterator[UnhandledFault]:
    """The largest fault that has returned, the two largest new ones and the largest other, less what the app handled.

    One fault may span many tools. A returned one counts only what came after it was resolved.
    """
    found = [item for item in seen if not (item.is_warning or item.is_handled)]
    returned = [item.group for item in found if item.group.state == "returned"][:_MOST_RETURNED]
    back = [
        UnhandledFault(Cause([item]), counts.summed([item]), since, group.resolved_at)
        for group, since in ((group, resolution.since_resolved(scope, group)) for group in returned)
        for item in groups.largest(since, [group.pk])
        if not item.is_handled
    ]
    yield from nlargest(1, back, key=_size)
    alike: dict[tuple[bool, str, str], list[GroupCount]] = defaultdict(list)
    for item in found:
        if item.group.state == "open" and (cause := (item.group.kind, item.group.cause)) not in told:
            alike[failures.is_new(item.group, scope, series, now), *cause].append(item)
    alike = {key: items[: groups.MOST_IN_A_LINK] for key, items in alike.items()}
    faults: dict[bool, list[UnhandledFault]] = defaultdict(list)
    for key, counted in counts.totals(scope, alike, seen if len(seen) < _MOST_GROUPS else ()).items():
        is_new, members = key[0], Cause(alike[key])
        first_seen = min(group.first_seen or now for group in members.groups) if is_new else None
        faults[is_new].append(UnhandledFault(members, counted, scope, first_seen))
    for is_new, most, least in ((True, 2, _NEWS_COUNT), (False, 1, max(_NOTABLE_SHARE * total.attempts, 1))):
        yield from (fault for fault in nlargest(most, faults[is_new], key=_size) if _size(fault) >= least)


def _as_of(fault: UnhandledFault, now: datetime) -> UnhandledFault:
    if not any(item.handled for item in fault.cause.items):
        return fault
    start = buckets.floor(min(fault.scope.end, now) - LATELY, buckets.MINUTE, fault.scope.project.zone)
    lately = groups.largest(fault.scope.during(start, fault.scope.end), [group.pk for group in fault.cause.groups])
    return replace(fault, is_handled_lately=bool(lately) and all(item.is_handled for item in lately))


def _size(fault: UnhandledFault) -> int:
    return fault.total.unhandled
