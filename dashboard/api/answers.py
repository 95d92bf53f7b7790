"""The shapes of the read API's answers, for its OpenAPI document."""

from datetime import datetime
from typing import Any, Literal

from ninja import Schema

from ingest.api.attempts import Finding


class Status(Schema):
    pending: int
    rolled_up_at: datetime | None
    stalled: bool


class Rows(Schema):
    rows: list[dict[str, Any]]


class Items(Schema):
    items: list[dict[str, Any]]
    next: str | None


class Attempt(Schema):
    id: str
    timestamp: datetime
    provider: str
    model: str
    version: str
    environment: str
    release: str
    region: str
    outcome: Literal["ok", "failed", "unchecked"]
    findings: list[Finding]
    notes: list[str]
    repair: Literal["repaired", "coerced", "no"] | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    latency_ms: float | None
    chain_id: str | None
    chain_inferred: bool
    chain_state: Literal["lost", "recovered"] | None
    attempt: int
    session_id: str | None
    trace_id: str | None
    tags: dict[str, str]


class AttemptWithBodies(Attempt):
    request: dict[str, Any] | None
    response: Any
    error: Any


class Attempts(Schema):
    items: list[Attempt]
    next: str | None


class Group(Schema):
    id: str
    kind: str
    tool: str | None
    path: str | None
    cause: str | None
    state: Literal["open", "resolved", "returned", "muted"]
    count: int
    repairable: int
    failed_cost_usd: float
    unpriced: int
    first_seen: datetime | None
    last_seen: datetime | None


class Groups(Schema):
    items: list[Group]
    next: str | None


class Change(Schema):
    baseline: float | None
    candidate: float | None
    low: float | None
    high: float | None
    verdict: Literal["worse", "better", "unclear"]


class Comparison(Schema):
    metrics: dict[str, Change]
    groups: list[dict[str, Any]]
