"""What failing attempts have in common, against healthy ones.

Only first attempts count, since a retry repeats its input, unless the failures hardly occur there. Each factor is
tested within each version and the results pooled (Cochran, Mantel and Haenszel), so a setting does not take the blame
for the model that it is used with.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import inf, sqrt
from random import Random
from typing import Literal, NamedTuple

from dashboard.metrics import query
from dashboard.metrics.scope import Scope
from dashboard.metrics.statistics import THIN
from dashboard.samples import facets, groups
from dashboard.samples.search import Selection
from ingest.core.kinds import FAILURES, Kind
from ingest.models import Group, Series
from ingest.series import DIMENSIONS, OTHER
from ingest.storage.queries import search

FAILING = ("bad_replies", "failures", "schema_failures", *(kind.value for kind in Kind if kind in FAILURES))
MOST_ROWS = 20_000
_MOST_ROWS_SCANNED = 400_000
_WINDOWS = 500
# Hundreds of levels are tested at once. Chance reaches this about once in 300,000 tests.
_SURE = 4.5
# Testing each stratum alone gives chance more tries, so such a score must be this much higher.
_SINGLE_STRATUM_PENALTY = 0.5
_LEAST_RATIO = 1.5
_LEAST_FAILURES = 8
_MOST_LEVELS = 8
# A tag's value is tested if it repeats among so many attempts. Ids and other values that never do would only cost time.
_TAGS_FROM = 1_000
_MOST_TAGS, _MOST_VALUES = 30, 100
_SERIES_FACTORS = ("provider", "environment", "release", "region")

Among = Literal["first_attempts", "retries"]


@dataclass(frozen=True)
class Level:
    name: str
    # Counts in the sample.
    failing: int
    healthy: int
    rate: float
    mean_latency_ms: float | None


@dataclass(frozen=True)
class Factor:
    name: str
    # The level that fails more than the others.
    worst: Level
    rate_elsewhere: float
    score: float
    # The versions or models that these figures are from. Empty if they are from all.
    within: dict[str, list[str]]
    levels: list[Level]


@dataclass(frozen=True)
class Factors:
    failing: int
    healthy: int
    sampled: bool
    factors: list[Factor]
    # The attempts that were compared.
    among: Among = "first_attempts"
    # With too few of either sort, finding no factor says nothing.
    too_few: bool = False


@dataclass
class _Cell:
    failing: int = 0
    healthy: int = 0
    timed: int = 0
    milliseconds: float = 0

    def __add__(self, other: "_Cell") -> "_Cell":
        return _Cell(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


# Cells by stratum, then level.
_Table = dict[str, dict[str, _Cell]]


class _Windows(NamedTuple):
    """Random stretches of the period, and the attempts to read in them."""

    wanted: search.AttemptFilter
    starts: list[datetime]
    width: timedelta


def factors(scope: Scope, of: str | Group) -> Factors:
    """`of` is one of FAILING, or a group."""
    found = _factors(scope, of, "first_attempts")
    if found.failing < _LEAST_FAILURES and (retried := _factors(scope, of, "retries")).failing > found.failing:
        return retried
    return found


def _factors(scope: Scope, of: str | Group, among: Among) -> Factors:
    if isinstance(of, Group):
        failing = Selection(scope, group_ids=[of.pk])
        count: float = sum(item.count for item in groups.largest(scope, [of.pk]))
        # A fault in one tool's arguments is compared with healthy calls to that tool.
        kind, tool = of.kind, of.tool if of.tool and of.kind != Kind.UNKNOWN_TOOL else None
    else:
        failing, count, kind, tool = Selection(scope, [of]), query.total(scope, [of]).or_zero(of), of, None
    ours, everything = (query.total(one, ["healthy"]) for one in (scope, replace(scope, filters={})))
    unhealthy = everything.attempts - everything.or_zero("healthy")
    failing_share = min(1, MOST_ROWS / max(count, 1), _MOST_ROWS_SCANNED / 2 / max(unhealthy, 1))
    healthy_share = min(
        1, MOST_ROWS / max(ours.or_zero("healthy"), 1), _MOST_ROWS_SCANNED / max(everything.attempts, 1)
    )
    series = {row["id"]: row for row in Series.objects.filter(project=scope.project).values("id", *DIMENSIONS)}
    # Provider errors have no version, so they are compared within each model.
    within = "model" if kind in ("failures", Kind.PROVIDER_ERROR) else "version"
    tables: dict[str, _Table] = defaultdict(lambda: defaultdict(lambda: defaultdict(_Cell)))
    healthy = Selection(scope, ["healthy"], tool=tool)
    sides = _windows(failing, among, failing_share), _windows(healthy, among, healthy_share)
    levels, params = _levels(sides)
    for is_failing, side in zip((True, False), sides, strict=True):
        names, rows = list(levels), search.count_levels(*side, list(levels.values()), params)
        for series_id, place, level, size, timed, milliseconds in rows:
            cell = _Cell(failing=size) if is_failing else _Cell(0, size, timed, milliseconds or 0)
            if not (labels := series.get(series_id)):
                continue
            stratum = labels[within]
            if factor := names[place]:
                tables[factor][stratum][level] += cell
                continue
            for name in _SERIES_FACTORS:
                tables[name.capitalize()][stratum][labels[name] or facets.NONE] += cell
            tables[within.capitalize()][""][stratum] += cell
    found = [_test(name, table, within, healthy_share / failing_share) for name, table in tables.items()]
    total = sum((cell for levels in tables["Provider"].values() for cell in levels.values()), _Cell())
    ranked = sorted(filter(None, found), key=lambda factor: -factor.score)
    too_few = min(total.failing, total.healthy) < _LEAST_FAILURES
    return Factors(total.failing, total.healthy, min(failing_share, healthy_share) < 1, ranked, among, too_few)


def _windows(selection: Selection, among: Among, share: float) -> _Windows:
    scope, chance, count = selection.scope, Random(0), _WINDOWS if share < 1 else 1
    stride = (scope.end - scope.start) / count
    starts = [scope.start + stride * (index + chance.random() * (1 - share)) for index in range(count)]
    return _Windows(replace(selection, measures=[*selection.measures, among]).filter, starts, stride * share)


def _levels(sides: Collection[_Windows]) -> tuple[dict[str, str], dict[str, object]]:
    """SQL for the level of each factor, and its parameters. The factor "" has every attempt once."""
    tags: dict[str, list[str]] = defaultdict(list)
    for side in sides:
        for name, value in search.repeated_tags(*side, _TAGS_FROM):
            tags[name].append(value)
    levels, params = {"": "''"} | facets.FACTORS, dict[str, object]()
    for index, (name, values) in enumerate(list(tags.items())[:_MOST_TAGS]):
        levels[facets.TAG + name], own = facets.tag_level(name, values[:_MOST_VALUES], f"tag_{index}")
        params |= own
    return levels, params


def _excesses(table: _Table) -> Iterator[tuple[str, str, float, float]]:
    """For each stratum and level: its failures beyond what chance would give it, and the variance of that."""
    for stratum, levels in table.items():
        failing, size = sum(c.failing for c in levels.values()), sum(c.failing + c.healthy for c in levels.values())
        for level, cell in levels.items():
            part = (cell.failing + cell.healthy) / size
            if 0 < failing < size and part < 1:
                yield (
                    stratum,
                    level,
                    cell.failing - failing * part,
                    failing * (size - failing) * part * (1 - part) / (size - 1),
                )


def _score(strata: Collection[tuple[float, float]]) -> float:
    # With few expected failures the count is far from normal, so the variance is padded.
    return (sum(excess for excess, _ in strata) - 0.5) / sqrt(sum(variance for _, variance in strata) + 2)


def _is_lump(factor: str, level: str) -> bool:
    """The rare values of a tag, taken together. They count only as the attempts elsewhere."""
    return level == OTHER and factor.startswith(facets.TAG)


def _in_order(level: Level) -> tuple[float, float]:
    """Numbers and bands by size, and other levels worst first."""
    size = re.match(r"[0-9][0-9,]{0,9}(?=$|[ :]|\.[0-9]$)", level.name)
    return int(size[0].replace(",", "")) if size else inf, -level.rate


def _test(name: str, table: _Table, within: str, failure_weight: float) -> Factor | None:
    by_level: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for stratum, level, excess, variance in _excesses(table):
        if not _is_lump(name, level):
            by_level[level][stratum] = excess, variance
    # Test a level on all strata together, and on each alone, since a fault often affects only one model.
    tried = [(_score(strata.values()), level, list(strata)) for level, strata in by_level.items()]
    tried += [
        (_score([found]) - _SINGLE_STRATUM_PENALTY, level, [stratum])
        for level, strata in by_level.items()
        for stratum, found in strata.items()
    ]
    score, worst, chosen_strata = max(tried, default=(0, "", []))
    if score < _SURE:
        return None
    cells: dict[str, _Cell] = defaultdict(_Cell)
    for stratum in chosen_strata:
        for level, cell in table[stratum].items():
            cells[level] += cell

    def level_of(label: str, cell: _Cell) -> Level:
        failures = cell.failing * failure_weight
        latency = cell.milliseconds / cell.timed if cell.timed >= THIN else None
        return Level(label, cell.failing, cell.healthy, failures / (failures + cell.healthy), latency)

    chosen = level_of(worst, cells[worst])
    rest = level_of("", sum((cell for level, cell in cells.items() if level != worst), _Cell()))
    if chosen.failing < _LEAST_FAILURES or chosen.rate < _LEAST_RATIO * rest.rate:
        return None
    named = [level for level in cells if not _is_lump(name, level)]
    largest = sorted(named, key=lambda level: (level != worst, -cells[level].failing - cells[level].healthy))
    levels = sorted((level_of(level, cells[level]) for level in largest[:_MOST_LEVELS]), key=_in_order)
    only = {within: chosen_strata} if len(chosen_strata) < len(table) else {}
    return Factor(name, chosen, rest.rate, score, only, levels)
