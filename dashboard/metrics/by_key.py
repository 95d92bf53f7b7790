"""Sums for many groups or tools at once, split by time or by version without a row for each part."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from dashboard.metrics.figures import Figures
from dashboard.metrics.query import as_numbers, narrowing
from dashboard.metrics.scope import Scope
from dashboard.rollups.buckets import GRAINS, grains_within
from dashboard.rollups.reading import covering
from dashboard.rollups.tables import Rollup
from ingest.storage import sql


def between(
    rollup: Rollup, column: str, scope: Scope, ids: Collection[int], cuts: Sequence[datetime], step: timedelta
) -> dict[int, list[int]]:
    """For each of these values of the rollup's key, the count in each stretch. Each cut starts a bucket of `step`.

    A count that is not yet rebuilt adds nothing.
    """
    [key], grains = rollup.keys, grains_within(step)
    covered = covering(rollup, scope.project, scope.start, scope.end, [column], grains, by_series=bool(scope.filters))
    chosen, params = narrowing(scope, {key: ids})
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
    chosen, params = narrowing(scope, {key: ids})
    rows = sql.rows(
        f"""SELECT {key}, json_agg(json_build_array(model, version, {first})) FILTER (WHERE {first} > 0), {sums} FROM (
                SELECT {key}, model, version, {sums} FROM ({covered}) covered JOIN series ON series.id = series_id
                WHERE series.project_id = %(project)s AND {chosen} GROUP BY 1, 2, 3
            ) by_version GROUP BY 1""",
        params,
    )
    return [
        (
            Figures(as_numbers(columns, totals), ids={key: id}),
            {(model, version): count for model, version, count in parts or ()},
        )
        for id, parts, *totals in rows
    ]
