"""What a regression rule can watch. Retries of one bad input fail together, so first attempts or chains count."""

from dataclasses import dataclass, replace
from itertools import starmap

from django.utils.functional import Promise, lazy
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from dashboard.alerts.conditions.detector import Sensitivity
from dashboard.metrics.definitions import METRICS, Metric

_CAUTIOUS = Sensitivity(evidence=13.5)


@dataclass(frozen=True)
class Signal:
    title: str | Promise
    # Measures. The first may be `a-b`, one less another.
    bad: str
    size: str
    sensitivity: Sensitivity = _CAUTIOUS
    # People read it as the share that went well.
    inverted: bool = False

    @property
    def metric(self) -> Metric:
        """As people read it."""
        return Metric(self.title, "", "rate", self.bad.rpartition("-")[2], self.size)

    @property
    def columns(self) -> list[str]:
        return [*self.bad.split("-"), self.size]


def _rate(name: str, bad: str, size: str) -> dict[str, Signal]:
    return {name: Signal(METRICS[name].title, bad, size)}


_KINDS = (
    _rate("parse_failure_rate", "first_parse_failures", "first_call_attempts")
    | _rate("schema_failure_rate", "first_schema_failures", "first_call_attempts")
    | _rate("empty_response_rate", "first_empty_responses", "first_responses")
    | {
        kind: Signal(title, f"first_{kind}", "first_responses")
        for kind, title in {
            "refused": _("Refused rate"),
            "truncated": _("Truncated rate"),
            "call_in_text": _("Call-in-text rate"),
            "missing_call": _("Missing-call rate"),
            "unknown_tool": _("Unknown-tool rate"),
        }.items()
    }
)


def _unhandled(name: str, signal: Signal) -> tuple[str, Signal]:
    title = format_lazy(_("Unhandled {}"), lazy(lambda: str(signal.title).lower(), str)())
    bad = signal.bad.replace("first_", "first_unhandled_")
    return f"unhandled_{name}", replace(signal, title=title, bad=bad)


_BAD_REPLIES = Signal(_("Bad-reply rate"), "first_bad_replies", "first_responses", Sensitivity())
_UNHANDLED_KINDS = dict(starmap(_unhandled, _KINDS.items()))
SIGNALS = {
    **dict([_unhandled("bad_replies", _BAD_REPLIES)]),
    "bad_replies": _BAD_REPLIES,
    "tool_call_rate": Signal(
        METRICS["tool_call_rate"].title,
        "first_tool_offers-first_delivered_calls",
        "first_tool_offers",
        replace(_CAUTIOUS, odds=1.35, gap=0.03),
        inverted=True,
    ),
    **_rate("error_rate", "first_provider_errors", "first_attempts"),
    **_rate("failure_rate", "first_failures", "first_checked"),
    **_rate("lost_chain_rate", "lost_chains", "chains"),
    **_rate("unhandled_failure_rate", "first_unhandled_failures", "first_checked"),
    # A model that tries a failing tool again makes several errors of one, so this needs more evidence.
    "execution_error_rate": Signal(
        METRICS["execution_error_rate"].title, "execution_errors", "executions", Sensitivity(evidence=20)
    ),
    **_KINDS,
    **_UNHANDLED_KINDS,
}


def watched(metric: str) -> list[str]:
    """A rare kind can multiply unseen within the total, so a rule on bad replies also watches each kind."""
    return [metric, *{"bad_replies": _KINDS, "unhandled_bad_replies": _UNHANDLED_KINDS}.get(metric, ())]
