"""Adds signed rows into a rollup. That is the only way a rollup changes, so the order of additions does not matter."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from dashboard.rollups import buckets
from dashboard.rollups.buckets import GRAINS, HOUR, MINUTE, OVERALL, Grain
from dashboard.rollups.tables import Rollup
from ingest.storage import sql

_LOCK = "hashtext('toolvitals.rollups')"


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction in which no one else writes rollups."""
    with transaction.atomic():
        sql.run(f"SELECT pg_advisory_xact_lock({_LOCK})")
        yield


@contextmanager
def exclusive_to(project_ids: Iterable[int], *, wait: bool) -> Iterator[list[int]]:
    """A transaction in which no one else writes these projects' rollups. Without `wait`, it skips busy ones."""
    lock = f"pg_advisory_xact_lock({_LOCK}, id) IS NOT NULL" if wait else f"pg_try_advisory_xact_lock({_LOCK}, id)"
    with transaction.atomic():
        sql.run(f"SELECT pg_advisory_xact_lock_shared({_LOCK})")
        held = sql.rows(f"SELECT id FROM unnest(%(ids)s::int4[]) AS id WHERE {lock}", {"ids": sorted(project_ids)})
        yield [id for (id,) in held]


def is_kept(rollup: Rollup, bucket: str) -> str:
    """SQL that is false for a minute too old to be written."""
    seconds = (rollup.minutes_kept + HOUR).total_seconds()
    return f"(grain <> 'minute' OR {bucket} >= now() - interval '{seconds} seconds')"


def totals_of(columns: Sequence[str]) -> str:
    """Zero is stored as NULL, which takes no room."""
    return ", ".join(f"nullif(sum({name}), 0) AS {name}" for name in columns)


def bucketed(rollup: Rollup, signed: str, columns: Sequence[str], grains: Collection[Grain]) -> str:
    """SQL that sums the source's signed rows into rows of the rollup."""
    return coarsened(rollup, rollup.select(signed, buckets.as_sql("at", MINUTE, ""), columns), columns, grains)


def coarsened(rollup: Rollup, rows: str, columns: Sequence[str], grains: Collection[Grain]) -> str:
    """SQL that sums rows with a bucket, keys and columns into all the partitions of these grains."""
    starts = {grain: buckets.as_sql("bucket", GRAINS[grain], "time_zone") for grain in grains}
    places = [f"('{grain}', {start}, series_id)" for grain, start in starts.items()]
    places += [f"('{OVERALL[grain]}', {start}, 0)" for grain, start in starts.items() if grain in OVERALL]
    keys = ", ".join(("project_id", "places.series_id", *rollup.keys))
    return f"""
        SELECT grain, start AS bucket, {keys}, {totals_of(columns)}
        FROM ({rows}) finer JOIN project ON project.id = project_id,
            LATERAL (VALUES {", ".join(places)}) AS places (grain, start, series_id)
        WHERE {is_kept(rollup, "start")} GROUP BY grain, start, {keys}"""


def add(rollup: Rollup, rows: str, columns: Sequence[str]) -> None:
    """`rows` is SQL that gives the grain, bucket, keys and columns. Call it within `exclusive`."""
    added = ", ".join(f"{name} = nullif(coalesce(old.{name}, 0) + coalesce(excluded.{name}, 0), 0)" for name in columns)
    # Prepared, since planning these wide statements takes most of a small round.
    sql.bound(
        f"""INSERT INTO {rollup.name} AS old (grain, bucket, {rollup.key_list}, {", ".join(columns)}) {rows}
            ON CONFLICT (grain, bucket, {rollup.key_list}) DO UPDATE SET {added}""",
        None,
    )
