"""POST /attempts and POST /check."""

import re
import time
from itertools import islice
from typing import Any

import msgspec
from ninja import Field, Query, Schema
from ninja.errors import HttpError

from ingest import pipeline
from ingest.api import batches
from ingest.api.auth import KeyedRequest
from ingest.api.examples import EXAMPLE_RECORD
from ingest.api.routers import KeyedRouter
from ingest.assess import assess
from ingest.attempt import NANOS_PER_USD
from ingest.core import tool_rules
from ingest.core.judge import WorkBudget, usable_calls
from ingest.core.record import BadRecord, Record
from ingest.overload import uploads
from ingest.sources import native, splitting
from ingest.storage import losses

router = KeyedRouter("ingest", "Ingest")

_MOST_BREACHES = 1000
_DROPS = re.compile(r"([A-Za-z0-9]{1,40}):([0-9]{1,15})")
_RECORD_SCHEMA = msgspec.json.schema_components([Record])[1]["Record"]


def _request_body(schema: dict[str, Any]) -> dict[str, Any]:
    content = {"application/json": {"schema": schema, "example": EXAMPLE_RECORD}}
    return {"requestBody": {"required": True, "content": content}}


class Finding(Schema):
    kind: str
    tool: str | None
    path: str | None
    message: str
    cause: str | None
    expected: str | None
    got: str | None
    nearest: str | None
    rule: Any
    choice: int
    call: int | None
    location: list[str | int] | None
    span: tuple[int, int] | None


class Repaired(Schema):
    choice: int
    call: int | None
    tool: str | None
    arguments: Any


class UsableCall(Schema):
    name: str
    arguments: Any


class ToolRules(Schema):
    rules: list[tool_rules.Provider] = Field([], description="Default: those of the provider that the request is for")
    strict: bool = Field(False, description="Check every tool as if it were strict")


class Checked(Schema):
    outcome: str
    findings: list[Finding]
    repair: str | None
    repaired: list[Repaired]
    calls: list[UsableCall] | None
    notes: list[str]
    schema_breaches: list[tool_rules.Breach]
    provider: str
    model: str
    version: str
    environment: str
    release: str
    region: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@router.post(
    "/attempts",
    response=batches.Receipt,
    openapi_extra=_request_body({"anyOf": [_RECORD_SCHEMA, {"type": "array", "items": _RECORD_SCHEMA}]}),
)
def send_attempts(request: KeyedRequest) -> batches.Receipt:
    """Takes one record, an array or JSON Lines, gzipped or not.

    200 means committed. Sending a record again is safe, and a bad record fails alone.
    """
    receipt = batches.take(request, native.decode, pipeline.ingest)
    if drops := _DROPS.fullmatch(request.headers.get("Toolvitals-Dropped", "")):
        losses.count_sdk_drops(request.auth.project, drops[1], int(drops[2]))
    return receipt


def _record(text: bytes | msgspec.Raw) -> Record:
    """A request alone is taken too, so that its tools can be checked before it is sent."""
    try:
        return native.decode(text)
    except BadRecord:
        fields = native.load(text)
        if type(fields) is not dict or not fields.get("request"):
            raise
        return native.to_record(fields | {"withheld": "The record has no reply."})


@router.post("/check", response=Checked, openapi_extra=_request_body(_RECORD_SCHEMA))
def check_record(request: KeyedRequest, asked: Query[ToolRules]) -> dict[str, Any]:
    """Judges one record and stores nothing. Gives its findings, and its calls as repair would leave them.

    `schema_breaches` says where its tools break a provider's rules. For that, the record needs only `request`.
    """
    project = request.auth.project
    with uploads.receiving(request, project.pk) as body:
        texts = splitting.records(body)
        if len(texts) != 1:
            raise HttpError(400, "Send exactly one record.")
        try:
            with pipeline.judging_alone(project, texts[0]):
                item = assess(_record(texts[0]), project.profile, time.time(), WorkBudget())
                found = tool_rules.in_request(
                    item.record.request, item.exchange, item.series.provider, asked.rules, strict=asked.strict
                )
                breaches = list(islice(found, _MOST_BREACHES))
        except BadRecord as error:
            raise HttpError(400, str(error)) from error
    verdict, attempt = item.verdict, item.attempt
    return {
        "outcome": verdict.outcome,
        "findings": verdict.findings,
        "repair": verdict.repair,
        "repaired": verdict.repaired,
        "calls": usable_calls(item.exchange, verdict),
        "notes": verdict.notes,
        "schema_breaches": breaches,
        **item.series._asdict(),
        "input_tokens": attempt.input_tokens,
        "output_tokens": attempt.output_tokens,
        "cost_usd": None if attempt.cost is None else attempt.cost / NANOS_PER_USD,
    }
