"""The stretch in which a tool was failing, on seeded traffic whose rates are known."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from dashboard.diagnosis.stretches import Slice, trouble

START, STEP = datetime(2026, 1, 1, tzinfo=UTC), timedelta(minutes=10)
SEEDS = range(40)


def found(seed, *phases):
    """Each phase is a number of slices and their error rate. Gives the trouble's first and last slices."""
    chance, rates = Random(seed), [rate for length, rate in phases for _ in range(length)]
    slices = [
        Slice(START + number * STEP, START + (number + 1) * STEP, sum(chance.random() < rate for _ in range(20)), 20)
        for number, rate in enumerate(rates)
    ]
    stretch = trouble(slices)
    return (slices.index(stretch[0]), slices.index(stretch[-1])) if stretch else None


@pytest.mark.parametrize("rate", [0, 0.02, 0.08, 0.1, 0.12, 0.3, 0.55, 0.9, 1])
def test_a_steady_rate_has_no_onset_and_no_end(rate):
    allowed = {None} if rate < 0.08 else {(0, 143)} if rate > 0.12 else {None, (0, 143)}
    assert {found(seed, (144, rate)) for seed in SEEDS} <= allowed


@pytest.mark.parametrize(
    ("phases", "first", "last"),
    [
        ([(138, 0), (6, 0.9)], 138, 143),
        ([(140, 0.15), (4, 1)], 140, 143),
        ([(132, 0.55), (12, 1)], 132, 143),
        ([(120, 0), (18, 1), (6, 0.3)], 120, 143),
        ([(80, 0), (36, 1), (24, 0), (4, 1)], 140, 143),
        ([(70, 0.2), (12, 1), (62, 0.2)], 70, 81),
        ([(70, 0.01), (12, 0.6), (62, 0.01)], 70, 81),
    ],
    ids=["new", "above usual errors", "above many", "eased", "after a larger one", "over", "over and partial"],
)
def test_an_outage_is_found_to_within_a_slice_or_two(phases, first, last):
    for start, end in (found(seed, *phases) for seed in SEEDS):
        assert abs(start - first) <= 2 and (end == last if last == 143 else abs(end - last) <= 2)
