"""Sums for many groups or tools at once, split by time or by version without a row for each part."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from math import isnan
from typing import Any

from dashboard.metrics.definitions import readable
from dashboard.metrics.figures import Figures
from dashboard.metrics.query import series_ids
from dashboard.metrics.scope import Scope
from dashboard.rollups.buckets import GRAINS, grains_within
from dashboard.rollups.reading import covering
from dashboard.rollups.tables import Rollup
from ingest.storage import sql


def _chosen(key: str, scope: Scope, ids: Collection[int] | None) -> tuple[str, dict[str, Any]]:
    """SQL that tests a rollup's row, and its parameters."""
    only = {key: ids, "series_id": series_ids(scope) if scope.filters else None}
    params = {name: list(values) for name, values in only.items() if values is not None}
    return " AND ".join(f"{name} = ANY(%({name})s::int8[])" for name in params) or "true", scope.params | params


def between(
    rollup: Rollup, column: str, scope: Scope, ids: Collection[int], cuts: Sequence[datetime], step: timedelta
) -> dict[int, list[int]]:
    """For each of these values of the rollup's key, the count in each stretch. Each cut starts a bucket of `step`.

    A count that is not yet rebuilt adds nothing.
    """
    [key], grains = rollup.keys, grains_within(step)
    covered = covering(rollup, scope.project, scope.start, scope.end, [column], grains, by_series=bool(scope.filters))
    chosen, params = _chosen(key, scope, ids)
    rows = sql.rows(
        f"""SELECT {key}, width_bucket(bucket, %(cuts)s::timestamptz[]), sum(nullif({column}, 'NaN'))
            FROM ({covered}) covered WHERE {chosen} GROUP BY 1, 2""",
        params | {"cuts": list(cuts)},
    )
    found = {id: [0] * (len(cuts) + 1) for id in ids}
    for id, stretch, count in rows:
        found[id][stretch] = int(count or 0)
    return found


def with_versions(
    rollup: Rollup, columns: Sequence[str], scope: Scope, ids: Sequence[int] | None
) -> list[tuple[Figures, dict[tuple[str, str], int]]]:
    """The sums for each value of the rollup's key, or for these, and the first sum by model and version."""
    [key], covered = rollup.keys, covering(rollup, scope.project, scope.start, scope.end, columns, list(GRAINS))
    sums, first = ", ".join(f"sum({name}) AS {name}" for name in columns), columns[0]
    chosen, params = _chosen(key, scope, ids)
    rows = sql.rows(
        f"""SELECT {key}, json_agg(json_build_array(model, version, {first})) FILTER (WHERE {first} > 0), {sums} FROM (
                SELECT {key}, model, version, {sums} FROM ({covered}) covered JOIN series ON series.id = series_id
                WHERE series.project_id = %(project)s AND {chosen} GROUP BY 1, 2, 3
            ) by_version GROUP BY 1""",
        params,
    )
    return [
        (
            Figures(
                {
                    name: None if total and isnan(total) else readable(name, total)
                    for name, total in zip(columns, totals, strict=True)
                },
                ids={key: id},
            ),
            {(model, version): count for model, version, count in parts or ()},
        )
        for id, parts, *totals in rows
    ]
