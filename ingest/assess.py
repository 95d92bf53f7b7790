"""From a record to its attempt row: read it, judge it, name its series and price it. No database is needed."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from ingest import flags, pricing
from ingest.attempt import NANOS_PER_USD, Attempt
from ingest.chains import roles
from ingest.chains.keys import link_keys, reply_key
from ingest.core.cache import memoised
from ingest.core.exchange import Exchange
from ingest.core.formats import reader
from ingest.core.judge import WorkBudget, judge
from ingest.core.kinds import FAILURES, Kind
from ingest.core.limits import COST_USD_PER_ATTEMPT, ID_LENGTH, TOKENS_PER_ATTEMPT
from ingest.core.record import BadRecord, Record
from ingest.core.verdict import Policy, Verdict
from ingest.encoding import to_json
from ingest.masking import Masker
from ingest.providers import provider_at, provider_named
from ingest.runs import annotate
from ingest.runs.outcomes import ErrorKey
from ingest.series import NO_REPLY, UNKNOWN, SeriesKey, family, name_id, storable, tool_id
from ingest.sources import record_ids
from ingest.sources.timestamps import epoch_seconds

_OLDEST_CREATION_TIME = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
_DAY = 86_400
_HEX_TRACE = re.compile("[0-9a-f]{32}")
_MOST_COUNTED = 2**15 - 1
_TOO_DEEP = "nested too deeply"
# More than is kept, so that a secret across the cut is still recognised.
TAG_MASKED = 1_000
# A provider error may name a tool, but no call to it was made.
_FAULTS_OF_CALLS = FAILURES - {Kind.PROVIDER_ERROR}
_OUTCOME_FLAGS = {"ok": 0, "failed": flags.FAILED, "unchecked": flags.UNCHECKED}
_GRADE_FLAGS = {None: 0, False: flags.GRADED, True: flags.GRADED | flags.CORRECT}


class Profile(msgspec.Struct, frozen=True, eq=False):
    """What a project adds to the assessment of its records."""

    project_id: int = 0
    policy: Policy = Policy()
    masker: Masker = msgspec.field(default_factory=Masker)
    prices: Mapping[str, pricing.Price] = {}


class GroupKey(NamedTuple):
    kind: str
    tool: str
    path: str
    cause: str


class Assessment(msgspec.Struct, gc=False):
    attempt: Attempt
    series: SeriesKey
    record: Record
    exchange: Exchange
    verdict: Verdict
    # The attempt's time in epoch seconds.
    at: float
    undated: bool
    groups: dict[int, GroupKey] | None = None
    # The errors among its results.
    errors: dict[int, ErrorKey] | None = None


def assess(record: Record, profile: Profile, arrival: float, budget: WorkBudget, *, live: bool = True) -> Assessment:
    """`live` is false for a row of a log. Raises BadRecord if the record's timestamp cannot be read."""
    [item] = assess_all([record], profile, [arrival], budget, live=live)
    if isinstance(item, BadRecord):
        raise item
    return item


def assess_all(
    records: Sequence[Record], profile: Profile, arrivals: Sequence[float], budget: WorkBudget, *, live: bool
) -> list[Assessment | BadRecord]:
    """Takes all through one stage before the next. The code of a stage fits in the CPU's caches, and all of it not."""
    exchanges = [reader.read(record) for record in records]
    verdicts = [judge(one, exchange, profile.policy, budget) for one, exchange in zip(records, exchanges, strict=True)]
    found: list[Assessment | BadRecord] = []
    for record, exchange, verdict, arrival in zip(records, exchanges, verdicts, arrivals, strict=True):
        try:
            found.append(_begin(record, exchange, verdict, profile, arrival, live))
        except BadRecord as error:
            found.append(error.with_traceback(None))
        except RecursionError:
            found.append(BadRecord(_TOO_DEEP))
    for stage in (_add_facts, _add_cost, _add_links, _add_calls, _add_results, _add_outcome):
        for index, item in enumerate(found):
            try:
                if isinstance(item, Assessment):
                    stage(item, profile)
            except RecursionError:
                found[index] = BadRecord(_TOO_DEEP)
    return found


