"""The rows that runs are stored in. Each field is a column of the table of the same name."""

from datetime import datetime, timedelta
from typing import Literal

import msgspec

from ingest.attempt import Outcome

# How the last attempt left it. After `called`, tools may still be running, or the app needed nothing more.
Ending = Literal["answered", "called", "crashed", "failed", "unchecked"]


class Run(msgspec.Struct, omit_defaults=True, gc=False):
    """A run of one attempt and no execution is not stored. The queries make it from that attempt."""

    # The id and the time of its first attempt.
    id: str
    at: datetime
    # Of its first answered attempt.
    series_id: int
    ending: Ending
    # In order.
    attempt_ids: list[str]
    duration_ms: float
    # In billionths of a dollar, for the priced attempts.
    cost: float
    unpriced: int
    tokens: int
    retries: int
    lost_chains: int
    executions: int
    execution_errors: int
    # It lost a chain, or ended on a failure or a crash.
    failed: bool
    looping: bool
    tool_ids: list[int]
    # Of its executions with an error.
    failed_tool_ids: list[int] | None = None
    error_ids: list[int] | None = None
    # The `run_id` of its records.
    name: str | None = None
    session_id: str | None = None
    trace_id: str | None = None
    report_ids: list[str] | None = None
    settled: "Settled | None" = None

    @property
    def ended_at(self) -> datetime:
        return self.at + timedelta(milliseconds=self.duration_ms)


class Settled(msgspec.Struct, gc=False):
    """The first steps of a long run, added up, so that a new step does not load them."""

    # How many of the run's `attempt_ids` and `report_ids` they are.
    steps: int
    reports: int
    # Without those ids.
    summary: Run


class Execution(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    # When it ended. Without a report, that is when its result was first sent.
    at: datetime
    series_id: int
    tool_id: int
    # Both are empty for a report that names no known attempt.
    run_id: str | None = None
    # The attempt that called for it, or if that is unknown the one that sent its result.
    attempt_id: str | None = None
    # Its place in that attempt's `called_ids`.
    call: int | None = None
    duration_ms: float | None = None
    # An `ErrorGroup`.
    error_id: int | None = None


class Report(msgspec.Struct, omit_defaults=True, gc=False):
    """What one execution record said. Several reports and a result may all tell of one execution."""

    id: str
    # When it began.
    at: datetime
    # From its own labels, for when no attempt is found.
    series_id: int
    tool_id: int
    outcome: Outcome
    # The tool's own code is known to have run.
    entered: bool
    duration_ms: float | None = None
    error_id: int | None = None
    source: str | None = None
    attempt_id: str | None = None
    call_key: int | None = None
    trace_key: int | None = None
    run_key: int | None = None

    @property
    def ended_at(self) -> datetime:
        return self.at + timedelta(milliseconds=self.duration_ms or 0)
