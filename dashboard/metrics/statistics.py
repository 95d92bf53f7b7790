"""Confidence intervals, which the tests check against statsmodels, and tests of a difference."""

from math import exp, hypot, lgamma, log, sqrt
from typing import Literal, NamedTuple

Direction = Literal["worse", "better", "unclear"]

Z_95 = 1.959963984540054
# Stricter, for headlines and advice, which test many things at once. Chance reaches it once in 15,000 tests.
Z_SURE = 4.0
# A rate over fewer than this is shown as uncertain.
THIN = 30
# No difference gets a verdict with fewer than this on a side, or with fewer events behind it.
FEWEST_TRIALS, FEWEST_EVENTS = 10, 5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Count(NamedTuple):
    hits: float
    size: float

    @property
    def rate(self) -> float:
        return self.hits / self.size


def proportion(share: float, size: float, z: float = Z_95) -> Estimate:
    """Wilson's score interval. `size` may be an effective sample size, and so need not be whole."""
    share = min(max(share, 0), 1)
    centre = share + z * z / (2 * size)
    spread = z * sqrt(share * (1 - share) / size + z * z / (4 * size * size))
    scale = 1 + z * z / size
    return Estimate(share, min((centre - spread) / scale, share), max((centre + spread) / scale, share))


def difference(baseline: Estimate, candidate: Estimate) -> Estimate:
    """Newcombe's way of joining two independent intervals into one for candidate less baseline."""
    change = candidate.value - baseline.value
    below = hypot(candidate.value - candidate.low, baseline.high - baseline.value)
    above = hypot(candidate.high - candidate.value, baseline.value - baseline.low)
    return Estimate(change, change - below, change + above)


def direction(change: Estimate) -> int:
    """1 for a clear rise, -1 for a clear fall, else 0."""
    return (change.low > 0) - (change.high < 0)


def verdict(rise: int, *, higher_is_better: bool = False) -> Direction:
    """What a `direction` or a `shift` means for the user."""
    return "unclear" if not rise else "better" if (rise > 0) == higher_is_better else "worse"


def is_enough(before: float, before_size: float, after: float, after_size: float) -> bool:
    """Whether two counts out of two sizes can show a difference. The intervals alone let one event do so."""
    if min(before_size, after_size) < FEWEST_TRIALS:
        return False
    (fewer, of_fewer), (more, _) = sorted(
        [(before, before_size), (after, after_size)], key=lambda side: side[0] / side[1]
    )
    return round(min(more, of_fewer - fewer), 6) >= FEWEST_EVENTS


def shift(before: float, before_size: float, after: float, after_size: float, z: float = Z_SURE) -> int:
    """`direction` for two counts out of two sizes."""
    if not is_enough(before, before_size, after, after_size):
        return 0
    ends = proportion(before / before_size, before_size, z), proportion(after / after_size, after_size, z)
    return direction(difference(*ends))


def log_likelihood(hits: float, size: float, rate: float) -> float:
    return (hits * log(rate) if hits > 0 else 0) + ((size - hits) * log(1 - rate) if size > hits else 0)


def log_likelihood_ratio(one: Count, other: Count) -> float:
    """Of two rates against a shared one."""
    hits, size = one.hits + other.hits, one.size + other.size
    return log_likelihood(*one, one.rate) + log_likelihood(*other, other.rate) - log_likelihood(hits, size, hits / size)


def paired_p_value(gained: int, lost: int) -> float:
    """McNemar's exact test, two-sided: how often chance splits the pairs that differ at least this unevenly."""
    size = gained + lost
    ways = (lgamma(size + 1) - lgamma(n + 1) - lgamma(size - n + 1) for n in range(min(gained, lost) + 1))
    return min(2 * sum(exp(way - size * log(2)) for way in ways), 1.0)
