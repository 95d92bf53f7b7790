"""Takes a JSON body of many records a part at a time, so that only one part is ever decoded."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import msgspec
from pydantic import BaseModel

from ingest import pipeline
from ingest.api.auth import KeyedRequest
from ingest.clocks.offsets import Sender
from ingest.clocks.sender import SenderClock
from ingest.core.execution_record import ExecutionRecord
from ingest.core.record import BadRecord, Record, Rejection
from ingest.overload import uploads
from ingest.sources import memory, splitting
from ingest.sources.paths import SOURCES

# Gives None for an entry that is to be passed over, and raises BadRecord.
Decode = Callable[[msgspec.Raw], Record | ExecutionRecord | None]


class Rejected(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    accepted: int
    duplicates: int
    rejected: list[Rejected]


def clock_of(request: KeyedRequest) -> SenderClock:
    """Call it before the body is read, which takes time."""
    sender = Sender(request.auth.project.pk, SOURCES[request.path_info], request.auth.key_name)
    return SenderClock(sender, request.headers, time.time())


def take(request: KeyedRequest, decode: Decode, ingest: Callable[..., pipeline.Receipt]) -> Receipt:
    caller, source, clock = request.auth, SOURCES[request.path_info], clock_of(request)
    accepted, duplicates, rejected = 0, 0, list[Rejected]()
    with uploads.receiving(request, caller.project.pk) as body:
        texts = splitting.records(body)
        with closing(uploads.each_part(texts, caller.project.pk)) as parts:
            for part in parts:
                indexes: list[int] = []
                records = _decoded(texts, part, decode, indexes)
                receipt = ingest(caller.project, records, source, key_name=caller.key_name, clock=clock)
                accepted += receipt.accepted
                duplicates += receipt.duplicates
                rejected += [Rejected(index=indexes[bad.index], reason=bad.reason) for bad in receipt.rejected]
    clock.report()
    return Receipt(accepted=accepted, duplicates=duplicates, rejected=sorted(rejected, key=lambda bad: bad.index))


def _decoded(texts: Sequence[msgspec.Raw], part: memory.SubBatch, decode: Decode, indexes: list[int]) -> Iterator[Any]:
    """Appends to `indexes` the index in the request of each item that it gives."""
    for index in part.indexes:
        try:
            item: object = decode(texts[index])
        except BadRecord as error:
            item = Rejection(len(indexes), str(error))
        if item is not None:
            indexes.append(index)
            yield item
    for index in part.too_large:
        indexes.append(index)
        yield Rejection(len(indexes) - 1, memory.too_large())
