"""Finds the stretch of time in which a tool was failing, from its errors and executions in each slice."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dashboard.metrics import statistics
from dashboard.metrics.statistics import Z_95, Z_SURE, Count, Estimate

# A tool is failing while more than this share of its executions are errors.
_TOLERATED = 0.1
FEWEST_ERRORS = 5
# A rise has this many times the rate of the other slices, and more evidence than chance gives to any stretch.
_LEAST_RATIO, _LEAST_EVIDENCE = 1.5, 13


class Slice(NamedTuple):
    start: datetime
    end: datetime
    errors: int
    executions: int


def trouble(slices: Sequence[Slice]) -> Sequence[Slice]:
    """The stretch of failing that is still going on, or else the clearest. It is empty if there was none."""
    if not _is_failing(stretch := _ongoing(slices) or _clearest_rise(slices)):
        return ()
    # The slices in which it began and ended are partly healthy. The newest is left to show a recovery.
    before, after = around(stretch, slices)
    usual = rate([*before, *after])

    def raised(edge: Sequence[Slice]) -> Sequence[Slice]:
        return edge if totals(edge)[0] and _bounds(edge).low > usual else ()

    return [*raised(before[-1:]), *stretch, *raised(after[:1] if len(after) > 1 else ())]


def suspect(slices: Sequence[Slice]) -> Sequence[Slice]:
    """The trouble, or else any rise. A short outage may show only as a small rise until its slice is split."""
    return trouble(slices) or _clearest_rise(slices)


def _ongoing(slices: Sequence[Slice]) -> Sequence[Slice]:
    """From the last rise on, or all of them if the rate never rose. It is empty unless the tool is still failing."""
    if not (rise := _clearest_rise(slices)):
        return slices if _is_failing(slices) else ()
    before, after = around(rise, slices)
    if _clearest_rise(after) and (later := _ongoing(after)):
        return later
    is_still_raised = _is_failing(after) and _bounds(after).low > _LEAST_RATIO * rate(before)
    if after and _bounds(after).high < (rate(before) + rate(rise)) / 2 and not is_still_raised:
        return ()
    since = [*rise, *after]
    return (before and _ongoing(since)) or (since if _is_failing(since) else ())


def _clearest_rise(slices: Sequence[Slice]) -> Sequence[Slice]:
    """The stretch whose rate stands out most from that of the others, if any surely does."""
    usual = rate(slices)
    # The first level finds a long rise, and the second a short and steep one.
    stretch = max(
        (_densest(slices, level) for level in (usual, (1 + usual) / 2)), key=lambda one: _evidence(one, slices)
    )
    before, after = around(stretch, slices) if stretch else ((), ())
    is_sure = _evidence(stretch, slices) >= _LEAST_EVIDENCE
    return stretch if is_sure and rate(stretch) >= _LEAST_RATIO * rate([*before, *after]) else ()


def _densest(slices: Sequence[Slice], level: float) -> Sequence[Slice]:
    """The neighbouring slices with the most errors beyond this share."""
    best, most, first, excess = slice(0), 0.0, 0, 0.0
    for index, one in enumerate(slices):
        if excess <= 0:
            first, excess = index, 0
        excess += one.errors - level * one.executions
        if excess > most:
            best, most = slice(first, index + 1), excess
    return slices[best]


def _evidence(stretch: Sequence[Slice], slices: Sequence[Slice]) -> float:
    """The log-likelihood ratio for the stretch having a rate of its own."""
    own, whole = Count(*totals(stretch)), Count(*totals(slices))
    rest = Count(whole.hits - own.hits, whole.size - own.size)
    return statistics.log_likelihood_ratio(own, rest) if own.size and rest.size else 0


def _is_failing(slices: Sequence[Slice]) -> bool:
    is_enough = totals(slices)[0] >= FEWEST_ERRORS and rate(slices) > _TOLERATED
    return is_enough and _bounds(slices, Z_SURE).low > _TOLERATED / 2


def around(stretch: Sequence[Slice], slices: Sequence[Slice]) -> tuple[Sequence[Slice], Sequence[Slice]]:
    first = slices.index(stretch[0])
    return slices[:first], slices[first + len(stretch) :]


def _bounds(slices: Sequence[Slice], z: float = Z_95) -> Estimate:
    return statistics.proportion(rate(slices), totals(slices)[1], z)


def totals(slices: Sequence[Slice]) -> tuple[int, int]:
    """Errors and executions."""
    return sum(one.errors for one in slices), sum(one.executions for one in slices)


def rate(slices: Sequence[Slice]) -> float:
    errors, ran = totals(slices)
    return errors / ran if ran else 0
