"""The one way in: every source's records are judged and committed here."""

import threading
import time
from collections.abc import Sequence

import msgspec

from ingest import flags
from ingest.assess import Assessment, assess
from ingest.judge import RepairBudget
from ingest.models import Project
from ingest.record import BadRecord, Record, Rejection
from ingest.storage import attempts, bodies, losses, names

# Judging holds the interpreter, so more threads at it would only make pages wait longer for their turn.
_judging = threading.BoundedSemaphore(2)


class Receipt(msgspec.Struct):
    accepted: int
    duplicates: int
    rejected: list[Rejection]


def ingest(project: Project, records: Sequence[Record | Rejection], source: str) -> Receipt:
    """Once this returns, all that it accepted is committed. Call it outside any transaction."""
    with _judging:
        batch, rejected = _assess_all(project, records)
    accepted = 0
    if batch:
        names.register(project.profile, batch)
        kept = {}
        with _judging:
            for item in filter(bodies.is_worth_keeping, batch):
                kept[item.attempt.id] = bodies.pack(item, project.profile.masker)
                item.attempt.flags |= flags.KEPT
        accepted = attempts.store(project.pk, [item.attempt for item in batch], kept)
    if rejected:
        losses.count_rejections(project, source, [rejection.reason for rejection in rejected])
    return Receipt(accepted, len(records) - len(rejected) - accepted, rejected)


def _assess_all(project: Project, records: Sequence[Record | Rejection]) -> tuple[list[Assessment], list[Rejection]]:
    profile, horizon, arrival, budget = project.profile, project.horizon, time.time(), RepairBudget()
    by_id: dict[str, Assessment] = {}
    rejected = []
    for index, record in enumerate(records):
        if isinstance(record, Rejection):
            rejected.append(record)
            continue
        try:
            # A microsecond apart, so that records with no time of their own keep their order.
            item = assess(record, profile, arrival + index / 1e6, budget)
            if horizon and item.attempt.at < horizon:
                raise BadRecord(
                    f"older than the project keeps attempts: it takes none before {horizon:%Y-%m-%d %H:%M}Z"
                )
        except BadRecord as error:
            rejected.append(Rejection(index, str(error)))
            continue
        earlier = by_id.get(item.attempt.id)
        if earlier is None or record.detail > earlier.record.detail:
            by_id[item.attempt.id] = item
    return list(by_id.values()), rejected
