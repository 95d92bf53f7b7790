"""Applies a project's own prices to its past: to attempts with no price, an estimate or an earlier own price."""

from datetime import UTC, datetime
from operator import attrgetter

from ingest import flags, pricing
from ingest.attempt import Attempt
from ingest.models import Project, Series
from ingest.series import DIMENSIONS, SeriesKey
from ingest.storage.queries import search, writes

_BATCH = 10_000
_FIELDS = ("cost", "input_cost", "replaced_estimate")
_price = attrgetter("flags", *_FIELDS)
_FIRST, _LAST = datetime.fromtimestamp(0, UTC), datetime.max.replace(tzinfo=UTC)
_REPRICEABLE = (
    f"input_tokens IS NOT NULL AND {flags.test(any_of=flags.PRICE_SOURCE)} AND series_id = ANY(%(known)s::int8[])"
)


def series_of(project: Project) -> dict[int, SeriesKey]:
    found = Series.objects.filter(project=project).values_list("id", *DIMENSIONS)
    return {id: SeriesKey(*labels) for id, *labels in found}


def count_repriceable(project: Project, series: list[int], most: int) -> int:
    """How many attempts of these series a change of their own price would reach, counting no further than `most`."""
    wanted = search.AttemptFilter(project.pk, [_REPRICEABLE], {"known": series})
    return len(search.find(wanted, [(_FIRST, _LAST)], most, newer=False)) if series else 0


def reprice(project: Project) -> None:
    keys, prices = series_of(project), project.profile.prices
    priced = [id for id, key in keys.items() if pricing.own_price_for(prices, key.version, key.model)]
    tests = [
        _REPRICEABLE,
        f"({flags.test(flags.OWN_PRICE)} OR series_id = ANY(%(priced)s::int8[]) OR extra_usage ? 'others')",
    ]
    wanted = search.AttemptFilter(project.pk, tests, {"priced": priced, "known": list(keys)})
    after = _FIRST, ""
    while batch := search.find(wanted, [(after[0], _LAST)], _BATCH, after, newer=True):
        changed = [attempt for attempt in batch if _price_again(attempt, keys[attempt.series_id], project)]
        writes.update(project.pk, changed, _FIELDS, flags.PRICE_SOURCE)
        after = batch[-1].at, batch[-1].id


def _price_again(attempt: Attempt, series: SeriesKey, project: Project) -> bool:
    """Whether anything changed."""
    before, lacks_inputs = _price(attempt), not attempt.flags & flags.HAS_PRICE_INPUTS
    if lacks_inputs and attempt.flags & flags.ESTIMATED_PRICE:
        attempt.replaced_estimate = attempt.input_cost or 0, attempt.cost or 0
    pricing.charge(attempt, pricing.stored_usage(attempt), series, attempt.at.timestamp(), project.profile.prices)
    # An own price does not depend on the missing inputs. A listed one does, so it is an estimate at best.
    if lacks_inputs and not attempt.flags & (flags.OWN_PRICE | flags.UNPRICED):
        attempt.flags |= flags.ESTIMATED_PRICE
        attempt.input_cost, attempt.cost = attempt.replaced_estimate or (attempt.input_cost, attempt.cost)
    return _price(attempt) != before
