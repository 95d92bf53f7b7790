"""Compares two scopes metric by metric, and says which differences are more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, sqrt

from django.utils.translation import gettext as _

from dashboard.metrics import no_reply, query, statistics
from dashboard.metrics.definitions import METRICS, columns_for
from dashboard.metrics.figures import Figures
from dashboard.metrics.scope import Scope, read_time
from dashboard.metrics.statistics import THIN, Z_95, Direction, Estimate
from dashboard.rollups import latency
from dashboard.rollups.measures import MEASURES, SQUARED_UNIT
from dashboard.rollups.tables import LATENCY
from ingest.attempt import NANOS_PER_USD
from ingest.series import DIMENSIONS, NO_REPLY

BY = (*DIMENSIONS, "period")
COMPARED = (
    *("unhandled_failure_rate", "execution_error_rate"),
    *("failure_rate", "parse_failure_rate", "schema_failure_rate", "empty_response_rate", "error_rate"),
    *("failure_rate_after_repair", "tool_call_rate", "parallel_success_rate", "first_try_rate", "lost_chain_rate"),
    *("pass_rate", "retry_cost_rate", "retry_token_rate", "cost_per_success_usd", "latency_p50_ms", "latency_p95_ms"),
)
# These count a fault even if the app handled it.
MODELS_OWN = (
    *("failure_rate", "parse_failure_rate", "schema_failure_rate"),
    *("failure_rate_after_repair", "parallel_success_rate"),
)
_SPREAD = ("priced_chains", "priced_chain_cost_usd", "chain_cost_squares")


@dataclass(frozen=True)
class Change:
    baseline: float | None
    candidate: float | None
    # The interval of candidate less baseline.
    low: float | None = None
    high: float | None = None
    verdict: Direction = "unclear"
    # There is too little evidence for a verdict, whatever the interval.
    too_few: bool = False


def evidence_for(metrics: Sequence[str]) -> list[str]:
    """The metrics, and those that `change` needs beside them."""
    firsts = [f"first_{column}" for column in columns_for(metrics) if f"first_{column}" in MEASURES]
    return [*metrics, *firsts, *_SPREAD, "chains", "retries", "failures", "first_failures"]


def _effective_chains(figures: Figures) -> float:
    """Kish's effective sample size, with each chain weighted by its cost."""
    spend = figures.or_zero("priced_chain_cost_usd") * NANOS_PER_USD / SQUARED_UNIT
    squares = figures.or_zero("chain_cost_squares")
    return min(spend**2 / squares, figures.or_zero("priced_chains")) if squares > 0 else 0


def _independent_size(name: str, figures: Figures) -> float:
    metric, amount = METRICS[name], figures.or_zero
    assert metric.over
    if not metric.is_share_of_count:
        return _effective_chains(figures) or amount("chains")
    if "chain" in metric.over or metric.is_of_executions:
        return amount(metric.over)
    # Retries of one bad input fail together, so scale the size by the share of failures that were first attempts.
    counted = metric.of if f"first_{metric.of}" in figures else "failures"
    return amount(metric.over) * (max(amount(f"first_{counted}"), 1) / amount(counted) if amount(counted) > 0 else 1)


def _estimate(name: str, figures: Figures, z: float) -> Estimate | None:
    metric, value, amount = METRICS[name], figures[name], figures.or_zero
    if value is None or not figures.knows(*(needed for needed in evidence_for([name]) if needed in figures)):
        return None
    if metric.percentile:
        size = sum(map(amount, latency.COLUMNS))
        _, low, high = statistics.proportion(metric.percentile, size, z)
        low_ms, high_ms = (latency.percentile(figures.numbers, share) or value for share in (low, high))
        # The histogram cannot tell apart the values in one bin, so the interval has a least width.
        return Estimate(value, min(low_ms, value / 1.02), max(high_ms, value * 1.02)) if size >= THIN else None
    if metric.unit == "usd":
        if amount("priced_successes") < THIN or not (chains := _effective_chains(figures)):
            return None
        # The relative variances of the mean cost of a chain and of the share not lost.
        variance = 1 / chains + 1 / amount("priced_successes") - 2 / amount("priced_chains")
        factor = exp(z * sqrt(max(variance, 0))) * 1.001
        return Estimate(value, value / factor, value * factor)
    size = _independent_size(name, figures)
    if size <= 0:
        return None
    found = statistics.proportion(value, size, z)
    # Widen the interval to include that of the first attempts, so that retries alone cannot decide a verdict.
    if f"first_{metric.of}" in figures and (firsts := amount(f"first_{metric.over}")) > 0:
        alone = statistics.proportion(amount(f"first_{metric.of}") / firsts, firsts, z)
        return Estimate(value, min(found.low, alone.low), max(found.high, alone.high))
    return found


