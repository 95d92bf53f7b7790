"""The sums that every metric is made of. Each adds up one quantity over the attempts whose flags pass a test."""

from collections.abc import Callable
from typing import NamedTuple

from django.utils.functional import Promise
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from ingest import flags as f
from ingest.attempt import Attempt
from ingest.core.kinds import Kind

# Costs are squared in millionths of a dollar, for confidence intervals.
SQUARED_UNIT = 1000


class Quantity(NamedTuple):
    """What a measure can add up: as SQL on a row, and for `toolvitals check`, which has no database."""

    sql: str
    of: Callable[[Attempt], float | None]


def _chain_cost(attempt: Attempt) -> float:
    return (attempt.cost or 0) if attempt.chain_cost is None else attempt.chain_cost


QUANTITIES = {
    "count": Quantity("1", lambda attempt: 1),
    "cost": Quantity("cost", lambda attempt: attempt.cost),
    "input_tokens": Quantity("input_tokens::float8", lambda attempt: attempt.input_tokens),
    "output_tokens": Quantity("output_tokens::float8", lambda attempt: attempt.output_tokens),
    "tokens": Quantity(
        "input_tokens::float8 + output_tokens",
        lambda attempt: (attempt.input_tokens or 0) + (attempt.output_tokens or 0),
    ),
    "chain_cost": Quantity("coalesce(chain_cost, cost)", _chain_cost),
    "chain_cost_squared": Quantity(
        f"round((coalesce(chain_cost, cost) / {SQUARED_UNIT}) ^ 2)",
        lambda attempt: round((_chain_cost(attempt) / SQUARED_UNIT) ** 2),
    ),
}


def quantities_of(attempt: Attempt) -> dict[str, float]:
    return {name: quantity.of(attempt) or 0 for name, quantity in QUANTITIES.items()}


class Measure(NamedTuple):
    title: str | Promise
    all_of: int = 0
    none_of: int = 0
    any_of: int = 0
    sums: str = "count"

    @property
    def test(self) -> str:
        """As SQL on a row."""
        return f.test(self.all_of, self.none_of, self.any_of)

    def holds(self, flags: int) -> bool:
        return flags & (self.all_of | self.none_of) == self.all_of and bool(flags & self.any_of or not self.any_of)

    @property
    def needs_finding(self) -> bool:
        return bool(self.all_of & (f.ANY_FINDING | f.FAILED | f.LOST) or self.any_of)


_NO_RESPONSE = f.UNCHECKED | f.PROVIDER_ERROR
_NOT_FULLY_PRICED = f.UNPRICED | f.PARTLY_PRICED

