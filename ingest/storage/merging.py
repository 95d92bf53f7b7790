"""Settles the attempts that could not simply be inserted, because their id or their reply's id was stored already."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter

import msgspec
from django.db import transaction

from ingest import deduplication
from ingest.attempt import Attempt
from ingest.storage import dimensions, sql
from ingest.storage.bodies import PackedBody
from ingest.storage.queries import lookup, writes


class _Merging:
    def __init__(self, project_id: int, arrived: Sequence[Attempt]) -> None:
        self.project_id = project_id
        stored = lookup.sharing_an_id(project_id, arrived, deduplication.SLACK)
        self.attempts = {attempt.id: attempt for attempt in stored}
        self.names = {name: attempt.id for attempt in stored for name in (attempt.id, *(attempt.other_ids or ()))}
        self.by_reply: dict[int, list[str]] = defaultdict(list)
        for attempt in stored:
            self.by_reply[abs(attempt.reply_hash or 0)].append(attempt.id)
        self.series = dimensions.series_keys({attempt.series_id for attempt in (*stored, *arrived)})
        self.new_series: dict[int, tuple[str, ...]] = {}
        self.distinct: list[Attempt] = []
        # Each attempt to be rewritten, with the id of the new record whose body it takes, if any.
        self.changed: dict[str, str | None] = {}

    def take_again(self, new: Attempt, stored: Attempt) -> None:
        if not deduplication.is_resent(new, stored):
            self.merge(new, stored)
        elif (stored.routes or 0).bit_count() > 1:
            if new.detail and deduplication.is_richer(new, stored):
                self.merge(new, stored)
        elif new.replaces(stored):
            self.attempts[stored.id] = msgspec.structs.replace(new, reply_hash=stored.reply_hash)
            self.changed[stored.id] = new.id

    def take_repeated_reply(self, new: Attempt, reply_hash: int) -> None:
        others = (self.attempts[name] for name in self.by_reply[reply_hash])
        near = [(gap, other.id) for other in others if (gap := deduplication.distance(new, other)) is not None]
        if near:
            self.merge(new, self.attempts[min(near)[1]])
        else:
            self.distinct.append(msgspec.structs.replace(new, reply_hash=-reply_hash))

    def merge(self, new: Attempt, stored: Attempt) -> None:
        richer, other = (new, stored) if deduplication.is_richer(new, stored) else (stored, new)
        whole = self.attempts[stored.id] = deduplication.merged(richer, other, stored.id)
        whole.reply_hash = stored.reply_hash
        if richer.series_id in self.series and other.series_id in self.series:
            key = deduplication.merged_series(self.series[richer.series_id], self.series[other.series_id])
            whole.series_id = dimensions.series_id(self.project_id, key)
            self.series[whole.series_id] = self.new_series[whole.series_id] = key
        self.changed[stored.id] = new.id if richer is new else self.changed.get(stored.id)

    def write(self, bodies: Mapping[str, PackedBody]) -> list[str]:
        rewritten = [self.attempts[name] for name in self.changed]
        dimensions.register_series(self.project_id, self.new_series, rewritten)
        new_bodies = {name: bodies.get(source) for name, source in self.changed.items() if source}
        writes.replace(self.project_id, rewritten, new_bodies)
        own_bodies = {attempt.id: bodies[attempt.id] for attempt in self.distinct if attempt.id in bodies}
        return writes.insert(self.project_id, self.distinct, own_bodies)


def settle(
    project_id: int, arrived: Sequence[Attempt], bodies: Mapping[str, PackedBody], clashes: set[str] | None
) -> list[str]:
    """Gives the ids of those that are new after all. With `clashes`, those whose id is stored are only listed there."""
    with transaction.atomic():
        sql.run("SELECT pg_advisory_xact_lock(hashtext('toolvitals.twins'), %(project)s::int)", {"project": project_id})
        merging = _Merging(project_id, arrived)
        for new in sorted(arrived, key=attrgetter("at")):
            if new.id not in merging.names:
                if new.reply_hash:
                    merging.take_repeated_reply(new, new.reply_hash)
            elif clashes is None:
                merging.take_again(new, merging.attempts[merging.names[new.id]])
            else:
                clashes.add(new.id)
        return merging.write(bodies)
