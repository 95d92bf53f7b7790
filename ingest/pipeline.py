"""The one way in: every source's records are judged and committed here."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

import msgspec

from ingest import deduplication, limits
from ingest.assess import assess_all
from ingest.clocks.sender import SenderClock
from ingest.core.execution_record import ExecutionRecord
from ingest.core.judge import WorkBudget
from ingest.core.record import BadRecord, Record, Rejection
from ingest.deduplication import Route
from ingest.models import Project
from ingest.overload import quotas
from ingest.runs import reports
from ingest.sources import memory
from ingest.sources.errors import BodyTooLarge
from ingest.sources.record_ids import Aliased
from ingest.storage import dimensions, losses, toolsets
from ingest.storage.batch import Batch
from ingest.storage.queries import executions, lookup

_ROUTES = {"OTLP": Route.OTLP, "LiteLLM": Route.LITELLM, "Import": Route.IMPORT}
# Records that are decoded and assessed together: few enough that their data stays in the CPU's caches.
_TOGETHER = 32


class Receipt(msgspec.Struct):
    accepted: int
    duplicates: int
    rejected: list[Rejection]


def ingest(
    project: Project,
    records: Iterable[Record | Rejection],
    source: str,
    *,
    key_name: str = "",
    live: bool = True,
    clashes: set[str] | None = None,
    clock: SenderClock | None = None,
) -> Receipt:
    """Once this returns, all that it accepted is committed. Call it outside any transaction.

    It is quickest when `records` decodes each one only as it is asked for. Given `clashes`, it replaces no
    stored attempt, and adds the ids that were stored already to that set.
    """
    profile, oldest, arrival, budget = project.profile, project.retained_since, time.time(), WorkBudget()
    batch, route = Batch(profile), int(_ROUTES.get(source, Route.API))
    rejected: list[Rejection] = []

    def take(some: dict[int, Record]) -> None:
        timed = [clock.correct(record) if clock else (record, None) for record in some.values()]
        # A microsecond apart, so that records with no time of their own keep their order.
        stamps = [arrival + index / 1e6 for index in some]
        items = assess_all([record for record, _ in timed], profile, stamps, budget, live=live)
        for index, item, stamp, (_, correction) in zip(some, items, stamps, timed, strict=True):
            if isinstance(item, BadRecord):
                rejected.append(Rejection(index, str(item)))
            elif oldest and item.attempt.at < oldest:
                rejected.append(Rejection(index, _too_old(oldest)))
            else:
                deduplication.mark(item, profile.project_id, route, stamp)
                if clock:
                    item.attempt.clock_correction = correction
                    clock.watch(item)
                batch.add(item)

    with quotas.judges.holding(project.pk, seconds=None):
        numbered = _numbered(project, records, rejected)
        while some := dict(islice(numbered, _TOGETHER)):
            take(some)
            # Frees these records before the next are decoded.
            some.clear()
        batch.pack()
    rejected.sort(key=lambda rejection: rejection.index)
    new = batch.commit(clashes)
    if rejected:
        losses.refusals.count(project, source, [rejection.reason for rejection in rejected], key_name)
    return Receipt(len(new), batch.offered - len(new), rejected)


def ingest_executions(
    project: Project,
    records: Iterable[ExecutionRecord | Rejection],
    source: str,
    *,
    key_name: str = "",
    clock: SenderClock | None = None,
) -> Receipt:
    """As `ingest`, for records of executions. The rollup job ties each to its attempt, whichever comes first."""
    profile, arrival, readings, rejected = project.profile, time.time(), [], []
    with quotas.judges.holding(project.pk, seconds=None):
        for index, record in enumerate(records):
            if isinstance(record, Rejection):
                rejected.append(record)
                continue
            if clock:
                record, _ = clock.correct(record)
            try:
                reading = reports.read(record, profile, arrival + index / 1e6)
                if (oldest := project.retained_since) and reading.report.at < oldest:
                    raise BadRecord(_too_old(oldest))
                readings.append(reading)
            except BadRecord as error:
                rejected.append(Rejection(index, str(error)))
    rows = [reading.report for reading in readings]
    dimensions.register_series(project.pk, {one.report.series_id: one.series for one in readings}, rows)
    toolsets.register_tools(profile, {one.tool for one in readings})
    errors = {one.report.error_id or 0: one.error for one in readings if one.error}
    folded = dimensions.register_errors(project.pk, errors)
    for row in rows:
        row.error_id = folded.get(row.error_id or 0, row.error_id)
    new = executions.store_reports(project.pk, rows)
    if rejected:
        losses.refusals.count(project, source, [rejection.reason for rejection in rejected], key_name)
    return Receipt(new, len(rows) - new, rejected)


def _too_old(oldest: datetime) -> str:
    return f"older than the project keeps: it takes none before {oldest:%Y-%m-%d %H:%M}Z"


@contextmanager
def judging_alone(project: Project, text: msgspec.Raw | str) -> Iterator[None]:
    """Waits for room to decode and judge one record that will not be stored. Raises BodyTooLarge or TryLater."""
    if (needed := memory.needed(text)) > limits.RECORD_MEMORY:
        raise BodyTooLarge(f"{memory.too_large()}.")
    with quotas.decoded_memory.holding(project.pk, needed), quotas.judges.holding(project.pk):
        yield


def _numbered(
    project: Project, records: Iterable[Record | Rejection], rejected: list[Rejection]
) -> Iterator[tuple[int, Record]]:
    """Records with an alias come last, after one look-up. Each takes its alias for its id if that is stored."""
    aliased = []
    for index, record in enumerate(records):
        if isinstance(record, Rejection):
            rejected.append(record)
        elif isinstance(record, Aliased):
            aliased.append((index, record))
        else:
            yield index, record
    if aliased:
        # An attempt with a reply hash is found through that, and only by records of the same call.
        found = lookup.by_id(project.pk, {record.alias for _, record in aliased}, "reply_hash")
        stored = {alias for alias, reply_hash in found if reply_hash is None}
        for index, record in aliased:
            if record.alias in stored:
                record.id = record.alias
            yield index, record
