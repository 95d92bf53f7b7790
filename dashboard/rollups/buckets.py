"""Covers a period with the fewest buckets: weeks and days in the project's zone, hours, minutes, then attempts."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

Grain = Literal["week", "day", "hour", "minute"]

MINUTE, HOUR, DAY, WEEK = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
GRAINS: dict[Grain, timedelta] = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE}
# These grains have a second partition, in which all series are added up as series 0.
OVERALL: dict[Grain, str] = {"day": "overall_day", "hour": "overall_hour"}
PARTITIONS = (*GRAINS, *OVERALL.values())
_EPOCH = datetime.fromtimestamp(0, UTC)


class Piece(NamedTuple):
    # None where the attempts themselves must be read.
    grain: Grain | None
    start: datetime
    end: datetime


def grains_within(step: timedelta | None) -> list[Grain]:
    """Those whose buckets fit evenly into a step. Without a step, all do."""
    return [grain for grain, size in GRAINS.items() if not step or not step % size]


def floor(moment: datetime, step: timedelta, zone: ZoneInfo) -> datetime:
    if step in (DAY, WEEK):
        date = moment.astimezone(zone).date()
        first = date - date.weekday() * DAY if step == WEEK else date
        return datetime.combine(first, time(fold=0), zone).astimezone(UTC)
    return _EPOCH + (moment - _EPOCH) // step * step


def following(start: datetime, step: timedelta, zone: ZoneInfo) -> datetime:
    """The start of the next bucket. A day may last 23 or 25 hours."""
    return floor(start + step * 1.5, step, zone)


def ceiling(moment: datetime, step: timedelta, zone: ZoneInfo) -> datetime:
    start = floor(moment, step, zone)
    return start if start == moment else following(start, step, zone)


def starts(start: datetime, end: datetime, step: timedelta, zone: ZoneInfo) -> Iterator[datetime]:
    bucket = floor(start, step, zone)
    while bucket < end:
        yield bucket
        bucket = following(bucket, step, zone)


def as_sql(column: str, step: timedelta, zone: str) -> str:
    """`floor` in SQL. `zone` is an SQL expression."""
    if step in (DAY, WEEK):
        return f"date_trunc('{'day' if step == DAY else 'week'}', {column}, {zone})"
    return f"date_bin('{step.total_seconds():.0f} seconds', {column}, 'epoch')"


def cover(
    start: datetime,
    end: datetime,
    grains: Sequence[Grain],
    zone: ZoneInfo,
    kept_from: Mapping[Grain, datetime],
    attempts_from: datetime | None,
) -> list[Piece]:
    """`kept_from` gives the time from which a grain can be read, if not from the start."""
    if start >= end:
        return []
    if not grains:
        if attempts_from and start < attempts_from:
            # Only hours are left of this time. Each goes to the period that holds its start, so none counts twice.
            return [Piece("hour", start, min(end, attempts_from)), Piece(None, attempts_from, end)]
        return [Piece(None, start, end)]
    grain, finer = grains[0], grains[1:]
    first = ceiling(max(start, kept_from.get(grain, start)), GRAINS[grain], zone)
    last = floor(end, GRAINS[grain], zone)
    if first > last:
        return cover(start, end, finer, zone, kept_from, attempts_from)
    return [
        *cover(start, first, finer, zone, kept_from, attempts_from),
        *([Piece(grain, first, last)] if first < last else []),
        *cover(last, end, finer, zone, kept_from, attempts_from),
    ]