def _begin(
    record: Record, exchange: Exchange, verdict: Verdict, profile: Profile, arrival: float, live: bool
) -> Assessment:
    stated, bits = _stated_time(record, exchange, arrival), _flags(record, exchange, verdict)
    series, series_id = _series(
        profile.project_id,
        record.provider or exchange.upstream or (record.url and provider_at(record.url)) or exchange.owner,
        exchange.requested_model,
        record.version or exchange.served_model or (NO_REPLY if bits & flags.PROVIDER_ERROR else ""),
        record.environment,
        record.release,
        record.region,
    )
    at, undated = stated or arrival, not (stated or live)
    if undated:
        series_id = name_id(series_id, "undated")
    name = stored_id(record.id) or record_ids.fields_id(record)
    attempt = Attempt(name, datetime.fromtimestamp(at, UTC), series_id, bits)
    if flags.is_unusable(bits):
        # A record stamped on arrival has ended by then.
        attempt.ended_at = attempt.at + timedelta(milliseconds=(stated and record.latency_ms) or 0)
    return Assessment(attempt, series, record, exchange, verdict, at, undated)


def stored_id(value: str | int | None) -> str | None:
    # Long enough for the escapes, so that two ids never become one.
    return None if value is None or value == "" else storable(str(value), 2 * ID_LENGTH)


def _stated_time(record: Record, exchange: Exchange, arrival: float) -> float | None:
    if record.timestamp is not None and record.timestamp != "":
        return epoch_seconds(record.timestamp)
    created = exchange.created
    return created if created and _OLDEST_CREATION_TIME <= created <= arrival + _DAY else None


@memoised
def _series(
    project_id: int, provider: str, requested: str, served: str, *labels: str | int | None
) -> tuple[SeriesKey, int]:
    model = family(storable(requested or (served if served != NO_REPLY else "")))
    names = provider_named(provider) or UNKNOWN, model or UNKNOWN, served or requested or UNKNOWN
    key = SeriesKey(*(storable("" if name is None else str(name)) for name in (*names, *labels)))
    return key, name_id(project_id, *key)


def _flags(record: Record, exchange: Exchange, verdict: Verdict) -> int:
    bits = _OUTCOME_FLAGS[verdict.outcome] | flags.REPAIR.get(verdict.repair, 0) | _GRADE_FLAGS[record.correct]
    for finding in verdict.findings:
        bits |= flags.KIND[finding.kind]
    if record.accepted:
        bits |= flags.ACCEPTED
        if record.repaired and bits & flags.FAILED:
            bits |= flags.REPAIRED_BY_SDK
    if record.own_trace:
        bits |= flags.OWN_TRACE
    if exchange.streamed:
        bits |= flags.STREAMED
    if exchange.strict:
        bits |= flags.STRICT
    if exchange.toolset and exchange.toolset.tools:
        bits |= flags.OFFERED_TOOLS
    if not bits & (flags.UNCHECKED | flags.PROVIDER_ERROR):
        if verdict.call_attempt:
            bits |= flags.CALL_ATTEMPT
        for choice in exchange.choices:
            if choice.calls:
                bits |= flags.CALLED | flags.PARALLEL if len(choice.calls) > 1 else flags.CALLED
    return bits


def _add_cost(item: Assessment, profile: Profile) -> None:
    attempt, record, exchange = item.attempt, item.record, item.exchange
    usage = exchange.usage
    if usage and 0 <= usage.input_tokens <= TOKENS_PER_ATTEMPT and 0 <= usage.output_tokens <= TOKENS_PER_ATTEMPT:
        pricing.note_inputs(attempt, usage, record, exchange, item.series)
    else:
        usage = None
    pricing.charge(attempt, usage, item.series, item.at, profile.prices)
    reported = exchange.cost_usd if record.cost_usd is None else record.cost_usd
    if reported is not None and 0 <= reported <= COST_USD_PER_ATTEMPT:
        part, whole = attempt.input_cost or 0, attempt.cost
        if not whole:
            part, whole = attempt.input_tokens or 0, (attempt.input_tokens or 0) + (attempt.output_tokens or 0)
        attempt.cost = round(reported * NANOS_PER_USD)
        attempt.input_cost = round(attempt.cost * part / whole) if whole else None
        attempt.flags &= ~flags.PRICE_SOURCE


