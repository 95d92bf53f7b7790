"""The one table of metrics. Pages, the API, alerts and the command line all read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from dashboard.metrics.figures import ratio
from dashboard.rollups import latency
from dashboard.rollups.measures import FIRST_ATTEMPT_MEASURES, MEASURES
from dashboard.rollups.tables import EXECUTIONS
from ingest.attempt import NANOS_PER_USD
from ingest.core.kinds import CATALOGUE, Kind

Unit = Literal["count", "rate", "usd", "ms"]
_LEFT_OUT = {
    "failed_cost_usd": "unpriced_failures",
    "retry_cost_usd": "unpriced_retries",
    "saved_retry_cost_usd": "unpriced_saved_retries",
}


@dataclass(frozen=True)
class Metric:
    title: str | Promise
    meaning: str | Promise
    unit: Unit
    # Measures: the one that is counted, and the one that it is divided by.
    of: str
    over: str | None = None
    higher_is_better: bool = False
    needs_most_checked: bool = False
    percentile: float | None = None
    # Where the attempts worth reading are not the counted ones, as with a rate of successes.
    explained_by: str | None = None

    @property
    def samples(self) -> str:
        """The measure whose attempts explain this metric."""
        return self.explained_by or self.of

    @property
    def unpriced(self) -> str:
        """The count of the attempts that this metric's money leaves out."""
        return _LEFT_OUT.get(self.of, "unpriced") if self.unit == "usd" else "unpriced"

    @property
    def is_of_executions(self) -> bool:
        return self.of in EXECUTIONS.columns

    @property
    def counted(self) -> str:
        """The count of all that it is measured on."""
        return "executions" if self.is_of_executions else "attempts"

    @property
    def histogram(self) -> latency.Histogram:
        return latency.OF_EXECUTIONS if self.is_of_executions else latency.OF_ATTEMPTS

    @property
    def is_share_of_count(self) -> bool:
        """A rate of attempts or chains, as against one of money or tokens."""
        return self.unit == "rate" and (self.is_of_executions or MEASURES[self.of].sums == "count")

    @property
    def columns(self) -> tuple[str, ...]:
        if self.percentile:
            return self.histogram.columns
        extra = ("attempts", "unchecked") if self.needs_most_checked else ()
        return (self.of, self.over, *extra) if self.over else (self.of,)

    def value(self, sums: Mapping[str, float | None]) -> float | None:
        if self.percentile:
            return self.histogram.percentile(sums, self.percentile)
        if not self.over:
            return sums[self.of]
        if self.needs_most_checked and 2 * (sums["unchecked"] or 0) > (sums["attempts"] or 0):
            return None
        return ratio(sums[self.of], sums[self.over])


def _rate(title: str | Promise, of: str, over: str, meaning: str | Promise, **options: Any) -> Metric:
    return Metric(title, meaning, "rate", of, over, **options)


_MEANINGS = {
    "attempts": _("HTTP exchanges with a model, retries included."),
    "provider_errors": _("HTTP errors, timeouts and dead streams. Most count for a model, but for no version of it."),
    "handled": _("Failed attempts that the app ran, repaired or accepted. They fail no operation and lose no money."),
    "runs": _("User turns: a first attempt together with the steps and retries that follow from it."),
    "chains": _("Operations: a first attempt together with its retries."),
    "lost_chains": _("Operations in which every attempt failed, so the app got nothing usable."),
    "retries": _("Attempts after the first at one operation."),
    "unpriced": _("Replies with an unknown price or no usage. Money figures leave them out."),
    "cost_usd": _("What all priced attempts cost."),
    "retry_cost_usd": _("What retries added. The first answer after a free error, such as a 429, adds nothing."),
    "failed_cost_usd": _("What was paid for failed attempts that the app did not use."),
    "saved_retries": _("Replies that the SDK repaired in the app. Each is taken to have saved one retry."),
    "saved_retry_cost_usd": _("An estimate: one retry for each reply that the SDK repaired, at that reply's own cost."),
    "wasted_cost_usd": _("What was paid for every attempt of the operations that failed."),
} | {kind.value: _(entry.meaning) for kind, entry in CATALOGUE.items()}

