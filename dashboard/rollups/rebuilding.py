"""Adds up rollups again from their source, while ingest and folding go on.

A step compares what some buckets hold with what they should hold, in one snapshot and without the rollups' lock, and
then adds the difference. What was folded in between is kept, and a step that is repeated after a crash adds nothing.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction

from dashboard.rollups import buckets, reading, writing
from dashboard.rollups.buckets import DAY, HOUR, OVERALL, WEEK, Grain, Piece
from dashboard.rollups.models import Rebuild
from dashboard.rollups.tables import ROLLUPS, Rollup
from ingest.models import Project
from ingest.storage import sql

# A step takes whole hours of one day, and no further hour once it has this many attempts.
ATTEMPTS_PER_STEP = 100_000


class _Outdated(Exception):
    """The project's time zone or retention changed under a step."""


def request(project: Project, *, days_only: bool = False) -> None:
    """An earlier request of the same kind starts over."""
    with transaction.atomic():
        Rebuild.objects.filter(project=project, new_sums=[], days_only=days_only).delete()
        Rebuild.objects.bulk_create(Rebuild(project=project, rollup=one.name, days_only=days_only) for one in ROLLUPS)


def work(deadline: float, project: Project | None = None) -> bool:
    """Takes steps until the `time.monotonic` deadline, and tells whether any are left."""
    while step(project):
        if time.monotonic() > deadline:
            return True
    return False


def step(project: Project | None = None) -> bool:
    """False if there was nothing to do. The newest buckets of all requests come first."""
    waiting = Rebuild.objects.filter(finished=False, **{"project": project} if project else {})
    rebuild = waiting.select_related("project").order_by("-before", "pk").first()
    if rebuild:
        with suppress(_Outdated):
            _advance(rebuild, next(rollup for rollup in ROLLUPS if rollup.name == rebuild.rollup))
    return rebuild is not None


def _advance(rebuild: Rebuild, rollup: Rollup) -> None:
    project, columns = rebuild.project, rebuild.new_sums or list(rollup.columns)
    progress = Rebuild.objects.filter(pk=rebuild.pk, before=rebuild.before)
    # Weeks and days are made of hours, which outlast retention. Hours need the attempts.
    oldest = None if rebuild.days_only else project.retained_since
    latest = _latest_before(rollup, project, rebuild.before)
    if not latest or (oldest and latest < oldest):
        if latest and oldest and rebuild.new_sums:
            progress.update(before=min(rebuild.before, oldest), finished=True)
        else:
            with writing.exclusive():
                progress.delete()
                if not Rebuild.objects.filter(project=project).exists():
                    Project.objects.filter(pk=project.pk).update(has_rollup_gaps=False)
        return
    start = day = buckets.floor(latest, DAY, project.zone)
    if not rebuild.days_only:
        end = min(rebuild.before, buckets.following(day, DAY, project.zone))
        start = _start_of_step(project, max(day, oldest or day), end)
        _correct_hours(rollup, project, columns, start, end)
    if start == day:
        _correct_day(rollup, project, columns, day)
        _correct_week(rollup, project, columns, buckets.floor(day, WEEK, project.zone))
    progress.update(before=start)


def _latest_before(rollup: Rollup, project: Project, end: datetime) -> datetime | None:
    """A time in the latest day that is unfinished, or that has anything in the source or in the rollup."""
    if end != buckets.floor(end, DAY, project.zone):
        return end - HOUR.resolution
    [(stored,)] = sql.rows(
        f"SELECT max(bucket) FROM {rollup.name} WHERE {sql.IN_PROJECT} AND bucket < %(end)s",
        {"project": project.pk, "end": end},
    )
    return max(filter(None, (stored, rollup.source.latest_before(project.pk, end))), default=None)