def _add_facts(item: Assessment, profile: Profile) -> None:
    attempt, record, exchange = item.attempt, item.record, item.exchange
    attempt.latency_ms, attempt.run_id = record.latency_ms, stored_id(record.run_id)
    attempt.turns = min(len(exchange.turns), _MOST_COUNTED) or None
    attempt.detail = record.detail or None
    if exchange.temperature is not None and 0 <= exchange.temperature <= 100:
        attempt.temperature = round(exchange.temperature, 3)
    if exchange.fingerprint:
        attempt.fingerprint = storable(exchange.fingerprint, 60)
    if exchange.choices and (reason := exchange.choices[0].finish_reason):
        attempt.finish_reason = storable(reason, 40)
    if toolset := exchange.toolset:
        # Its stored form is put back into kept requests, so it must be in their format and from their `tools` list.
        listed = (record.request or {}).get("tools")
        form = tool_id(profile.project_id, exchange.format) ^ (len(listed) if type(listed) is list else 0)
        attempt.toolset_id = toolset.digest ^ form
        attempt.tools_offered = min(len(toolset.tools), _MOST_COUNTED)
    if session := stored_id(record.session_id):
        attempt.session_id = profile.masker.identifier(session)
    if type(record.trace_id) is str and _HEX_TRACE.fullmatch(record.trace_id):
        attempt.trace_hex = record.trace_id
    elif record.trace_id:
        attempt.trace_text = stored_id(record.trace_id)
    if record.tags:
        attempt.tags = tags = {}
        for name, value in record.tags.items():
            if value is not None:
                key, text = tag(profile.masker, name, value if type(value) is str else to_json(value).decode())
                tags[key] = text


@memoised
def tag(masker: Masker, name: str, value: str) -> tuple[str, str]:
    text = storable(value, TAG_MASKED)
    return masker.identifier(storable(name)), storable(masker.identifier(text, name))


def _add_links(item: Assessment, profile: Profile) -> None:
    attempt, record, exchange = item.attempt, item.record, item.exchange
    attempt.number = record.attempt
    attempt.chain_id = stored_id(record.chain_id)
    if item.undated:
        # All such rows seem simultaneous, and one prompt tried on several models would pass for a fallback.
        attempt.origin_key = name_id(0, item.series.model)
    if attempt.chain_id:
        return
    attempt.call_id = stored_id(record.call_id)
    if origin := stored_id(record.origin):
        attempt.origin_key = name_id(0, origin)
    keys = link_keys(exchange)
    attempt.prompt_key, attempt.feedback_key, attempt.nudge_key = keys.prompt, keys.feedback, keys.nudge
    attempt.echo_key = keys.echo
    if attempt.ended_at:
        attempt.reply_key = reply_key(exchange)


def _add_calls(item: Assessment, profile: Profile) -> None:
    annotate.add_calls(item.attempt, item.exchange, item.verdict, profile.project_id)


def _add_results(item: Assessment, profile: Profile) -> None:
    item.errors = annotate.add_results(item.attempt, item.exchange, profile.project_id, profile.policy, profile.masker)


@memoised
def _group(profile: Profile, kind: str, tool: str | None, path: str | None, cause: str | None) -> tuple[int, GroupKey]:
    tool, path = (storable(profile.masker.text(part or "")) for part in (tool, path))
    key = GroupKey(kind, tool, path, cause or "")
    return name_id(profile.project_id, *key), key


def _add_outcome(item: Assessment, profile: Profile) -> None:
    """Its role as a chain of one, and the groups of its findings."""
    attempt = item.attempt
    attempt.flags = roles.alone(attempt.flags, (attempt.number or 1) > 1, attempt.call_id is not None)
    if not (findings := item.verdict.findings):
        return
    item.groups = dict(_group(profile, f.kind.value, f.tool, f.path, f.cause) for f in findings)
    attempt.group_ids = list(item.groups)
    if faulty := {finding.tool for finding in findings if finding.tool and finding.kind in _FAULTS_OF_CALLS}:
        attempt.faulty_ids = [tool_id(profile.project_id, name) for name in faulty]
