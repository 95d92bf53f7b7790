"""A rate that is worse than in the segment's own past, or than in the version or release before it."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboard.alerts.conditions import detector
from dashboard.alerts.conditions.base import Condition, Faults, Latest, clock_for, rollup_of
from dashboard.alerts.conditions.detector import FEWEST_HITS, LOOK_BACK, SMALLEST_BASELINE, Counts, Rise
from dashboard.alerts.conditions.regression_metrics import SIGNALS, Signal, watched
from dashboard.alerts.models import Ending, Incident, Rule
from dashboard.alerts.readings import CALM, FRESH, Clock, Figure, Look, Needs, Reading, Suspect, figure_of, reading_of
from dashboard.alerts.timeseries import Filters, Segment, has_stand_in
from dashboard.metrics import no_reply
from dashboard.metrics.definitions import Metric
from dashboard.metrics.statistics import Count, log_likelihood_ratio
from dashboard.rollups import buckets
from dashboard.rollups.tables import Rollup
from ingest.series import OTHER

PAST = timedelta(days=7)
# A kind that accounts for this much of a rise names it better than "bad replies" does.
_MOSTLY = 0.8
# Two rates whose log-likelihood ratio is less than this differ by no more than chance.
_ALIKE = 2
# A preview looks at the hours in which this many more bad events than expected have added up.
_SUSPICIOUS, _PROBABLE = 4, 16


def _succession(rule: Rule) -> str | None:
    """The dimension along which a segment has a predecessor."""
    return next((name for name in ("release", "version") if name in rule.per), None)


def _rollup(rule: Rule) -> Rollup:
    return rollup_of(SIGNALS[rule.metric].metric)


def _earliest(rule: Rule, clock: Clock) -> datetime:
    return buckets.floor(clock.now - PAST, buckets.DAY, rule.project.zone)


def _figure(signal: Signal, count: Count) -> Figure:
    shown = count.size - count.hits if signal.inverted else count.hits
    return Figure(shown / count.size, shown, count.size)


def _count(signal: Signal, figure: Figure | None) -> Count:
    assert figure and figure.count is not None and figure.out_of
    return Count(figure.out_of - figure.count if signal.inverted else figure.count, figure.out_of)


def _midpoint(reading: Reading) -> float:
    """Halfway from the baseline to the figure at which it fired."""
    assert reading.before
    return ((reading.before.value or 0) + (reading.figure.value or 0)) / 2


class _Search:
    """One look's search for rises and recoveries."""

    def __init__(self, look: Look) -> None:
        self.look, self.rule, self.series = look, look.rule, look.evidence.timeseries[_rollup(look.rule)]
        clock, index = look.clock, self.series.index
        self.earliest, self.end = index(_earliest(look.rule, clock)), self.series.index_after(clock.end)
        self.fresh, calm = index(clock.minute - FRESH), index(clock.minute - CALM)
        self.ladder = sorted({index(moment) for moment in detector.onsets(clock.now)}, reverse=True)
        self.calm_ladder = [rung for rung in self.ladder if rung <= calm]
        self.signals = {name: SIGNALS[name] for name in watched(look.rule.metric)}
        self.segments = [
            one for one in look.segments(_rollup(look.rule)) if no_reply.is_version(one.labels.get("version"))
        ]

    def counts(self, segment: Segment, signal: Signal) -> Counts:
        return Counts(segment.running(signal.bad), segment.running(signal.size), self.end)

    def left_broken(self, segment: Segment) -> bool:
        """Whether it had an incident that neither recovered nor was accepted."""
        last = self.look.latest.get(segment.key)
        if last and last.resolved_at and last.ending == Ending.ROLLED_BACK:
            # If it still serves, the fault lay in something else that was rolled back.
            return segment.last_seen < last.resolved_at
        return bool(last and last.fired_at and last.ending not in (Ending.RECOVERED, Ending.ACCEPTED))

    def predecessor(self, segment: Segment, born_after: datetime) -> Segment | None:
        name = _succession(self.rule)
        if not name or segment.first_seen < born_after or segment.labels[name] in ("", OTHER):
            return None
        size = SIGNALS[self.rule.metric].size
        earlier = (
            other
            for other in self.segments
            if other.first_seen < segment.first_seen
            and other.labels | {name: segment.labels[name]} == segment.labels
            and other.sum(size, self.earliest, self.end) >= SMALLEST_BASELINE
        )
        return max(earlier, key=lambda other: (not self.left_broken(other), other.first_seen), default=None)

    def baselines(self, segment: Segment) -> Iterator[tuple[Mapping[str, int | Count], tuple[str, str] | None]]:
        """What to compare with, in order: a baseline for each signal, and the predecessor that it comes from."""
        rule, last, past = self.rule, self.look.latest.get(segment.key), self.earliest
        accepted = last is not None and last.ending == Ending.ACCEPTED
        if last and accepted:
            past = max(past, self.series.index(last.started_at))
        elif last and last.resolved_at:
            # The segment's own past now holds the trouble, so it is also held to what was normal before that.
            first = reading_of(last)
            signal = SIGNALS[first.metric]
            has_no_past = segment.sum(signal.size, past, self.fresh) < SMALLEST_BASELINE
            if last.resolved_at > self.series.edges[past] or has_no_past:
                yield {first.metric: _count(signal, first.before)}, first.against
        if rule.baseline != Rule.Baseline.PREDECESSOR or accepted:
            yield dict.fromkeys(self.signals, past), None
        if rule.baseline != Rule.Baseline.PAST and not accepted:
            older, name = self.predecessor(segment, self.look.clock.now - LOOK_BACK), _succession(rule)
            if older and name:
                whole = {key: self.counts(older, one).between(past, self.end) for key, one in self.signals.items()}
                yield whole, (name, older.labels[name])

    def rises(self, segment: Segment, baselines: Mapping[str, int | Count]) -> dict[str, Rise]:
        """Each signal that rose after the segment's last incident, and is still up."""
        ladder, last, found = self.ladder, self.look.latest.get(segment.key), {}
        if last and last.resolved_at:
            clear = Clock(last.resolved_at).end - CALM if last.ending == Ending.ROLLED_BACK else last.resolved_at
            ladder = [rung for rung in ladder if self.series.edges[rung] >= clear]
        for name, baseline in baselines.items():
            signal = SIGNALS[name]
            counts, options = self.counts(segment, signal), (signal.sensitivity, self.rule.min_attempts)
            if counts.hits[self.end] <= counts.hits[self.fresh]:
                continue
            rise = detector.rise(counts, ladder, baseline, *options)
            if rise and not detector.fall(counts, self.calm_ladder, rise.onset, rise.before, *options):
                found[name] = rise
        return found

    def risen(self, segment: Segment, signal: Signal, rise: Rise) -> tuple[Count, int]:
        """The figure to report, and where it ends. Faulty calls that await an answer flatter the last minutes."""
        answered = max(self.series.index(self.look.clock.answered().end), rise.onset)
        settled = self.counts(segment, signal).between(rise.onset, answered)
        if has_stand_in(signal.bad) and settled.hits >= FEWEST_HITS and settled.rate > rise.after.rate:
            return settled, answered
        return rise.after, self.end

    def opening(self, segment: Segment) -> Reading | None:
        for baselines, against in self.baselines(segment):
            if rises := self.rises(segment, baselines):
                weights = {
                    name: rise.evidence * (_MOSTLY if name == self.rule.metric else 1) for name, rise in rises.items()
                }
                name = max(weights, key=weights.__getitem__)
                signal, rise = SIGNALS[name], rises[name]
                after, end = self.risen(segment, signal, rise)
                return Reading(
                    health="bad",
                    labels=segment.labels,
                    metric=name,
                    figure=_figure(signal, after),
                    start=self.series.edges[rise.onset],
                    end=self.series.edges[end],
                    weight=rise.evidence,
                    show="no_calls" if signal.inverted else signal.bad,
                    before=_figure(signal, rise.before),
                    against=against,
                    falling=signal.inverted,
                )
        return None

    def recovery(self, segment: Segment, incident: Incident) -> Reading | None:
        """Against the baseline that the incident opened with, which the trouble itself has not moved."""
        first = reading_of(incident)
        signal = SIGNALS[first.metric]
        counts, onset = self.counts(segment, signal), max(self.series.index(incident.started_at), self.earliest)
        if counts.between(self.fresh, self.end).size <= 0:
            return None
        before, least = _count(signal, first.before), self.rule.min_attempts
        since = detector.fall(counts, self.calm_ladder, onset, before, signal.sensitivity, least)
        return since and first.changed(health="good", figure=_figure(signal, since))

    def suspects(self, segment: Segment) -> Iterator[Suspect]:
        """A cumulative sum, by the hour, of the bad events beyond halfway to a rate that would matter."""
        older = self.predecessor(segment, self.look.clock.now - PAST - LOOK_BACK)
        if not older and self.rule.baseline == Rule.Baseline.PREDECESSOR:
            return
        for signal in self.signals.values():
            hits, sizes, end = self.counts(segment, signal)
            if hits[end] < FEWEST_HITS:
                continue
            inherited = self.counts(older, signal).between(0, end) if older else Count(0, 0)
            # Its predecessor's rate counts for as much as all of its own traffic.
            prior_hits, prior_size = (inherited.rate * sizes[end], sizes[end]) if inherited.size > 0 else (0, 0)
            surplus, (odds, gap) = 0.0, (signal.sensitivity.odds, signal.sensitivity.gap)
            for hour in range(end):
                bad, earlier = hits[hour + 1] - hits[hour], surplus
                if not (bad or surplus) or (known := sizes[hour] + prior_size) <= 0:
                    continue
                usual = (hits[hour] + prior_hits) / known
                allowed = usual + max((odds - 1) * usual * (1 - usual), gap) / 2
                surplus = max(min(surplus, _PROBABLE) + bad - allowed * (sizes[hour + 1] - sizes[hour]), 0)
                if bad and surplus >= _SUSPICIOUS:
                    # The hour in which it began is the one worth replaying closely.
                    yield Suspect(surplus / _PROBABLE if earlier < _PROBABLE else 0.1, segment, segment.key, hour)


