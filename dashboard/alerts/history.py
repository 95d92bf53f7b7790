"""Rollups cut into slices of time and held as running totals, so that any rule's window costs two look-ups."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, pairwise
from typing import NamedTuple

from dashboard.metrics import buckets, query
from dashboard.metrics.buckets import GRAINS, Piece
from dashboard.metrics.definitions import readable
from dashboard.metrics.scope import Scope
from dashboard.metrics.tables import Rollup
from ingest.models import Project
from ingest.naming import DIMENSIONS, name_id
from ingest.storage import sql


class Strand(NamedTuple):
    """The sums of one combination of labels, in the slices where it has any."""

    labels: dict[str, str]
    first_seen: datetime
    last_seen: datetime
    slices: list[int]
    sums: dict[str, list[float]]


@dataclass
class Track:
    """One of a rule's scopes over time."""

    key: str
    labels: dict[str, str]
    length: int
    strands: list[Strand]
    first_seen: datetime
    last_seen: datetime
    _running: dict[str, list[float]] = field(default_factory=dict)

    @property
    def volume(self) -> float:
        return sum(max(map(sum, strand.sums.values())) for strand in self.strands)

    def running(self, column: str) -> list[float]:
        """The column's total before each edge. `a-b` is one column less another."""
        if column not in self._running:
            first, _, less = column.partition("-")
            if less:
                totals = [a - b for a, b in zip(self.running(first), self.running(less), strict=True)]
            else:
                amounts: list[float] = [0] * self.length
                for strand in self.strands:
                    for index, amount in zip(strand.slices, strand.sums[column], strict=True):
                        amounts[index] += amount
                totals = list(accumulate(amounts, initial=0))
            self._running[column] = totals
        return self._running[column]

    def sum(self, column: str, first: int, last: int) -> float:
        totals = self.running(column)
        return readable(column, totals[last] - totals[first])


@dataclass
class History:
    edges: list[datetime]
    strands: list[Strand]
    _tracks: dict[str, list[Track]] = field(default_factory=dict)

    def index(self, moment: datetime) -> int:
        """Of the first edge that is not before the moment."""
        return min(bisect_left(self.edges, moment), len(self.edges) - 1)

    def tracks(self, per: Sequence[str], filters: Mapping[str, Sequence[str]]) -> list[Track]:
        asked = repr((per, filters))
        if asked not in self._tracks:
            alike: dict[tuple[str, ...], list[Strand]] = {}
            for strand in self.strands:
                if all(strand.labels[name] in values for name, values in filters.items()):
                    alike.setdefault(tuple(strand.labels[name] for name in per), []).append(strand)
            self._tracks[asked] = [
                Track(
                    str(name_id(0, *values)),
                    dict(zip(per, values, strict=True)),
                    len(self.edges) - 1,
                    strands,
                    min(strand.first_seen for strand in strands),
                    max(strand.last_seen for strand in strands),
                )
                for values, strands in sorted(alike.items())
            ]
        return self._tracks[asked]


def _pieces(project: Project, edges: Sequence[datetime]) -> list[Piece]:
    """The coarsest buckets that fit between the edges, with neighbours of one grain joined."""
    pieces: list[Piece] = []
    for start, end in pairwise(edges):
        for piece in buckets.cover(start, end, list(GRAINS), project.zone, edges[0], None):
            if pieces and pieces[-1].grain == piece.grain:
                piece = piece._replace(start=pieces.pop().start)
            pieces.append(piece)
    return pieces


def load(
    rollup: Rollup,
    project: Project,
    moments: Iterable[datetime],
    dimensions: Iterable[str],
    columns: Iterable[str],
    group_ids: Sequence[int] | None = None,
) -> History:
    """One query, however many rules share it. The moments are whole minutes."""
    edges, names, summed = sorted(set(moments)), sorted(set(dimensions) & set(DIMENSIONS)), sorted(set(columns))
    if len(edges) < 2 or not summed:
        return History(edges, [])
    rows = " UNION ALL ".join(
        query.covering(rollup, Scope(project, piece.start, piece.end), summed, [piece.grain or "minute"])
        for piece in _pieces(project, edges)
    )
    keys = ", ".join(("project_id", *names, *rollup.keys))
    found = sql.rows(
        f"""SELECT min(first_seen), max(last_seen), array_agg(slice),
                   {", ".join(f"array_agg({column})" for column in summed)}, {keys}
            FROM (
                SELECT series.{keys}, slice, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
                       {", ".join(f"coalesce(sum({column}), 0)::float8 AS {column}" for column in summed)}
                FROM (
                    SELECT {", ".join(("series_id", *rollup.keys))},
                           width_bucket(bucket, %(edges)s::timestamptz[]) - 1 AS slice,
                           {", ".join(f"sum({column}) AS {column}" for column in summed)}
                    FROM ({rows}) covered WHERE {"true" if group_ids is None else "group_id = ANY(%(groups)s::int8[])"}
                    GROUP BY {", ".join(("series_id", *rollup.keys))}, slice
                ) sliced JOIN series ON series.id = series_id AND first_seen IS NOT NULL AND NOT undated
                GROUP BY series.{keys}, slice
            ) labelled GROUP BY {keys}""",
        {"edges": edges, "groups": list(group_ids or ())},
    )
    strands = [
        Strand(
            dict(zip((*names, *rollup.keys), map(str, rest[len(summed) + 1 :]), strict=True)),
            first_seen,
            last_seen,
            slices,
            dict(zip(summed, rest, strict=False)),
        )
        for first_seen, last_seen, slices, *rest in found
    ]
    return History(edges, strands)