METRICS = {
    "parse_failure_rate": _rate(
        _("Parse-failure rate"),
        "parse_failures",
        "call_attempts",
        _(
            "Replies whose JSON did not parse, out of the replies that made or tried a tool call, or gave requested "
            "JSON."
        ),
    ),
    "empty_response_rate": _rate(
        _("Empty-response rate"),
        "empty_responses",
        "responses",
        _("Replies with no call and no visible text, out of all checked replies."),
    ),
    "retry_cost_rate": _rate(
        _("Retry-cost rate"), "retry_cost_usd", "cost_usd", _("The share of spend that retries added.")
    ),
    "schema_failure_rate": _rate(
        _("Schema-failure rate"),
        "schema_failures",
        "call_attempts",
        _("Replies that broke the schema, out of the replies that made or tried a tool call, or gave requested JSON."),
    ),
    "failure_rate": _rate(
        _("Failure rate"),
        "failures",
        "checked",
        _("Attempts with any failure, provider errors included, out of all checked attempts."),
        needs_most_checked=True,
    ),
    "failure_rate_after_repair": _rate(
        _("Failure rate after repair"),
        "unrepairable",
        "checked",
        _("The failure rate if the app repaired JSON, coerced types without loss and rescued calls in text."),
        needs_most_checked=True,
    ),
    "unhandled_failure_rate": _rate(
        _("Unhandled-failure rate"),
        "unhandled_failures",
        "checked",
        _("Failures that the app did not run, repair or accept, out of all checked attempts."),
        needs_most_checked=True,
    ),
    "execution_error_rate": _rate(
        _("Tool-error rate"),
        "execution_errors",
        "executions",
        _("Executions in which the tool raised, timed out or reported failure."),
    ),
    "executions": Metric(_("Executions"), _("Runs of a tool."), "count", "executions"),
    "execution_errors": Metric(
        _("Execution errors"),
        _("Runs of a tool that raised, timed out or reported failure."),
        "count",
        "execution_errors",
    ),
    "error_rate": _rate(
        _("Provider-error rate"),
        "provider_errors",
        "attempts",
        _("HTTP errors, timeouts and dead streams, of all attempts."),
    ),
    "tool_call_rate": _rate(
        _("Tool-call rate"),
        "tool_calls",
        "tool_offers",
        _("Replies that called a tool, out of those that were offered tools."),
        higher_is_better=True,
        explained_by="no_calls",
    ),
    "retry_token_rate": _rate(
        _("Retry-token rate"),
        "retry_tokens",
        "tokens",
        _("The share of tokens that retries added. It needs no prices."),
    ),
    "first_try_rate": _rate(
        _("First-try rate"),
        "first_try_chains",
        "chains",
        _("Operations whose first attempt was usable."),
        higher_is_better=True,
        explained_by="missed_first_tries",
        needs_most_checked=True,
    ),
    "lost_chain_rate": _rate(
        _("Failed-operation rate"),
        "lost_chains",
        "chains",
        _("Operations in which every attempt failed."),
        needs_most_checked=True,
    ),
    "pass_rate": _rate(
        _("Pass rate"),
        "passed",
        "graded",
        _("Attempts graded correct, of those that the app graded."),
        higher_is_better=True,
        explained_by="graded",
    ),
    "parallel_success_rate": _rate(
        _("Parallel-call reliability"),
        "parallel_successes",
        "parallel_attempts",
        _("Replies with several calls that had no failure."),
        higher_is_better=True,
        explained_by="parallel_failures",
    ),
    "cost_per_success_usd": Metric(
        _("Cost per success"),
        _("What fully priced operations cost, retries and failed ones included, for each one that did not fail."),
        "usd",
        "priced_chain_cost_usd",
        "priced_successes",
        needs_most_checked=True,
        explained_by="attempts",
    ),
    "cost_per_attempt_usd": Metric(
        _("Cost per attempt"), _("Spend for each priced attempt."), "usd", "cost_usd", "priced"
    ),
    "latency_p50_ms": Metric(
        _("Median latency"), _("Half of the attempts were quicker."), "ms", "attempts", percentile=0.5
    ),
    "latency_p95_ms": Metric(
        _("95% latency"), _("One attempt in twenty was slower."), "ms", "attempts", percentile=0.95
    ),
    "duration_p50_ms": Metric(
        _("Median tool duration"), _("Half of the timed executions were quicker."), "ms", "executions", percentile=0.5
    ),
    "duration_p95_ms": Metric(
        _("95% tool duration"), _("One timed execution in twenty was slower."), "ms", "executions", percentile=0.95
    ),
}
METRICS |= {
    name: Metric(
        _(CATALOGUE[Kind(name)].title) if name in CATALOGUE else measure.title,
        _MEANINGS.get(name, ""),
        "usd" if name.endswith("_usd") else "count",
        name,
    )
    for name, measure in MEASURES.items()
}
# These are read for each tool, and not with the rest.
DURATION_METRICS = ("duration_p50_ms", "duration_p95_ms")
_INTERNAL = {*FIRST_ATTEMPT_MEASURES, *DURATION_METRICS, "chain_cost_squares", "unanswered_calls"}
PUBLIC_METRICS = tuple(name for name in METRICS if name not in _INTERNAL)
HEADLINE_RATES = ("parse_failure_rate", "empty_response_rate", "retry_cost_rate")


def columns_for(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(column for name in metrics for column in METRICS[name].columns))


def readable(column: str, stored: float | None) -> float:
    """A stored sum as users see it: money in dollars, the rest whole."""
    return (stored or 0) / NANOS_PER_USD if column.endswith("_usd") else round(stored or 0)


def compute(sums: Mapping[str, float | None], metrics: Iterable[str]) -> dict[str, float | None]:
    """The sums, less the latency histogram, with the metrics added."""
    figures = {name: METRICS[name].value(sums) for name in metrics}
    return {name: value for name, value in sums.items() if not name.startswith("bin_")} | figures