class Regression(Condition):
    kind = "regression"
    title = gettext_lazy("Regression")
    fields = ("metric", "baseline", "per")
    first_metric = "unhandled_bad_replies"
    can_accept = True
    # A look costs far more than one at a threshold, and misses nothing by coming less often.
    minutes_between_replayed_looks = 15

    def metric_choices(self) -> list[tuple[str, Any]]:
        return [(name, signal.title) for name, signal in SIGNALS.items()]

    def longest_window(self, rule: Rule) -> timedelta:
        return PAST

    def faults(self, rule: Rule) -> Faults:
        yield from super().faults(rule)
        if rule.metric not in SIGNALS:
            yield "metric", _("A regression rule watches one of %s.") % ", ".join(SIGNALS)
        if not _succession(rule):
            if rule.baseline == Rule.Baseline.PREDECESSOR:
                yield "per", _("To have a predecessor, the rule must be judged per version or per release.")
            rule.baseline = Rule.Baseline.PAST

    def describe(self, rule: Rule) -> str:
        words = {"measure": SIGNALS[rule.metric].title, "baseline": Rule.Baseline(rule.baseline).label.lower()}
        return _("%(measure)s worse than %(baseline)s") % words

    def needs(self, rule: Rule, clock: Clock, latest: Latest) -> dict[Rollup, Needs]:
        earliest = _earliest(rule, clock)
        starts = {incident.started_at for incident in latest.values() if earliest < incident.started_at < clock.end}
        columns = {column for name in watched(rule.metric) for column in SIGNALS[name].columns}
        moments = {earliest, *detector.onsets(clock.now), *starts, clock.answered().end, clock.end}
        return {_rollup(rule): Needs(moments, columns)}

    def read(self, look: Look) -> Iterator[tuple[str, Reading]]:
        search = _Search(look)
        for segment in search.segments:
            if look.judges(segment.key) and segment.last_seen >= look.clock.minute - FRESH:
                last = look.latest.get(segment.key)
                if reading := search.recovery(segment, last) if last and last.is_open else search.opening(segment):
                    yield segment.key, reading

    def healthy_figure(self, look: Look, incident: Incident, rest: Filters, since: datetime) -> Figure | None:
        first, series = reading_of(incident), look.evidence.timeseries[_rollup(look.rule)]
        signal, others = SIGNALS[first.metric], series.total(rest)
        counts = Counts(others.running(signal.bad), others.running(signal.size), series.index_after(look.clock.end))
        now, before = counts.between(series.index(since), counts.end), _count(signal, first.before)
        if now.size <= 0 or now.rate > (before.rate + _count(signal, first.figure).rate) / 2:
            return None
        is_normal = now.rate < signal.sensitivity.raised(before.rate) or log_likelihood_ratio(before, now) < _ALIKE
        return _figure(signal, now) if is_normal else None

    def suspects(self, look: Look) -> Iterator[Suspect]:
        search = _Search(look)
        return (suspect for segment in search.segments for suspect in search.suspects(segment))

    def metric(self, reading: Reading) -> Metric:
        return SIGNALS[reading.metric].metric

    def lately(self, incident: Incident, now: datetime) -> Figure:
        """Over the last 15 minutes, or as much longer as it takes to show a rise of the size that fired."""
        assert incident.rule
        reading, clock = reading_of(incident), clock_for(incident.rule, now)
        signal, began = SIGNALS[reading.metric], min(incident.started_at, clock.minute)
        starts = sorted({max(clock.minute - FRESH * 4**step, began) for step in range(5)})
        measured, enough = (
            self.measure(incident, [*starts, clock.end]),
            FEWEST_HITS / _count(signal, reading.figure).rate,
        )
        for first in reversed(range(len(starts))):
            sums = measured.sums(signal.metric.columns, first, len(starts))
            if not 0 < sums[signal.size] < max(enough, incident.rule.min_attempts):
                break
        return figure_of(signal.metric, sums)

    def excess(self, reading: Reading, sums: Mapping[str, float], length: timedelta) -> float:
        signal = SIGNALS[reading.metric]
        excess = sums[signal.metric.of] - _midpoint(reading) * sums[signal.size]
        return -excess if reading.falling else excess

    def headline(self, incident: Incident, figure: Figure, subject: str) -> str:
        reading = reading_of(incident)
        assert reading.before
        is_still_worse = figure.value is not None and (figure.value < _midpoint(reading)) == reading.falling
        words = {
            "measure": self.metric(reading).title,
            "before": self.amount(reading, reading.before.value),
            "after": self.amount(reading, (figure if is_still_worse else reading.figure).value),
        }
        if reading.falling:
            text = _("%(measure)s fell from %(before)s to %(after)s") % words
        else:
            text = _("%(measure)s rose from %(before)s to %(after)s") % words
        return _("%(text)s on %(subject)s") % {"text": text, "subject": subject} if subject else text