def _start_of_step(project: Project, earliest: datetime, end: datetime) -> datetime:
    [(start,)] = sql.rows(
        f"""SELECT coalesce(max(bucket), %(earliest)s) FROM (
                SELECT bucket, sum(attempts) OVER (ORDER BY bucket DESC) AS attempts FROM totals_by_hour
                WHERE {sql.IN_PROJECT} AND bucket >= %(earliest)s AND bucket < %(end)s
            ) hours WHERE attempts >= %(most)s""",
        {"project": project.pk, "earliest": earliest, "end": end, "most": ATTEMPTS_PER_STEP},
    )
    return start


def _correct_hours(rollup: Rollup, project: Project, columns: Sequence[str], start: datetime, end: datetime) -> None:
    start, end = buckets.floor(start, HOUR, project.zone), buckets.ceiling(end, HOUR, project.zone)
    grains: list[Grain] = ["hour", "minute"]
    right = writing.bucketed(rollup, f"({rollup.source.counted_between(project.pk, start, end)})", columns, grains)
    _correct(rollup, project, columns, right, _within(rollup, project, grains, start, end))


def _correct_day(rollup: Rollup, project: Project, columns: Sequence[str], day: datetime) -> None:
    end = buckets.following(day, DAY, project.zone)
    # In a zone with half hours, the day's ends are read from the source.
    pieces = buckets.cover(day, end, ["hour"], project.zone, {}, project.retained_since)
    hours = reading.union(rollup, project, pieces, columns, rollup.source.counted_between)
    in_day = f"SELECT timestamptz '{day}' AS bucket, {rollup.key_list}, {', '.join(columns)} FROM ({hours}) hours"
    right = writing.coarsened(rollup, in_day, columns, ["day"])
    _correct(rollup, project, columns, right, _within(rollup, project, ["day"], day, end))


def _correct_week(rollup: Rollup, project: Project, columns: Sequence[str], week: datetime) -> None:
    end = buckets.following(week, WEEK, project.zone)
    days = reading.union(rollup, project, [Piece("day", week, end)], columns, rollup.source.counted_between)
    right = writing.coarsened(rollup, days, columns, ["week"])
    _correct(rollup, project, columns, right, _within(rollup, project, ["week"], week, end))


def _within(rollup: Rollup, project: Project, grains: Sequence[Grain], start: datetime, end: datetime) -> str:
    listed = ", ".join(f"'{name}'" for grain in grains for name in (grain, OVERALL.get(grain)) if name)
    return f"""{sql.in_project(project.pk)} AND grain IN ({listed}) AND bucket >= '{start}' AND bucket < '{end}'
        AND {writing.is_kept(rollup, "bucket")}"""


def _correct(rollup: Rollup, project: Project, columns: Sequence[str], right: str, within: str) -> None:
    """Makes the rollup's rows that pass `within` equal those that `right` gives."""
    keys = f"grain, bucket, {rollup.key_list}"
    held = f"SELECT {keys}, {', '.join(f'-{name}' for name in columns)} FROM {rollup.name} WHERE {within}"
    with transaction.atomic():
        # Two workers must not both add one difference.
        sql.run("SELECT pg_advisory_xact_lock(hashtext('toolvitals.rebuild'), %(project)s)", {"project": project.pk})
        sql.run(
            f"""CREATE TEMP TABLE difference AS SELECT * FROM (
                    SELECT {keys}, {writing.totals_of(columns)} FROM ({right} UNION ALL {held}) sides GROUP BY {keys}
                ) compared WHERE NOT ROW({", ".join(columns)}) IS NULL"""
        )
        with writing.exclusive():
            unchanged = {"time_zone": project.time_zone, "retained_since": project.retained_since}
            if not Project.objects.filter(pk=project.pk, **unchanged).exists():
                raise _Outdated
            writing.add(rollup, "TABLE difference", columns)
            # Rows that are now all zero, such as the days of the previous time zone.
            emptied = f"bucket IN (SELECT bucket FROM difference) AND ROW({', '.join(rollup.columns)}) IS NULL"
            sql.run(f"DELETE FROM {rollup.name} WHERE {within} AND {emptied}")
        sql.run("DROP TABLE difference")
