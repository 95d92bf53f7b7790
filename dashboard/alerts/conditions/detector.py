"""Finds when the rate of some bad event rose, and when it fell back.

Each look tries a list of moments (the ladder) as the onset, and compares two models: one rate throughout, or one before
and another after. That is a CUSUM test with both rates estimated. It keeps no state, so late records are counted too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import log
from typing import NamedTuple

from dashboard.metrics.statistics import Count, log_likelihood, log_likelihood_ratio
from dashboard.rollups.buckets import HOUR, MINUTE

LOOK_BACK = timedelta(days=3)
_MINUTES_BACK = sorted({*range(16), *(round(15 * 1.12**step) for step in range(25))})
_HOURS_BACK = (4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 30, 36, 48, 60, 72)

FEWEST_HITS = 5
SMALLEST_BASELINE = 100
# Once a rise is sure, less will do to date it. A young series' baseline would otherwise reach into the trouble.
_SMALLEST_FOR_ONSET = 30
# Stretches of about this many attempts need the least evidence. Asking more of shorter and longer ones cuts false
# alarms, and only delays rises that are so large or so slow that a few more attempts hardly matter.
_FAVOURED = 400, 600
_MOST_LENGTH_COST = 2.5
_SURE_OF_FALL = 10
_SURE_OF_NORMAL = 6


@dataclass(frozen=True)
class Sensitivity:
    """With enough traffic any drift is significant, so a rise must also be large enough to matter."""

    odds: float = 2
    gap: float = 0.005
    # The log-likelihood ratio that a rise needs. `benchmarks.alert_simulation` measures its effect.
    evidence: float = 11.3

    def raised(self, rate: float) -> float:
        return min(max(self.odds * rate / (1 + (self.odds - 1) * rate), rate + self.gap), 1 - 1e-9)


class Counts(NamedTuple):
    """Running totals of the bad events and of the chances for one, and the index that stands for now."""

    hits: Sequence[float]
    sizes: Sequence[float]
    end: int

    def between(self, first: int, last: int) -> Count:
        return Count(self.hits[last] - self.hits[first], self.sizes[last] - self.sizes[first])


class Rise(NamedTuple):
    onset: int
    before: Count
    after: Count
    evidence: float


def onsets(now: datetime) -> list[datetime]:
    """The ladder, newest first: about an eighth further back at each rung."""
    minute = now.astimezone(UTC).replace(second=0, microsecond=0)
    hour = minute.replace(minute=0)
    return [*(minute - back * MINUTE for back in _MINUTES_BACK), *(hour - back * HOUR for back in _HOURS_BACK)]


def _surcharge(size: float) -> float:
    shortest, longest = _FAVOURED
    return 2.5 * log(max(shortest / size, 1)) + min(2 * log(max(size / longest, 1)), _MOST_LENGTH_COST)


def _least_ratio(whole: Count, sensitivity: Sensitivity) -> float:
    """A lower bound on the ratio of the rates after and before any rise, used to skip onsets quickly."""
    return max(0.999 * sensitivity.raised(whole.rate) / whole.rate, 1) if 0 < whole.hits < whole.size else 1


def rise(
    counts: Counts, ladder: Sequence[int], baseline: int | Count, sensitivity: Sensitivity, least: int
) -> Rise | None:
    """The likeliest rise, if there is one. `baseline` is the index where the series' own past starts, or a count."""
    hits, sizes, end = counts
    best: Rise | None = None
    convinced = False
    ratio = _least_ratio(counts.between(baseline, end) if isinstance(baseline, int) else baseline, sensitivity)
    for onset in ladder:
        bad, size = hits[end] - hits[onset], sizes[end] - sizes[onset]
        if bad < FEWEST_HITS or size < least or size < bad:
            continue
        if isinstance(baseline, int):
            usual_bad, usual_size = hits[onset] - hits[baseline], sizes[onset] - sizes[baseline]
        else:
            usual_bad, usual_size = baseline
        # The second test only saves time.
        if usual_size < _SMALLEST_FOR_ONSET or bad * usual_size <= ratio * usual_bad * size:
            continue
        if bad / size < sensitivity.raised(usual_bad / usual_size):
            continue
        before, after = Count(usual_bad, usual_size), Count(bad, size)
        evidence = log_likelihood_ratio(before, after)
        convinced |= usual_size >= SMALLEST_BASELINE and evidence >= sensitivity.evidence + _surcharge(size)
        if not best or evidence > best.evidence:
            best = Rise(onset, before, after, evidence)
    return best if convinced else None


def fall(
    counts: Counts, ladder: Sequence[int], onset: int, before: Count, sensitivity: Sensitivity, least: int
) -> Count | None:
    """The newest stretch which shows that the rate is back to what it was before the onset."""
    raised = sensitivity.raised(before.rate)
    for start in ladder:
        if start <= onset:
            break
        during, since = counts.between(onset, start), counts.between(start, counts.end)
        if since.size < max(least, 1) or since.rate > (before.rate + raised) / 2:
            continue
        fell = during.size > 0 and during.rate > since.rate and log_likelihood_ratio(during, since) >= _SURE_OF_FALL
        if (
            fell
            or log_likelihood(*since, max(before.rate, since.rate)) - log_likelihood(*since, raised) >= _SURE_OF_NORMAL
        ):
            return since
    return None
