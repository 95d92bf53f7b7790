"""What a rule is given to look at, and what it finds in one segment of the traffic."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import msgspec

from dashboard.alerts.models import Incident, Rule, State
from dashboard.alerts.timeseries import LABELS, Filters, Segment, Timeseries
from dashboard.metrics.definitions import Metric
from dashboard.rollups.buckets import MINUTE
from dashboard.rollups.tables import TOTALS, Rollup
from ingest.chains.inference import RETRY_WINDOW

Health = Literal["bad", "good", "unclear"]
# Trouble must be this recent to open an incident, so an import of old logs opens none.
FRESH = timedelta(minutes=15)
# How long things must be normal for a regression to resolve, or a version unused to count as rolled back.
CALM = timedelta(minutes=10)


class Figure(msgspec.Struct, frozen=True):
    value: float | None
    count: float | None = None
    out_of: float | None = None
    # Set if it covers only the minutes since an open incident's trouble stopped.
    calm_minutes: int = 0


def figure_of(metric: Metric, sums: Mapping[str, float]) -> Figure:
    if metric.over and metric.is_share_of_count:
        return Figure(metric.value(sums), sums[metric.of], sums[metric.over])
    return Figure(metric.value(sums))


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    health: Health = msgspec.field(name="verdict")
    labels: dict[str, str]
    metric: str
    figure: Figure
    # The period of the figure.
    start: datetime
    end: datetime
    # Ranks a rule's bad segments.
    weight: float = 0
    # The measure that selects the samples.
    show: str | None = None
    before: Figure | None = None
    # The dimension and value of the predecessor that gave `before`.
    against: tuple[str, str] | None = None
    limit: float | None = None
    falling: bool = False
    group_id: int | None = None
    returned: bool = False
    # The only releases that count, for a group that was resolved in one.
    releases: tuple[str, ...] = ()
    # For an incident that stands for the segments past its rule's limit: how many, and their keys.
    overflow: int = 0
    overflow_keys: tuple[str, ...] = ()
    # A dimension, then its values whose traffic has gone, if that is why the reading is good.
    rolled_back: tuple[str, ...] | None = None

    def changed(self, **fields: object) -> "Reading":
        return msgspec.structs.replace(self, **fields)


class Culprit(msgspec.Struct, frozen=True):
    group_id: int
    kind: str
    # Only the tool and fields that the app declared. A name that a model made up is its output.
    place: str
    cause: str
    count: int


class ToolErrorCount(msgspec.Struct, frozen=True):
    tool_id: int
    tool: str
    error_id: int
    type: str
    # Masked, and with its ids and numbers folded.
    message: str
    count: int


class RunsHit(msgspec.Struct, frozen=True):
    """The newest runs that met a tool's errors."""

    count: int
    # Those that a tool's error ended.
    crashed: int
    has_more: bool
    # Those that stopped at a tool's error so recently that a step may still follow.
    stopped: int = 0


class Diagnosis(msgspec.Struct, frozen=True):
    # The labels that nearly all of the trouble shares.
    where: dict[str, str] = {}
    before: Figure | None = None
    culprits: list[Culprit] = []
    lost_usd: float = 0
    unpriced: int = 0
    retry_usd: float = 0
    # For an incident about executions, the commonest first.
    errors: list[ToolErrorCount] = []
    runs: RunsHit | None = None
    # For each dimension, the fewest values that held most of the trouble when it fired.
    carriers: dict[str, Sequence[str]] = {}


def reading_of(incident: Incident) -> Reading:
    return msgspec.convert(incident.reading, Reading)


def diagnosis_of(incident: Incident) -> Diagnosis:
    return msgspec.convert(incident.diagnosis, Diagnosis)


def latest_figure(incident: Incident) -> Figure:
    """The newest figure of an open incident. For any other, the one at which it fired."""
    stored = incident.latest if incident.is_open else None
    return msgspec.convert(stored, Figure) if stored else reading_of(incident).figure


def narrowed(filters: Filters, labels: Mapping[str, str]) -> dict[str, Sequence[str]]:
    return {**filters, **{name: [value] for name, value in labels.items() if name in LABELS}}


def filters_of(incident: Incident) -> Filters:
    """Those that select the traffic which the incident counted."""
    releases = reading_of(incident).releases
    if not releases:
        return incident.filters
    return {
        **incident.filters,
        "release": [one for one in incident.filters.get("release", releases) if one in releases],
    }


class Clock:
    """A moment, with the start and end of its minute."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.minute = now.replace(second=0, microsecond=0)
        self.end = self.minute + MINUTE

    def settled(self) -> "Clock":
        """The end of the newest minute whose failed chains have had their time to retry."""
        return Clock(self.minute - RETRY_WINDOW - MINUTE.resolution)

    def answered(self) -> "Clock":
        """The end of the newest minute whose faulty calls the app has had time to run."""
        return self.settled()

    def recent_edges(self) -> set[datetime]:
        return {self.end - back * MINUTE for back in range(FRESH // MINUTE + 2)}


@dataclass
class Needs:
    """What to load of one rollup. The rule's own dimensions are always loaded."""

    moments: set[datetime] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    dimensions: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Evidence:
    timeseries: dict[Rollup, Timeseries]
    # For each kind of rule, what its `subjects` gave.
    subjects: dict[str, dict[str, Any]]
    first_traffic: datetime
    # Whether any attempts arrived between two moments, whatever their own times.
    arrived: Callable[[datetime, datetime], bool]


@dataclass(frozen=True)
class Look:
    """One evaluation of one rule."""

    rule: Rule
    evidence: Evidence
    clock: Clock
    # The newest incident of each segment.
    latest: Mapping[str, Incident]
    # A preview judges only these segments, and those with an incident.
    only: Collection[str] | None = None

    def segments(self, rollup: Rollup = TOTALS) -> list[Segment]:
        return self.evidence.timeseries[rollup].segments(self.rule.per, self.rule.filters)

    def ongoing(self, key: str) -> Incident | None:
        incident = self.latest.get(key)
        return incident if incident and incident.state != State.RESOLVED else None

    def judges(self, key: str) -> bool:
        return self.only is None or key in self.only or self.ongoing(key) is not None


class Suspect(NamedTuple):
    """An hour in which a segment may have been in trouble. From a score of 1, it probably was."""

    score: float
    segment: Segment
    key: str
    hour: int
