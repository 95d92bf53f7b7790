"""Merges the copies of one call that came by different routes, such as the SDK and a trace, into one attempt."""

from datetime import UTC, datetime, timedelta
from enum import IntFlag

import msgspec

from ingest import flags
from ingest.assess import Assessment
from ingest.attempt import Attempt
from ingest.chains import roles
from ingest.series import name_id
from ingest.sources.record_ids import is_distinctive


class Route(IntFlag):
    """The bits of `Attempt.routes`, which are stored. A higher route's record is nearer to what was on the wire."""

    OTLP = 1
    LITELLM = 2
    IMPORT = 4
    API = 8


# Two hosts' clocks differ a little, and a provider's own time is in whole seconds.
SLACK = timedelta(seconds=2)

_OWN_ROUTES = Route.IMPORT | Route.API
_FACTS = ("latency_ms", "session_id", "chain_id", "call_id", "number", "origin_key", "fingerprint")
_PRICE = ("cost", "input_cost", "replaced_estimate")
_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "extra_usage", "service_tier")
_APP_FLAGS = flags.ACCEPTED | flags.GRADED | flags.CORRECT


def mark(item: Assessment, project_id: int, route: int, arrival: float) -> None:
    """Sets the fields by which other copies of this call will find the attempt."""
    attempt, reply_id = item.attempt, item.exchange.reply_id
    attempt.routes = route
    if is_distinctive(reply_id):
        attempt.reply_hash = name_id(project_id, reply_id)
    elif attempt.flags & flags.PROVIDER_ERROR and attempt.trace_id:
        # The errors of one trace are then told apart as calls with a repeated reply id are.
        attempt.reply_hash = name_id(project_id, attempt.trace_id, item.series.model)
    if not item.record.timestamp and attempt.at == datetime.fromtimestamp(arrival, UTC):
        attempt.untimed = True


def is_resent(new: Attempt, stored: Attempt) -> bool:
    """For two with one id: whether they are the same record, and not copies that are both named after their reply."""
    routes, others = new.routes or 0, stored.routes or 0
    return not (routes and others) or bool(routes & others or (routes & _OWN_ROUTES and others & _OWN_ROUTES))


def distance(new: Attempt, stored: Attempt) -> timedelta | None:
    """For two with one reply id: how far apart they began, or None if they are different calls.

    A route reports a call once. So a reply id that comes again by the same route, or at another time, is from a mock or
    a cache.
    """
    if (new.routes or 0) & (stored.routes or 0):
        return None
    if new.untimed or stored.untimed:
        return timedelta.max
    apart = new.at - stored.at
    # One host may have sent both, with its wrong clock corrected on one route only.
    for gap in (apart, apart - timedelta(seconds=(new.clock_correction or 0) - (stored.clock_correction or 0))):
        if -_duration(new) - SLACK <= gap <= _duration(stored) + SLACK:
            return abs(gap)
    return None


def is_richer(new: Attempt, stored: Attempt) -> bool:
    return _richness(new) > _richness(stored)


def merged(richer: Attempt, other: Attempt, name: str) -> Attempt:
    """The richer attempt under this id, with all that only the other knows."""
    whole = msgspec.structs.replace(richer, id=name)
    names = {richer.id, other.id, *(richer.other_ids or ()), *(other.other_ids or ())}
    whole.other_ids, whole.routes = sorted(names - {name}) or None, (richer.routes or 0) | (other.routes or 0)
    whole.tags = (other.tags or {}) | (richer.tags or {}) or None
    whole.offer_keys = sorted({*(richer.offer_keys or ()), *(other.offer_keys or ())}) or None
    _copy(other, whole, [fact for fact in _FACTS if getattr(richer, fact) is None])
    # A span with no content is given its trace for a run, which is only a guess.
    if not richer.run_id and other.run_id != other.trace_id:
        _copy(other, whole, ["run_id", "run_key"])
    if _trace_rank(other) > _trace_rank(richer):
        _copy(other, whole, ["trace_hex", "trace_text"], flags.OWN_TRACE)
    if _knows_time_better(other, richer):
        _copy(other, whole, ["at", "untimed", "clock_correction"])
    if richer.input_tokens is None:
        _copy(other, whole, _USAGE, flags.HAS_PRICE_INPUTS)
    if other.cost is not None and (richer.cost is None or _has_reported_cost(other)):
        _copy(other, whole, _PRICE, flags.PRICE_SOURCE)
    whole.flags |= other.flags & _APP_FLAGS
    # Linking may yet find that its calls were not executed after all.
    whole.ended_at = whole.at + _duration(whole) if flags.is_unusable(whole.flags & ~flags.EXECUTED) else None
    whole.flags = roles.alone(whole.flags & ~flags.ROLE, (whole.number or 1) > 1, whole.call_id is not None)
    return whole


def merged_series(richer: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """The key of an undated series is longer, so the result is undated only if both are."""
    return tuple(own or others for own, others in zip(richer, other, strict=False))


def _richness(attempt: Attempt) -> tuple[int, ...]:
    content = not attempt.flags & flags.UNCHECKED, attempt.toolset_id is not None, attempt.turns is not None
    return *content, (attempt.routes or 0).bit_length(), attempt.detail or 0


def _trace_rank(attempt: Attempt) -> int:
    """LiteLLM makes up a trace id where the app has none, and no tracer knows that one."""
    if attempt.trace_text and (attempt.routes or 0) & Route.LITELLM:
        return 1
    return 2 * bool(attempt.trace_id)


def _knows_time_better(one: Attempt, other: Attempt) -> bool:
    def knowledge(attempt: Attempt) -> tuple[bool, ...]:
        return not attempt.untimed, attempt.clock_correction is not None, attempt.latency_ms is not None

    return knowledge(one) > knowledge(other)


def _has_reported_cost(attempt: Attempt) -> bool:
    return bool((attempt.routes or 0) & Route.LITELLM and not attempt.flags & flags.PRICE_SOURCE)


def _duration(attempt: Attempt) -> timedelta:
    return timedelta(milliseconds=attempt.latency_ms or 0)


def _copy(source: Attempt, target: Attempt, names: list[str] | tuple[str, ...], flag_mask: int = 0) -> None:
    for name in names:
        setattr(target, name, getattr(source, name))
    target.flags = target.flags & ~flag_mask | source.flags & flag_mask
