"""SQL for the rows of a rollup that cover a period."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from dashboard.rollups import buckets
from dashboard.rollups.buckets import GRAINS, HOUR, MINUTE, OVERALL, Grain, Piece
from dashboard.rollups.tables import Rollup
from ingest.models import Project
from ingest.storage import sql


class Gaps(NamedTuple):
    """What a rollup lacks, because a rebuild has not reached it or cannot."""

    # Each of these sums is unknown in the buckets that start before its time.
    known_from: dict[str, datetime]
    # Earlier days and weeks may be those of another time zone.
    days_from: datetime | None


def gaps(rollup: Rollup, project: Project) -> Gaps:
    if not project.has_rollup_gaps:
        return Gaps({}, None)
    rebuilds = sql.rows(
        """SELECT before, new_sums, days_only FROM rebuild
           WHERE project_id = %(project)s AND rollup = %(rollup)s ORDER BY before""",
        {"project": project.pk, "rollup": rollup.name},
    )
    return Gaps(
        {name: before for before, names, _ in rebuilds for name in names},
        max((before for before, _, days_only in rebuilds if days_only), default=None),
    )


def covering(
    rollup: Rollup,
    project: Project,
    start: datetime,
    end: datetime,
    columns: Sequence[str],
    grains: Sequence[Grain],
    *,
    by_series: bool = True,
) -> str:
    """Rows that together cover the period exactly, for every series. An unknown sum is NaN, as is any total of it.

    Without `by_series` there are far fewer rows, and their `series_id` means nothing.
    """
    known_from, days_from = gaps(rollup, project)
    kept_from: dict[Grain, datetime] = {
        "minute": buckets.ceiling(timezone.now() - rollup.minutes_kept, HOUR, project.zone)
    }
    if days_from:
        kept_from["day"] = days_from
    # A week that begins before a sum is known may hold days for which it is.
    if weeks_from := max(filter(None, (days_from, *map(known_from.get, columns))), default=None):
        kept_from["week"] = weeks_from
        grains = buckets.grains_within(GRAINS[grains[0]]) if grains else grains
    # The overall rows of seven days are fewer than a week's rows of every series.
    grains = [grain for grain in grains if by_series or grain != "week"]
    pieces = buckets.cover(start, end, grains, project.zone, kept_from, project.retained_since)
    rows = union(rollup, project, pieces or [Piece("hour", start, start)], columns, rollup.source.between, by_series)
    if known_from.keys().isdisjoint(columns):
        return rows
    sums = (
        f"CASE WHEN bucket < '{known_from[name]}' THEN float8 'NaN' ELSE {name} END AS {name}"
        if name in known_from
        else name
        for name in columns
    )
    return f"SELECT bucket, {rollup.key_list}, {', '.join(sums)} FROM ({rows}) stored"


def partition(rollup: Rollup, grain: Grain, by_series: bool) -> str:
    return f"{rollup.name}_by_{grain if by_series else OVERALL.get(grain, grain)}"


def union(
    rollup: Rollup,
    project: Project,
    pieces: Sequence[Piece],
    columns: Sequence[str],
    read_source: Callable[[int, datetime, datetime], str],
    by_series: bool = True,
) -> str:
    """The pieces' rows as they are stored, or as `read_source` gives them where a piece has no grain."""

    def select(piece: Piece) -> str:
        if piece.grain:
            return f"""SELECT bucket, {rollup.key_list}, {", ".join(columns)}
                FROM {partition(rollup, piece.grain, by_series)}
                WHERE {sql.in_project(project.pk)} AND bucket >= '{piece.start}' AND bucket < '{piece.end}'"""
        rows = f"({read_source(project.pk, piece.start, piece.end)})"
        return rollup.select(rows, buckets.as_sql("at", MINUTE, ""), columns)

    return " UNION ALL ".join(map(select, pieces))
