"""What a kind of rule must provide, with the defaults that suit most kinds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgspec
from django.utils.functional import Promise
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from dashboard.alerts import phrases, timeseries
from dashboard.alerts.models import Incident, Rule
from dashboard.alerts.readings import (
    FRESH,
    Clock,
    Diagnosis,
    Figure,
    Look,
    Needs,
    Reading,
    Suspect,
    figure_of,
    narrowed,
    reading_of,
)
from dashboard.alerts.timeseries import TOOL, Filters, Segment
from dashboard.metrics import statistics
from dashboard.metrics.definitions import METRICS, Metric
from dashboard.metrics.scope import Scope
from dashboard.rollups import buckets
from dashboard.rollups.buckets import DAY, HOUR, MINUTE
from dashboard.rollups.tables import DURATIONS, EXECUTIONS, LATENCY, TOTALS, Rollup
from dashboard.text import findings, formatting
from dashboard.text.links import evidence

Latest = Mapping[str, Incident]
# The name of a rule's field, and what is wrong with it.
Faults = Iterator[tuple[str, str]]

_LONGEST_CALM = 30 * MINUTE
_ERROR_METRICS = ("error_rate", "provider_errors", "provider_error")
# These count a chain as lost, which it may not be until its retries have had their time.
_NEED_SETTLED_CHAINS = frozenset(
    {
        *("lost_chains", "repairable_lost_chains", "wasted_retries", "wasted_cost_usd", "wasted_retry_cost_usd"),
        "priced_successes",
    }
)


class Samples(NamedTuple):
    """A link to the page that lists what an incident counted."""

    text: str
    start: datetime
    params: dict[str, Any]
    page: str = "samples"


def rollup_of(metric: Metric) -> Rollup:
    if metric.is_of_executions:
        return DURATIONS if metric.percentile else EXECUTIONS
    return LATENCY if metric.percentile else TOTALS


def waits_for_chains(rule: Rule) -> bool:
    return rule.metric in METRICS and not _NEED_SETTLED_CHAINS.isdisjoint(METRICS[rule.metric].columns)


def is_of_executions(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].is_of_executions


def clock_for(rule: Rule, now: datetime) -> Clock:
    """Rules on lost chains lag until retries are in. So do levels for unhandled failures, which await the next step."""
    if rule.above is not None and rule.metric in ("unhandled_failures", "unhandled_failure_rate"):
        return Clock(now).answered()
    return Clock(now).settled() if waits_for_chains(rule) else Clock(now)


class Condition(ABC):
    # Its name in the API and the database.
    kind: str
    title: str | Promise
    # The fields of `Rule` that it uses besides those that every rule has. The form shows these.
    fields: tuple[str, ...] = ()
    first_metric = ""
    minimum_help: str | Promise = gettext_lazy("Fewer attempts decide nothing.")
    # It fires when attempts are missing, so it has no failures to show and cannot trust figures that lag.
    watches_absence = False
    # It is about one failure. A rate that has the same cause says more, and heads their message.
    is_detail = False
    # It has a notion of normal, which someone can move to the present level.
    can_accept = False
    minutes_between_replayed_looks = 5

    # Rules.

    def metric_choices(self) -> list[tuple[str, Any]]:
        return []

    def usual_per(self, metric: str) -> list[str]:
        if not metric:
            return []
        if is_of_executions(metric):
            return [TOOL]
        return ["provider", "model"] if metric in _ERROR_METRICS else ["model", "version"]

    def longest_window(self, rule: Rule) -> timedelta:
        """Only totals are kept by the minute for longer."""
        return DAY

    def faults(self, rule: Rule) -> Faults:
        """Also puts the rule in its usual form."""
        if "above" not in self.fields and (rule.above, rule.below, rule.clear_at) != (None, None, None):
            yield "above", _("Only a threshold rule has levels.")
        if "metric" not in self.fields and rule.metric:
            yield "metric", _("This kind of rule has no metric.")
        if "per" not in self.fields and rule.per:
            yield "per", _("This kind of rule cannot be judged apart by dimension.")
        for name in ("per", "filters"):
            if TOOL in getattr(rule, name) and not is_of_executions(rule.metric):
                yield name, _("Only a metric of executions, such as execution_error_rate, is known for each tool.")
        if rule.metric in _ERROR_METRICS and "version" in rule.per:
            yield "per", _("An error names no model version. Judge errors per provider and model.")
        if rule.window > (longest := self.longest_window(rule)):
            yield "window_minutes", _("For this rule the window is at most %d minutes.") % (longest // MINUTE)

    @abstractmethod
    def describe(self, rule: Rule) -> str: ...

    # Evaluation. Only `subjects` may query, as a replay calls the rest for every look.

    def idle_after(self, rule: Rule, latest: Latest) -> timedelta:
        """How long the project can be without traffic before the rule has nothing left to do."""
        return max(FRESH, rule.window) if any(incident.is_open for incident in latest.values()) else FRESH

    def subjects(self, rule: Rule, latest: Latest, since: datetime) -> dict[str, Any]:
        """For a rollup with a key, such as a failure group or a tool: the rows to load figures for, by id."""
        return {}

    @abstractmethod
    def needs(self, rule: Rule, clock: Clock, latest: Latest) -> dict[Rollup, Needs]: ...

    @abstractmethod
    def read(self, look: Look) -> Iterator[tuple[str, Reading]]:
        """A reading for each segment, by its key. One that is left out counts as unclear."""

    def healthy_figure(self, look: Look, incident: Incident, rest: Filters, since: datetime) -> Figure | None:
        """After a rollback: the figure of the traffic that is left, if that is healthy."""
        return None

    def suspects(self, look: Look) -> Iterator[Suspect] | None:
        """Where a preview should look, given evidence by the hour. None is everywhere."""
        return None

    # Incidents.

    def metric(self, reading: Reading) -> Metric:
        """What the incident's headline, figures and chart measure."""
        return METRICS[reading.metric]

    def measure(self, incident: Incident, edges: Sequence[datetime], filters: Filters | None = None) -> Segment:
        """The sums behind the incident's metric, between sorted edges, in its own traffic unless given `filters`."""
        reading = reading_of(incident)
        metric, filters = self.metric(reading), filters or narrowed(incident.filters, reading.labels)
        return timeseries.load(rollup_of(metric), incident.project, edges, (), metric.columns, filters).total({})

    def current(self, incident: Incident, now: datetime) -> Figure:
        return self.calm(incident, now) or self.lately(incident, now)

    def lately(self, incident: Incident, now: datetime) -> Figure:
        """Over the rule's window. A rate leaves out the time before the trouble, which would water it down."""
        assert incident.rule
        metric, clock = self.metric(reading_of(incident)), clock_for(incident.rule, now)
        start = clock.minute - incident.rule.window
        if metric.is_share_of_count:
            start = max(start, min(incident.started_at, clock.minute))
        return self.figure_between(incident, start, clock.end)

    def figure_between(self, incident: Incident, start: datetime, end: datetime) -> Figure:
        metric = self.metric(reading_of(incident))
        return figure_of(metric, self.measure(incident, [start, end]).sums(metric.columns, 0, 1))

    def calm(self, incident: Incident, now: datetime) -> Figure | None:
        """A rate since its last bad minute, if it has clearly been healthy since then.

        A call that times out is recorded late, so the newest minutes can spoil a calm but cannot prove one.
        """
        reading, clock = reading_of(incident), Clock(now)
        metric, start = self.metric(reading), max(incident.started_at, clock.minute - _LONGEST_CALM)
        if not (metric.over and metric.is_share_of_count) or start >= clock.settled().end:
            return None
        edges, measured = self.by_slice(incident, start, clock.end)
        excesses = self._excesses(reading, edges, measured)
        first = max((index + 1 for index, excess in enumerate(excesses) if excess > 0), default=0)
        first += self._is_partly_bad(reading, measured, first, range(first + 1, len(excesses)))
        settled = measured.sums(metric.columns, first, max(edges.index(clock.settled().end), first))
        if (size := settled[metric.over]) <= 0:
            return None
        rate = statistics.proportion(settled[metric.of] / size, size)
        at_worst = {**settled, metric.of: size * (rate.low if reading.falling else rate.high)}
        if self.excess(reading, at_worst, clock.settled().end - edges[first]) >= 0:
            return None
        figure = figure_of(metric, measured.sums(metric.columns, first, len(excesses)))
        return msgspec.structs.replace(figure, calm_minutes=(now - edges[first]) // MINUTE)

    def from_onset(self, incident: Incident) -> Reading:
        """The reading that fired. A rate leaves out what came before the trouble."""
        reading, start = reading_of(incident), incident.started_at
        if not (metric := self.metric(reading)).is_share_of_count or start <= reading.start:
            return reading
        sums = self.measure(incident, [start, reading.end]).sums(metric.columns, 0, 1)
        # Records that came since the rule looked may have cleared these minutes.
        is_bad = self.excess(reading, sums, reading.end - start) > 0
        return reading.changed(start=start, figure=figure_of(metric, sums)) if is_bad else reading

    def before(self, incident: Incident) -> Figure | None:
        return reading_of(incident).before

    def excess(self, reading: Reading, sums: Mapping[str, float], length: timedelta) -> float:
        """Positive if a slice of time with these sums was in trouble, and negative if it was healthy."""
        return sums[self.metric(reading).of]

    def by_slice(self, incident: Incident, start: datetime, end: datetime) -> tuple[list[datetime], Segment]:
        step = MINUTE if end - start <= DAY + HOUR else HOUR
        edges = [
            start,
            *(edge for edge in buckets.starts(start, end, step, incident.project.zone) if edge > start),
            end,
        ]
        return edges, self.measure(incident, edges)

    def _excesses(self, reading: Reading, edges: Sequence[datetime], measured: Segment) -> list[float]:
        columns = self.metric(reading).columns
        return [
            self.excess(reading, measured.sums(columns, index, index + 1), last - first)
            for index, (first, last) in enumerate(pairwise(edges))
        ]

    def _is_partly_bad(self, reading: Reading, measured: Segment, index: int, healthy: range) -> bool:
        """A slice in which the trouble began or ended can look healthy, yet be clearly worse than those that are."""
        metric = self.metric(reading)
        if not (metric.over and metric.is_share_of_count and healthy):
            return False
        sides = (healthy.start, healthy.stop), (index, index + 1)
        counts = (measured.sum(column, *side) for side in sides for column in (metric.of, metric.over))
        return statistics.shift(*counts) == (-1 if reading.falling else 1)

    def began(self, incident: Incident) -> datetime:
        """When the trouble itself began: the newest moment from which the excess is greatest."""
        reading = reading_of(incident)
        edges, measured = self.by_slice(incident, reading.start, reading.end)
        running = list(accumulate(self._excesses(reading, edges, measured), initial=0))
        first = min(reversed(range(len(edges) - 1)), key=running.__getitem__)
        return edges[first - self._is_partly_bad(reading, measured, first - 1, range(first - 1))]

    def ended(self, incident: Incident, now: datetime) -> datetime:
        """When the trouble itself ended: the oldest moment up to which the excess is greatest."""
        reading, start = reading_of(incident), incident.started_at
        edges, measured = self.by_slice(incident, start, max(Clock(now).end, start + MINUTE))
        running = list(accumulate(self._excesses(reading, edges, measured), initial=0))
        last = max(range(1, len(edges)), key=running.__getitem__)
        return min(edges[last + self._is_partly_bad(reading, measured, last, range(last + 1, len(edges) - 1))], now)

    def after_edit(self, incident: Incident, now: datetime) -> Reading | None:
        """The open incident's reading under its edited rule. None if the rule would not fire on it."""
        return reading_of(incident)

    def is_budget(self, reading: Reading) -> bool:
        """Money that is spent stays spent, so a budget shares its cause with nothing else."""
        return False

    def samples(self, reading: Reading, scope: Scope) -> Samples:
        if (metric := self.metric(reading)).is_of_executions:
            page, params = evidence(metric)
            return Samples(_("Runs"), scope.start, params, page)
        if reading.show == "no_calls":
            return Samples(_("Replies without a call"), scope.start, {"show": reading.show, "kept": 1})
        return Samples(_("Samples"), scope.start, {"show": reading.show, "group": reading.group_id})

    # Words.

    @abstractmethod
    def headline(self, incident: Incident, figure: Figure, subject: str) -> str:
        """`figure` is the newest one, and `subject` names the segment or is empty."""

    def amount(self, reading: Reading, value: float | None) -> str:
        return formatting.figure(value, self.metric(reading).unit)

    def counts(self, reading: Reading, figure: Figure) -> str:
        over = self.metric(reading).over or ""
        if figure.out_of is None:
            return ""
        if over == "chains":
            pattern = _("%(count)s of %(all)s operations")
        elif over == "executions":
            pattern = _("%(count)s of %(all)s executions")
        elif over.startswith("first_"):
            pattern = _("%(count)s of %(all)s first attempts")
        else:
            pattern = _("%(count)s of %(all)s attempts")
        text = pattern % {"count": formatting.count(figure.count), "all": formatting.count(figure.out_of)}
        if not figure.calm_minutes:
            return text
        length = phrases.duration(figure.calm_minutes * MINUTE)
        return _("%(counts)s in the last %(length)s") % {"counts": text, "length": length}

    def figure_text(self, reading: Reading, figure: Figure) -> str:
        amount, counts = self.amount(reading, figure.value), self.counts(reading, figure)
        return f"{amount} ({counts})" if counts else amount

    def recovery(self, reading: Reading, value: float) -> str:
        words = {"measure": self.metric(reading).title, "value": self.amount(reading, value)}
        return _("%(measure)s is now %(value)s.") % words

    def advice(self, reading: Reading, found: Diagnosis) -> str:
        if found.errors:
            return _(
                "The fault is in the tool or in what it calls. Open one of the runs, and check the tool's logs and "
                "its latest deploy."
            )
        if reading.show == "no_calls":
            return _(
                "Read the replies without a call. If they only promise one, pin the earlier version or force a call "
                "with tool_choice. If a relay serves them, check that it passes the tools on."
            )
        return findings.advice(found.culprits[0].kind, found.culprits[0].cause) if found.culprits else ""


def attempts_text(figure: Figure) -> str:
    count = round(figure.value or 0)
    return ngettext("%s attempt", "%s attempts", count) % formatting.count(count)
