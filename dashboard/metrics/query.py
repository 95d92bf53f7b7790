"""Reads sums and metrics for a scope. Every figure on a page, in the API or in an alert comes through here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from math import isnan
from typing import Any

from dashboard.metrics.definitions import columns_for, compute, readable
from dashboard.metrics.figures import Figures, add_up
from dashboard.metrics.scope import Scope
from dashboard.rollups import buckets, latency
from dashboard.rollups.buckets import DAY, MINUTE
from dashboard.rollups.reading import covering
from dashboard.rollups.tables import EXECUTIONS, LATENCY, TOTALS, Rollup
from ingest.encoding import to_json
from ingest.models import Project
from ingest.series import DIMENSIONS, OTHER
from ingest.storage import sql
from ingest.storage.queries import lookup


def _label(name: str, named: Mapping[str, Sequence[str]]) -> str:
    if f"named_{name}" in named:
        return f"CASE WHEN {name} = ANY(%(named_{name})s) THEN {name} ELSE '{OTHER}' END AS {name}"
    return name


def narrowing(scope: Scope, only: Mapping[str, Collection[int] | None]) -> tuple[str, dict[str, Any]]:
    """SQL that tests a rollup's row for the scope's series and these values of its keys, and its parameters."""
    chosen = {key: list(ids) for key, ids in {**only, "series_id": scope.series_ids()}.items() if ids is not None}
    return " AND ".join(f"{key} = ANY(%({key})s::int8[])" for key in chosen) or "true", scope.params | chosen


def as_numbers(columns: Sequence[str], totals: Sequence[float | None]) -> dict[str, float | None]:
    """A sum that is not yet rebuilt for the whole period is stored as NaN, and given as None."""
    return {
        column: None if total and isnan(total) else readable(column, total)
        for column, total in zip(columns, totals, strict=True)
    }


def sums(
    rollup: Rollup,
    scope: Scope,
    columns: Sequence[str],
    by: Sequence[str] = (),
    step: timedelta | None = None,
    only: Mapping[str, Collection[int] | None] | None = None,
    most: int | None = None,
    named: Mapping[str, Sequence[str]] | None = None,
) -> list[Figures]:
    """Rows of the columns' sums, for each value of `by` (dimensions or the rollup's keys) and each `bucket` of `step`.

    `only` narrows the rollup's keys, where None stands for all. Rows whose sums are all zero are left out. A
    dimension's values outside `named` are summed as OTHER.
    """
    named = {f"named_{name}": list(values) for name, values in (named or {}).items()}
    test, params = narrowing(scope, only or {})
    dimensions, ids = [name for name in by if name in DIMENSIONS], [name for name in by if name not in DIMENSIONS]
    keys = [*dimensions, *ids, *([buckets.as_sql("bucket", step, "%(zone)s")] if step else [])]
    grains, by_series = buckets.grains_within(step), bool(dimensions or scope.filters)
    stored = covering(rollup, scope.project, scope.start, scope.end, columns, grains, by_series=by_series)
    covered = f"({stored}) covered WHERE {test}"
    if dimensions:
        # Rows are grouped sooner by a series' id than by its names, unless each series has many groups.
        totals = ", ".join(f"sum({column}) AS {column}" for column in columns)
        rows_read = (
            f"SELECT * FROM {covered}" if step or ids else f"SELECT series_id, {totals} FROM {covered} GROUP BY 1"
        )
        # OFFSET has the labels worked out once for each series, and not for each row.
        covered = f"""({rows_read}) covered JOIN (
            SELECT id, {", ".join(_label(name, named) for name in dimensions)} FROM series
            WHERE project_id = %(project)s OFFSET 0) labels ON id = series_id"""
    rows = sql.rows(
        f"""SELECT {", ".join((*keys, *(f"sum({column})" for column in columns)))} FROM {covered}
            GROUP BY {", ".join(str(n + 1) for n in range(len(keys))) or "()"} LIMIT %(most)s""",
        params | {"most": most} | named,
    )
    return [
        Figures(
            as_numbers(columns, row[len(keys) :]),
            dict(zip(dimensions, row, strict=False)),
            dict(zip(ids, row[len(dimensions) :], strict=False)),
            row[len(by)] if step else None,
        )
        for row in rows
        if any(row[len(keys) :])
    ]


def figures(
    scope: Scope,
    metrics: Sequence[str],
    by: Sequence[str] = (),
    step: timedelta | None = None,
    named: Mapping[str, Sequence[str]] | None = None,
) -> list[Figures]:
    """Rows of the metrics and of the sums behind them, in order. There is no row where nothing happened."""
    columns = columns_for(["attempts", *metrics])
    of_executions = [column for column in columns if column in EXECUTIONS.columns]
    own = [column for column in columns if column in TOTALS.columns]
    rows = sums(TOTALS, scope, [*own, "runs"] if of_executions and "runs" not in own else own, by, step, named=named)
    if of_executions:
        rows = _with_executions(rows, sums(EXECUTIONS, scope, of_executions, by, step, named=named), own, of_executions)
    if latency.COLUMNS[0] in columns:
        histograms = {row.key: row.numbers for row in sums(LATENCY, scope, latency.COLUMNS, by, step, named=named)}
        rows = [row.with_numbers(histograms.get(row.key, {})) for row in rows]
    rows.sort(key=lambda row: row.key)
    computed = [Figures(compute(row.numbers, metrics), row.labels, row.ids, row.bucket) for row in rows]
    # Attempts from before runs were followed have unknown executions. A rate over the known ones is still true.
    unknown = dict.fromkeys(of_executions)
    return [row.with_numbers(unknown) if unknown and row["runs"] is None else row for row in computed]


def _with_executions(
    rows: list[Figures], executed: list[Figures], own: Sequence[str], columns: Sequence[str]
) -> list[Figures]:
    """A tool may end in a later bucket than any attempt, or be reported with none."""
    merged = {row.key: row.with_numbers(dict.fromkeys(columns, 0)) for row in rows}
    for row in executed:
        without_attempts = row.with_numbers(dict.fromkeys((*own, "runs"), 0))
        merged[row.key] = merged.get(row.key, without_attempts).with_numbers(row.numbers)
    return list(merged.values())


def no_traffic(metrics: Sequence[str]) -> Figures:
    return Figures(compute(dict.fromkeys(columns_for(["attempts", *metrics]), 0), metrics))


def total(scope: Scope, metrics: Sequence[str]) -> Figures:
    return next(iter(figures(scope, metrics)), None) or no_traffic(metrics)


def total_of(project: Project, batches: Iterable[Sequence[str]], metrics: Sequence[str]) -> Figures:
    """Of the attempts with these ids, which must differ. It gives no percentiles."""
    columns = columns_for(["attempts", *metrics])
    summed = TOTALS.select(f"({lookup.signed_rows('%(ids)s')})", "0", columns)
    totals = dict.fromkeys(columns, 0.0)
    for ids in batches:
        for row in sql.rows(summed, {"project": project.pk, "ids": to_json(ids).decode()}):
            for column, amount in zip(columns, row[-len(columns) :], strict=True):
                totals[column] += amount or 0
    return Figures(compute({column: readable(column, total) for column, total in totals.items()}, metrics))


def chart_step(scope: Scope) -> timedelta:
    """The bucket size that gives a readable chart of the scope."""
    length = scope.end - scope.start
    steps = ((timedelta(hours=2), MINUTE), (timedelta(hours=8), 5 * MINUTE), (8 * DAY, buckets.HOUR))
    return next((step for longest, step in steps if length <= longest), DAY)


def regroup(rows: Sequence[Figures], metrics: Sequence[str], by: Sequence[str] = ()) -> list[Figures]:
    """Rows of `figures` added up to fewer dimensions, within each bucket. Percentiles do not add up this way."""
    columns = columns_for(["attempts", *metrics])
    parts = defaultdict(list)
    for row in rows:
        parts[tuple(row.labels[name] for name in by), row.bucket].append(row.numbers)
    return [
        Figures(
            compute({column: add_up([part[column] for part in alike]) for column in columns}, metrics),
            dict(zip(by, labels, strict=True)),
            bucket=bucket,
        )
        for (labels, bucket), alike in sorted(parts.items())
    ]