def _is_enough(name: str, baseline: Figures, candidate: Figures, moved: Estimate) -> bool:
    """For rates. The estimates of money and latency already need THIN attempts."""
    metric = METRICS[name]
    if metric.unit != "rate":
        return True
    sizes = [_independent_size(name, side) for side in (baseline, candidate)]
    if min(sizes) < statistics.FEWEST_TRIALS or not statistics.direction(moved):
        return min(sizes) >= statistics.FEWEST_TRIALS
    if not metric.is_share_of_count:
        return (candidate if moved.value > 0 else baseline).or_zero("retries") >= statistics.FEWEST_EVENTS
    return statistics.is_enough(
        baseline.or_zero(name) * sizes[0], sizes[0], candidate.or_zero(name) * sizes[1], sizes[1]
    )


def change(name: str, baseline: Figures, candidate: Figures, z: float = Z_95) -> Change:
    before, after = _estimate(name, baseline, z), _estimate(name, candidate, z)
    if not (before and after):
        return Change(baseline[name], candidate[name], too_few=baseline.knows(name) and candidate.knows(name))
    moved = statistics.difference(before, after)
    if not _is_enough(name, baseline, candidate, moved):
        return Change(before.value, after.value, moved.low, moved.high, too_few=True)
    verdict = statistics.verdict(statistics.direction(moved), higher_is_better=METRICS[name].higher_is_better)
    return Change(before.value, after.value, moved.low, moved.high, verdict)


def handles_rise(baseline: Figures, candidate: Figures, z: float = Z_95) -> bool:
    """Whether the app handles a larger share of the candidate's attempts, so that no more failures reach it."""
    name = "unhandled_failure_rate"
    if not (baseline.knows(name) and candidate.knows(name)):
        return False
    old, new = (side.or_zero("failure_rate") - side.or_zero(name) for side in (baseline, candidate))
    return (
        new > old
        and new > candidate.or_zero(name) - baseline.or_zero(name)
        and (change(name, baseline, candidate, z).verdict != "worse")
    )


def measure(scope: Scope) -> Figures:
    """All that `change` needs of one scope, for every compared metric."""
    figures = query.total(scope, evidence_for([name for name in COMPARED if not METRICS[name].percentile]))
    histogram = next((row.numbers for row in query.sums(LATENCY, scope, latency.COLUMNS)), {})
    percentiles = {name: METRICS[name].value(histogram) for name in COMPARED if METRICS[name].percentile}
    return figures.with_numbers({**histogram, **percentiles})


def errors_without_version(baseline: Scope, candidate: Scope) -> list[tuple[Scope, int]]:
    """The provider errors that a side leaves out by naming a version, for each of its models that had any."""
    if "version" not in candidate.filters or NO_REPLY in candidate.filters["version"]:
        return []
    sides = baseline, candidate
    labels = {name: sorted({*baseline.filters[name], *values}) for name, values in candidate.filters.items()}
    both = candidate.during(min(side.start for side in sides), max(side.end for side in sides)).among(**labels)
    rows = query.figures(both.among(version=[*labels["version"], NO_REPLY]), [], ["model", "version"])
    models = {row.labels["model"] for row in no_reply.only_versions(rows)}
    return [
        (both.narrowed(**row.labels), row.attempts)
        for row in rows
        if row.labels["model"] in models and not no_reply.is_version(row.labels["version"])
    ]


def compare(baseline: Figures, candidate: Figures, *, has_all_errors: bool = True) -> dict[str, Change]:
    changes = {name: change(name, baseline, candidate) for name in COMPARED}
    return changes if has_all_errors else changes | {"error_rate": Change(None, None)}


def sides(scope: Scope, by: str, baseline: str | None, candidate: str | None) -> tuple[Scope, Scope]:
    """The two scopes to compare. Raises ValueError with the reason.

    A period is written START/END, or START for one as long as the scope. The candidate defaults to the scope's period,
    and the baseline to the one before the candidate.
    """
    if by == "period":
        newer = _period(scope, candidate) if candidate else scope
        return _period(newer, baseline) if baseline else newer.previous(), newer
    if baseline is None or candidate is None:
        raise ValueError(_("Give the `baseline` and `candidate` values of %s.") % by)
    if by == "version":
        no_reply.check_comparable(baseline, candidate)
    return scope.narrowed(**{by: baseline}), scope.narrowed(**{by: candidate})


def _period(scope: Scope, text: str) -> Scope:
    first, _slash, last = text.partition("/")
    try:
        start = read_time(first, scope.project.zone)
        end = read_time(last, scope.project.zone) if last else start + (scope.end - scope.start)
    except ValueError:
        raise ValueError(_("Write a period as START/END, in ISO 8601.")) from None
    if start >= end:
        raise ValueError(_("A period must end after it starts."))
    return scope.during(start, end)
