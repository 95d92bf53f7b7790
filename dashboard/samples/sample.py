"""An attempt with what a person needs to see of it: its series, its findings and, if kept, its bodies."""

from dataclasses import dataclass
from typing import Literal

from dashboard.metrics.no_reply import is_version
from ingest import flags
from ingest.attempt import NANOS_PER_USD, Attempt
from ingest.core.record import Json
from ingest.core.verdict import Finding, Outcome, Repair
from ingest.models import Series
from ingest.series import DIMENSIONS

ChainState = Literal["lost", "recovered"]


@dataclass(frozen=True)
class _Flag:
    """Reads one of the attempt's flags as an attribute of its sample."""

    bit: int

    def __get__(self, sample: "Sample", owner: type) -> bool:
        return bool(sample.attempt.flags & self.bit)


@dataclass(frozen=True)
class Sample:
    attempt: Attempt
    series: Series
    # Failures first.
    findings: list[Finding]
    notes: list[str]
    # The record's masked bodies, if they were asked for and are kept.
    body: Json | None

    offered_tools = _Flag(flags.OFFERED_TOOLS)
    called = _Flag(flags.CALLED)
    parallel = _Flag(flags.PARALLEL)
    strict = _Flag(flags.STRICT)
    streamed = _Flag(flags.STREAMED)
    cost_estimated = _Flag(flags.ESTIMATED_PRICE)
    chain_inferred = _Flag(flags.INFERRED)
    repaired_by_sdk = _Flag(flags.REPAIRED_BY_SDK)
    is_retry = _Flag(flags.RETRY)

    @property
    def outcome(self) -> Outcome:
        bits = self.attempt.flags
        return "failed" if bits & flags.FAILED else "unchecked" if bits & flags.UNCHECKED else "ok"

    @property
    def handled(self) -> bool:
        return self.outcome == "failed" and flags.is_usable(self.attempt.flags)

    @property
    def repair(self) -> Repair | None:
        bits = self.attempt.flags
        if not bits & flags.FAILED:
            return None
        return next((how for how, bit in flags.REPAIR.items() if bits & bit), "no")

    @property
    def cost_usd(self) -> float | None:
        return None if self.attempt.cost is None else self.attempt.cost / NANOS_PER_USD

    @property
    def served_version(self) -> str | None:
        return self.series.version if is_version(self.series.version) else None

    @property
    def number(self) -> int:
        return self.attempt.position or self.attempt.number or 1

    @property
    def chain_id(self) -> str | None:
        return self.attempt.chain_id or self.attempt.root

    @property
    def chain_state(self) -> ChainState | None:
        bits = self.attempt.flags
        return "lost" if bits & flags.LOST else "recovered" if bits & flags.RECOVERED else None

    @property
    def tags(self) -> dict[str, str]:
        return self.attempt.tags or {}

    def as_record(self) -> Json:
        """In the shape that ingest takes. Without its bodies it reads back as unchecked."""
        attempt, bits = self.attempt, self.attempt.flags
        record = {
            "id": attempt.id,
            "timestamp": attempt.at,
            **{name: getattr(self.series, name) or None for name in DIMENSIONS},
            "version": self.served_version,
            "chain_id": self.chain_id,
            "attempt": attempt.position or attempt.number,
            "latency_ms": attempt.latency_ms,
            "cost_usd": self.cost_usd,
            "session_id": attempt.session_id,
            "trace_id": attempt.trace_id,
            "tags": attempt.tags,
            "run_id": attempt.run_id,
            "accepted": self.handled or None,
            "correct": bool(bits & flags.CORRECT) if bits & flags.GRADED else None,
        } | (self.body or self._without_bodies())
        return {name: value for name, value in record.items() if value is not None}

    def _without_bodies(self) -> Json:
        attempt = self.attempt
        usage = {"prompt_tokens": attempt.input_tokens, "completion_tokens": attempt.output_tokens}
        reply = None if attempt.input_tokens is None else {"object": "chat.completion", "choices": [], "usage": usage}
        return {"withheld": "The bodies were not kept.", "response": reply}