MEASURES = {
    "attempts": Measure(_("Attempts")),
    "unchecked": Measure(_("Unchecked attempts"), f.UNCHECKED),
    "checked": Measure(_("Checked attempts"), none_of=f.UNCHECKED),
    "provider_errors": Measure(_("Provider errors"), f.PROVIDER_ERROR),
    "responses": Measure(_("Replies"), none_of=_NO_RESPONSE),
    "call_attempts": Measure(_("Call attempts"), f.CALL_ATTEMPT),
    "healthy": Measure(_("Healthy attempts"), none_of=f.UNCHECKED | f.FAILED),
    "failures": Measure(_("Failures"), f.FAILED),
    "handled": Measure(_("Handled failures"), f.FAILED, any_of=f.HANDLED),
    "unhandled_failures": Measure(_("Unhandled failures"), f.FAILED, f.HANDLED),
    "unanswered_calls": Measure(
        _("Faulty calls that the app may yet run"),
        f.FAILED | f.CALLED,
        f.HANDLED | f.ANSWERED | f.RECOVERED | f.KIND[Kind.REJECTED_BY_APP],
    ),
    "bad_replies": Measure(_("Bad replies"), f.FAILED, f.PROVIDER_ERROR),
    "parse_failures": Measure(_("Parse failures"), f.KIND[Kind.MALFORMED_JSON]),
    "schema_failures": Measure(_("Schema failures"), any_of=f.ANY_SCHEMA_FAILURE),
    "empty_responses": Measure(_("Empty replies"), f.KIND[Kind.EMPTY_RESPONSE]),
    "repairable": Measure(_("Repairable failures"), any_of=f.REPAIRABLE),
    "unrepairable": Measure(_("Failures that repair would not fix"), f.FAILED, f.REPAIRABLE),
    "tool_offers": Measure(_("Replies that were offered tools"), f.OFFERED_TOOLS, _NO_RESPONSE),
    "tool_calls": Measure(_("Replies that called a tool"), f.OFFERED_TOOLS | f.CALLED),
    "no_calls": Measure(_("Replies that called no tool"), f.OFFERED_TOOLS, _NO_RESPONSE | f.CALLED),
    "parallel_attempts": Measure(_("Replies with several calls"), f.PARALLEL),
    "parallel_successes": Measure(_("Healthy replies with several calls"), f.PARALLEL, f.FAILED),
    "parallel_failures": Measure(_("Failed replies with several calls"), f.PARALLEL | f.FAILED),
    "graded": Measure(_("Graded attempts"), f.GRADED, f.UNCHECKED),
    "passed": Measure(_("Attempts graded correct"), f.CORRECT, f.UNCHECKED),
    "runs": Measure(_("Runs"), f.STARTS_RUN),
    "chains": Measure(_("Operations"), f.ANCHOR),
    "first_try_chains": Measure(_("Operations that succeeded at the first try"), f.ANCHOR | f.FIRST_TRY),
    "missed_first_tries": Measure(_("Operations that missed the first try"), f.ANCHOR, f.FIRST_TRY),
    "recovered_chains": Measure(_("Recovered operations"), f.ANCHOR | f.RECOVERED),
    "lost_chains": Measure(_("Failed operations"), f.ANCHOR | f.LOST),
    "repairable_lost_chains": Measure(
        _("Failed operations that repair would save"), f.ANCHOR | f.LOST | f.HAS_REPAIRABLE
    ),
    "priced_successes": Measure(_("Fully priced operations that did not fail"), f.ANCHOR, _NOT_FULLY_PRICED | f.LOST),
    "retries": Measure(_("Retries"), f.RETRY),
    "rescues": Measure(_("Retries that recovered their operation"), f.RESCUE),
    "wasted_retries": Measure(_("Wasted retries"), f.RETRY | f.LOST),
    "spared_retries": Measure(_("Retries that repair would spare"), f.AFTER_REPAIRABLE),
    "saved_retries": Measure(_("Retries that repair saved"), f.REPAIRED_BY_SDK),
    "priced": Measure(_("Priced attempts"), none_of=f.UNPRICED),
    "unpriced": Measure(_("Unpriced attempts"), f.UNPRICED),
    "unpriced_failures": Measure(_("Unpriced failures"), f.UNPRICED | f.FAILED, f.HANDLED),
    "unpriced_retries": Measure(_("Unpriced retries"), f.UNPRICED | f.ADDS_COST),
    "unpriced_spared_retries": Measure(_("Unpriced retries that repair would spare"), f.UNPRICED | f.AFTER_REPAIRABLE),
    "unpriced_saved_retries": Measure(_("Unpriced retries that repair saved"), f.UNPRICED | f.REPAIRED_BY_SDK),
    "estimated": Measure(_("Attempts with an estimated price"), f.ESTIMATED_PRICE),
    "input_tokens": Measure(_("Input tokens"), sums="input_tokens"),
    "output_tokens": Measure(_("Output tokens"), sums="output_tokens"),
    "tokens": Measure(_("Tokens"), sums="tokens"),
    "retry_tokens": Measure(_("Tokens that retries added"), f.ADDS_COST, sums="tokens"),
    "cost_usd": Measure(_("Spend"), sums="cost"),
    "retry_cost_usd": Measure(_("Retry spend"), f.ADDS_COST, sums="cost"),
    "failed_cost_usd": Measure(_("Money lost"), f.FAILED, f.HANDLED, sums="cost"),
    "wasted_cost_usd": Measure(_("Spend on failed operations"), f.LOST, sums="cost"),
    "recovered_retry_cost_usd": Measure(_("Spend on retries that recovered"), f.ADDS_COST | f.RECOVERED, sums="cost"),
    "wasted_retry_cost_usd": Measure(_("Spend on wasted retries"), f.ADDS_COST | f.LOST, sums="cost"),
    "spared_retry_cost_usd": Measure(_("Retry spend that repair would spare"), f.AFTER_REPAIRABLE, sums="cost"),
    "saved_retry_cost_usd": Measure(_("Retry spend that repair saved"), f.REPAIRED_BY_SDK, sums="cost"),
    "priced_chain_cost_usd": Measure(
        _("Spend on fully priced operations"), f.ANCHOR, _NOT_FULLY_PRICED, sums="chain_cost"
    ),
    "chain_cost_squares": Measure(
        _("The spread of that spend"), f.ANCHOR, _NOT_FULLY_PRICED, sums="chain_cost_squared"
    ),
    "priced_chains": Measure(_("Fully priced operations"), f.ANCHOR, _NOT_FULLY_PRICED),
}
MEASURES |= {kind.value: Measure(kind.replace("_", " ").capitalize(), bit) for kind, bit in f.KIND.items()}

# Retries of one bad input are not independent evidence, so statistical tests count first attempts.
_ALSO_ON_FIRST_ATTEMPTS = (
    *("attempts", "checked", "responses", "call_attempts", "tool_offers", "tool_calls"),
    *("failures", "bad_replies", "provider_errors", "parse_failures", "schema_failures", "empty_responses"),
    *("unrepairable", "refused", "truncated", "call_in_text", "missing_call", "unknown_tool"),
)
FIRST_ATTEMPT_MEASURES = {
    f"first_{name}": (measure := MEASURES[name])._replace(
        title=format_lazy(_("{}, first attempts only"), measure.title), none_of=measure.none_of | f.RETRY
    )
    for name in _ALSO_ON_FIRST_ATTEMPTS
}
# The default alert rules watch what reached the app.
_ALSO_UNHANDLED = (
    *("failures", "bad_replies", "parse_failures", "schema_failures", "empty_responses"),
    *("refused", "truncated", "call_in_text", "missing_call", "unknown_tool"),
)
FIRST_ATTEMPT_MEASURES |= {
    f"first_unhandled_{name}": (measure := MEASURES[name])._replace(
        title=format_lazy(_("{}, unhandled first attempts only"), measure.title),
        none_of=measure.none_of | f.RETRY | f.HANDLED,
    )
    for name in _ALSO_UNHANDLED
}
FIRST_ATTEMPT_MEASURES["first_delivered_calls"] = Measure(
    _("First attempts that gave the app a call, if only once rescued from text, or that followed a tool's error"),
    f.OFFERED_TOOLS,
    f.RETRY | _NO_RESPONSE,
    f.CALLED | f.REPAIRED_BY_SDK | f.KIND[Kind.TOOL_ERROR],
)
MEASURES |= FIRST_ATTEMPT_MEASURES
