"""A metric above or below a level. A budget is a level for a sum of money."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from math import copysign, isfinite
from typing import Any

from django.db.models import Max
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboard.alerts import phrases
from dashboard.alerts.conditions.base import Condition, Faults, Latest, rollup_of
from dashboard.alerts.models import Ending, Incident, Rule
from dashboard.alerts.readings import (
    CALM,
    FRESH,
    Clock,
    Figure,
    Health,
    Look,
    Needs,
    Reading,
    Suspect,
    figure_of,
    reading_of,
)
from dashboard.alerts.timeseries import Filters, Segment, Timeseries, key_of
from dashboard.metrics import no_reply
from dashboard.metrics.definitions import DURATION_METRICS, METRICS, PUBLIC_METRICS, Metric, readable
from dashboard.rollups.buckets import DAY, HOUR, MINUTE
from dashboard.rollups.measures import MEASURES
from dashboard.rollups.tables import Rollup
from dashboard.text import formatting
from ingest.core.kinds import Kind

_MARGIN = 0.2
_METRICS = (*PUBLIC_METRICS, *DURATION_METRICS)
_WEEK = 7 * DAY
# Two troubles are separate if the time between them has this many fewer failures than the level allows.
_HEALTHY_GAP = 2


def _level(rule: Rule) -> float:
    return (rule.above or 0) if rule.below is None else rule.below


def _is_past(value: float | None, level: float | None, falling: bool) -> bool:
    return value is not None and level is not None and (value < level if falling else value > level)


def _is_sum(metric: Metric) -> bool:
    return not (metric.over or metric.percentile)


def _is_budget(metric: Metric) -> bool:
    return _is_sum(metric) and metric.unit == "usd"


def clearing_level(rule: Rule) -> float:
    """Unless the rule gives one, a fifth short of the level, so that a figure near it does not flap."""
    if rule.clear_at is not None:
        return rule.clear_at
    if rule.below is None:
        return _level(rule) * (1 - _MARGIN)
    room = min(rule.below, 1 - rule.below) if METRICS[rule.metric].unit == "rate" else rule.below
    return rule.below + _MARGIN * room


def _columns(metric: Metric) -> tuple[str, ...]:
    return metric.columns if metric.percentile else (*metric.columns, metric.counted)


def _size(metric: Metric, sums: Mapping[str, float]) -> float:
    """The count that is held against the rule's minimum."""
    if metric.percentile:
        return sum(sums.values())
    is_count = metric.over in MEASURES and MEASURES[metric.over].sums == "count"
    return sums[metric.over if metric.over and is_count else metric.counted]


def _scaled(sums: Mapping[str, float], factor: float) -> dict[str, float]:
    return {name: total * factor if name.endswith("_usd") else round(total * factor) for name, total in sums.items()}


def _health(rule: Rule, sums: Mapping[str, float], least: int) -> Health:
    metric, falling = METRICS[rule.metric], rule.below is not None
    value, size = metric.value(sums), _size(metric, sums)
    if value is None or size < least:
        return "unclear"
    if _is_past(value, _level(rule), falling):
        return "bad"
    return "good" if size > 0 and not _is_past(value, clearing_level(rule), falling) else "unclear"


def _wider_starts(rule: Rule, clock: Clock) -> list[datetime]:
    """The starts of ever longer windows, for traffic that has become too thin to fill the rule's own."""
    lengths = (rule.window * 2**doublings for doublings in range(1, 14))
    return [
        (clock.minute - length).replace(minute=0) if length > HOUR else clock.minute - length
        for length in lengths
        if length <= _WEEK
    ]


def _without_version(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if name != "version"}


def _segments(look: Look, series: Timeseries, first: int, last: int) -> Iterator[tuple[Segment, bool]]:
    """Each with whether it may open an incident.

    Errors with no reply belong to no version, so they are judged last, together with the rest of their model's traffic.
    """
    rule, metric, erring = look.rule, METRICS[look.rule.metric], []
    for segment in series.segments(rule.per, rule.filters):
        if no_reply.is_version(segment.labels.get("version")):
            yield segment, True
        elif not metric.percentile and segment.sum(metric.over or metric.of, first, last) > 0:
            erring.append(_without_version(segment.labels))
    if "version" in rule.per:
        for whole in series.segments([name for name in rule.per if name != "version"], rule.filters):
            yield whole, whole.labels in erring


