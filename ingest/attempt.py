"""An attempt: the narrow row stored for every record. It holds nothing that a user or model wrote."""

from datetime import datetime
from enum import IntEnum
from typing import Any

import msgspec

# Money is kept in whole billionths of a dollar, so that sums are exact in any order.
NANOS_PER_USD = 10**9


class Outcome(IntEnum):
    """What a result or a report says of a call. Whether the tool ran also depends on whether the call was faulty."""

    DATA = 0
    # Words that are data after a sound call, and read as feedback after a faulty one.
    COMPLAINT = 1
    # An error that may be feedback on the call, by its words or because it has none.
    ERROR = 2
    # An error of a type that no check of the arguments raises.
    CRASH = 3
    REFUSAL = 4
    # The call was turned down by a person or a policy, or only handed over the run's answer.
    NO_EXECUTION = 5
    # An error in other words. Some frameworks refuse a call like this too, but those convert quoted values.
    OTHER_ERROR = 6
    # The framework says that it took the call for the run's answer.
    ANSWER = 7


class Result(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One of the newest results in a request. Its call and its tool are 0 if the request does not show them."""

    call_key: int
    tool_id: int
    outcome: Outcome
    error_id: int | None


class Attempt(msgspec.Struct, omit_defaults=True, gc=False):
    """Each field is a column of `attempt`. This is the only list of them."""

    id: str
    at: datetime
    series_id: int
    flags: int
    # Set on failed attempts, which a retry may follow.
    ended_at: datetime | None = None
    cost: float | None = None
    input_cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    # The other fields of its Usage that are set, and a service tier other than the ordinary one.
    extra_usage: dict[str, Any] | None = None
    service_tier: str | None = None
    # The input cost and cost that an own price replaced, if they cannot be worked out again.
    replaced_estimate: tuple[float, float] | None = None
    latency_ms: float | None = None
    group_ids: list[int] | None = None
    toolset_id: int | None = None
    # The tool of each call, in order.
    called_ids: list[int] | None = None
    faulty_ids: list[int] | None = None
    tools_offered: int | None = None
    turns: int | None = None
    temperature: float | None = None
    fingerprint: str | None = None
    finish_reason: str | None = None
    session_id: str | None = None
    # A trace id of 32 hex digits, as OpenTelemetry's are, is stored in half the room. Any other is text.
    trace_hex: str | None = None
    trace_text: str | None = None
    tags: dict[str, str] | None = None
    detail: int | None = None
    # Its record gave no time, so `at` is when it arrived.
    untimed: bool | None = None
    # The seconds that were added to its time because its sender's clock was wrong.
    clock_correction: float | None = None

    # The `deduplication.Route`s by which it came, and the ids of the records that were merged into it.
    routes: int | None = None
    other_ids: list[str] | None = None
    # A hash of its reply's id, or of an error's trace and model. It is unique where positive: later calls negate it.
    reply_hash: int | None = None

    # What the record says of its chain.
    chain_id: str | None = None
    call_id: str | None = None
    number: int | None = None
    origin_key: int | None = None
    prompt_key: int | None = None
    feedback_key: int | None = None
    nudge_key: int | None = None
    echo_key: int | None = None
    reply_key: int | None = None

    # What the record says of its run. A step seeks a key that the step before it offers.
    run_id: str | None = None
    run_key: int | None = None
    offer_keys: list[int] | None = None
    seek_keys: list[int] | None = None
    results: list[Result] | None = None
    # Beside `called_ids`, if there are several.
    call_keys: list[int] | None = None
    # Places in `called_ids`.
    faulty_calls: list[int] | None = None

    # What linking found. All of it is empty for an attempt that stands alone.
    follows: str | None = None
    followed_at: datetime | None = None
    # The failed attempt in its run whose call it tries again.
    resumes: str | None = None
    root: str | None = None
    position: int | None = None
    chain_cost: float | None = None
    # The `flags.KIND_CODE` of the failure that this attempt retries.
    after_kind: int | None = None

    @property
    def trace_id(self) -> str | None:
        return self.trace_hex.replace("-", "") if self.trace_hex else self.trace_text

    def replaces(self, earlier: "Attempt") -> bool:
        """Of two attempts with one id, the first stays unless the second has more detail."""
        return (self.detail or 0) > (earlier.detail or 0)


LINK_FIELDS = ("follows", "followed_at", "resumes", "root", "position", "chain_cost", "after_kind")