def _is_new_trouble(look: Look, series: Timeseries, segment: Segment, last: int) -> bool:
    """Whether the trouble went on lately, and after the segment's last incident."""
    rule, metric, previous = look.rule, METRICS[look.rule.metric], look.latest.get(segment.key)
    first = series.index(look.clock.minute - FRESH)
    if previous and previous.resolved_at and previous.resolved_at > series.edges[first]:
        first = series.index_after(previous.resolved_at)
        if not _is_sum(metric):
            return _health(rule, segment.sums(_columns(metric), first, last), 1) == "bad"
    counted = metric.columns if metric.percentile else [metric.of if rule.below is None else metric.counted]
    return any(segment.sum(column, first, last) > 0 for column in counted)


def _window_start(look: Look, metric: Metric, segment: Segment) -> datetime:
    """What a version did before it was rolled back must not open a second incident."""
    start, previous = look.clock.minute - look.rule.window, look.latest.get(segment.key)
    if previous and previous.resolved_at and previous.ending == Ending.ROLLED_BACK and not _is_sum(metric):
        return max(start, Clock(previous.resolved_at).end - CALM)
    return start


class Threshold(Condition):
    kind = "threshold"
    title = gettext_lazy("Threshold or budget")
    fields = ("metric", "above", "below", "clear_at", "window_minutes", "per")
    first_metric = "parse_failure_rate"

    def metric_choices(self) -> list[tuple[str, Any]]:
        headings = {
            "rate": _("Rates"),
            "usd": _("Money"),
            "ms": _("Latency"),
            "kind": _("Findings"),
            "count": _("Counts"),
        }
        choices: dict[str, list[tuple[str, str]]] = {heading: [] for heading in headings.values()}
        for name in _METRICS:
            choices[headings["kind" if name in set(Kind) else METRICS[name].unit]].append(
                (name, str(METRICS[name].title))
            )
        return list(choices.items())

    def usual_per(self, metric: str) -> list[str]:
        return [] if metric in METRICS and _is_budget(METRICS[metric]) else super().usual_per(metric)

    def longest_window(self, rule: Rule) -> timedelta:
        return DAY if rule.metric in METRICS and METRICS[rule.metric].percentile else _WEEK

    def faults(self, rule: Rule) -> Faults:
        yield from super().faults(rule)
        if rule.metric not in _METRICS:
            yield "metric", _("Name a metric or a kind of finding, such as parse_failure_rate or wrong_type.")
            return
        if (rule.above is None) == (rule.below is None):
            yield "above", _("Give a level to be above or a level to be below, and only one.")
        is_rate = METRICS[rule.metric].unit == "rate"
        for name in ("above", "below", "clear_at"):
            level = getattr(rule, name)
            if level is not None and not (isfinite(level) and level >= 0):
                yield name, _("A level is zero or more.")
            elif level is not None and is_rate and level > 1:
                yield name, _("A rate is at most 100%, which the API writes as 1.")
        if rule.below == 0 or (is_rate and rule.above == 1):
            yield "above" if rule.above else "below", _("Nothing can pass this level.")
        elif rule.metric in ("attempts", "executions") and rule.below is not None and rule.min_attempts >= rule.below:
            yield "min_attempts", _("With this minimum the rule can never fire. Make it lower than the level, or 0.")
        if _is_past(rule.clear_at, _level(rule), rule.below is not None):
            yield "clear_at", _("The clearing level must be on the healthy side of the firing level.")

    def describe(self, rule: Rule) -> str:
        metric = METRICS[rule.metric]
        words = {"measure": metric.title, "level": formatting.figure(_level(rule), metric.unit)}
        words["window"] = phrases.duration(rule.window)
        if rule.below is None:
            return _("%(measure)s above %(level)s over %(window)s") % words
        return _("%(measure)s below %(level)s over %(window)s") % words

    def needs(self, rule: Rule, clock: Clock, latest: Latest) -> dict[Rollup, Needs]:
        metric, moments = METRICS[rule.metric], {clock.minute - rule.window, *clock.recent_edges()}
        for incident in latest.values():
            if incident.is_open:
                moments.update(_wider_starts(rule, clock))
            elif incident.resolved_at and incident.resolved_at > clock.minute - rule.window:
                moments.add(Clock(incident.resolved_at).end - CALM)
        return {rollup_of(metric): Needs(moments, set(_columns(metric)))}

    def read(self, look: Look) -> Iterator[tuple[str, Reading]]:
        rule, clock, metric = look.rule, look.clock, METRICS[look.rule.metric]
        series, columns, falling = look.evidence.timeseries[rollup_of(metric)], _columns(metric), rule.below is not None
        last, least = series.index_after(clock.end), rule.min_attempts
        blamed: list[dict[str, str]] = []
        for segment, may_open in _segments(look, series, series.index(clock.minute - rule.window), last):
            incident = look.ongoing(segment.key)
            if not incident and not (
                may_open and look.judges(segment.key) and segment.last_seen >= clock.minute - FRESH
            ):
                continue
            first = series.index(start := _window_start(look, metric, segment))
            sums = segment.sums(columns, first, last)
            if series.edges[first] < start:
                # A preview may have only the whole hour in which the window starts.
                sums = _scaled(sums, (clock.end - start) / (series.edges[last] - series.edges[first]))
            # A longer window would flatter a sum that must stay high.
            if incident and incident.is_open and 0 < _size(metric, sums) < least and not (falling and _is_sum(metric)):
                wider = (segment.sums(columns, series.index(start), last) for start in _wider_starts(rule, clock))
                sums = next((more for more in wider if _size(metric, more) >= least), sums)
            if (health := _health(rule, sums, least)) == "bad":
                blamed.append(segment.labels)
            if incident or (
                health == "bad"
                and _is_new_trouble(look, series, segment, last)
                and not any(segment.labels.items() < labels.items() for labels in blamed)
            ):
                reading = Reading(
                    health=health,
                    labels=segment.labels,
                    metric=rule.metric,
                    figure=figure_of(metric, sums),
                    start=series.edges[first],
                    end=series.edges[last],
                    weight=sums.get(metric.of, _size(metric, sums)),
                    show=None if metric.percentile else metric.samples,
                    limit=_level(rule),
                    falling=falling,
                )
                yield segment.key, reading

    def healthy_figure(self, look: Look, incident: Incident, rest: Filters, since: datetime) -> Figure | None:
        rule, metric = look.rule, METRICS[look.rule.metric]
        # A rollback takes nothing out of a sum, so it ends only an incident about the very thing that was left.
        if _is_sum(metric) and all(value in rest.get(name, ()) for name, value in incident.labels.items()):
            return None
        series = look.evidence.timeseries[rollup_of(metric)]
        sums = series.total(rest).sums(_columns(metric), series.index(since), series.index_after(look.clock.end))
        if _is_sum(metric):
            sums = _scaled(sums, rule.window / (look.clock.end - since))
        if _health(rule, sums, 0) != "good":
            return None
        return Figure(None) if _is_sum(metric) else figure_of(metric, sums)

    def suspects(self, look: Look) -> Iterator[Suspect]:
        """The score is how many times the level an hour reached, or a longer window that ends with it."""
        rule, metric = look.rule, METRICS[look.rule.metric]
        series, level = look.evidence.timeseries[rollup_of(metric)], _level(rule) or 1e-9
        firsts = [series.index(edge - rule.window) for edge in series.edges[1:]]
        for segment in look.segments(rollup_of(metric)):
            is_version = no_reply.is_version(segment.labels.get("version"))
            key = segment.key if is_version else key_of(_without_version(segment.labels))
            for hour, value in _hourly_values(rule, segment, firsts):
                if score := value / level if rule.below is None else level / (value or 1e-9):
                    yield Suspect(score, segment, key, hour)

    def before(self, incident: Incident) -> Figure | None:
        """The day before the trouble, or for a sum the window before."""
        reading = reading_of(incident)
        metric, length = self.metric(reading), reading.end - reading.start
        end, length = (reading.start, length) if _is_sum(metric) else (incident.started_at, DAY)
        measured = self.measure(incident, [end - length, end])
        figure = figure_of(metric, measured.sums(metric.columns, 0, 1))
        return figure if measured.series and figure.value is not None else None

    def excess(self, reading: Reading, sums: Mapping[str, float], length: timedelta) -> float:
        metric, level = self.metric(reading), reading.limit or 0
        if metric.percentile:
            excess = copysign(sum(sums.values()), (metric.value(sums) or 0) - level)
        else:
            excess = sums[metric.of] - level * (
                sums[metric.over] if metric.over else length / (reading.end - reading.start)
            )
        return -excess if reading.falling else excess

    def began(self, incident: Incident) -> datetime:
        """For a sum that is too high, the minute in which it crossed the level."""
        reading = reading_of(incident)
        metric = self.metric(reading)
        if metric.over and metric.is_share_of_count:
            return self._traced_back(incident, super().began(incident))
        if reading.falling or not _is_sum(metric):
            return super().began(incident)
        edges, measured = self.by_slice(incident, reading.start, reading.end)
        past = (edge for index, edge in enumerate(edges) if measured.sum(metric.of, 0, index) > (reading.limit or 0))
        return next(past, reading.end) - MINUTE

    def _traced_back(self, incident: Incident, onset: datetime) -> datetime:
        """Thin traffic can be in trouble for hours before a window holds enough of it to fire."""
        earlier = Incident.objects.filter(rule=incident.rule, key=incident.key).aggregate(end=Max("resolved_at"))
        start = max(onset - DAY, Clock(earlier["end"]).end) if earlier["end"] else onset - DAY
        if start >= onset:
            return onset
        reading, (edges, measured) = reading_of(incident), self.by_slice(incident, start, onset)
        # Against a level near zero, no stretch would ever be clearly healthy.
        level, value = reading.limit or 0, reading.figure.value or 0
        reading = reading.changed(limit=min(level, (1 + value) / 2) if reading.falling else max(level, value / 2))
        total = 0.0
        for edge, excess in reversed(list(zip(edges, self._excesses(reading, edges, measured), strict=False))):
            if (total := total + excess) > 0:
                onset, total = edge, 0
            elif total < -_HEALTHY_GAP:
                break
        return onset

    def after_edit(self, incident: Incident, now: datetime) -> Reading | None:
        reading, rule = reading_of(incident), incident.rule
        assert rule
        if reading.falling != (rule.below is not None):
            return None
        if reading.limit == _level(rule):
            return reading
        value = self.lately(incident, now).value
        still_past = _is_past(reading.figure.value if value is None else value, _level(rule), reading.falling)
        return reading.changed(limit=_level(rule)) if still_past else None

    def is_budget(self, reading: Reading) -> bool:
        return _is_budget(self.metric(reading))

    def headline(self, incident: Incident, figure: Figure, subject: str) -> str:
        reading = reading_of(incident)
        is_now = not incident.resolved_at and _is_past(figure.value, reading.limit, reading.falling)
        value = figure.value if is_now else reading.figure.value
        if subject:
            pattern = (
                _("%(measure)s is %(value)s on %(subject)s")
                if is_now
                else _("%(measure)s was %(value)s on %(subject)s")
            )
        else:
            pattern = _("%(measure)s is %(value)s") if is_now else _("%(measure)s was %(value)s")
        text = pattern % {
            "measure": self.metric(reading).title,
            "value": self.amount(reading, value),
            "subject": subject,
        }
        if not _is_past(value, reading.limit, reading.falling):
            return text
        pattern = _("%(text)s, below %(level)s") if reading.falling else _("%(text)s, above %(level)s")
        return pattern % {"text": text, "level": self.amount(reading, reading.limit)}


def _hourly_values(rule: Rule, segment: Segment, firsts: list[int]) -> Iterator[tuple[int, float]]:
    """For each hour with traffic. A rate is damped where there are few attempts, as those decide nothing."""
    metric = METRICS[rule.metric]
    hours = sorted({hour for series in segment.series for hour in series.slices})
    if metric.percentile:
        yield from ((hour, metric.value(segment.sums(metric.columns, firsts[hour], hour + 1)) or 0) for hour in hours)
        return
    counted, sizes = segment.running(metric.of), segment.running(metric.over or metric.counted)
    unit = readable(metric.of, 1) / readable(metric.over or "attempts", 1)
    damping = rule.min_attempts if metric.is_share_of_count and rule.below is None else 0
    for hour in hours:
        size = sizes[hour + 1] - sizes[firsts[hour]] + damping if metric.over else 1
        if size > 0:
            yield hour, unit * (counted[hour + 1] - counted[firsts[hour]]) / size
