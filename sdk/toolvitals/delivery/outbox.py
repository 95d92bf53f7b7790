"""Encoded records on their way to the server: batches, resends and backoff. Only the sender's thread uses it."""

import random
from collections import deque
from collections.abc import Callable

from toolvitals.delivery.transport import PostResult, Transport
from toolvitals.faults import warn_once

BATCH_RECORDS = 1_000
BATCH_BYTES = 4 * 2**20
# Larger records go uncompressed, as compressing them would cost the app more CPU than the model call did.
HUGE_RECORD_BYTES = 256 * 2**10
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30.0
TRIES_FOR_A_RECORD_THAT_CRASHES = 8

_ADVICE = {401: " Check the key.", 403: " The key needs the ingest scope.", 404: " Check the URL."}


class Outbox:
    """For attempts."""

    path = "/api/v1/attempts"
    # The answers after which a batch is not worth sending again.
    final_statuses: tuple[int, ...] = (400, 413, 422)

    def __init__(self, transport: Transport, drop: Callable[[int, str], None]) -> None:
        self.lines: deque[bytes] = deque()
        self._transport, self._drop = transport, drop
        self._batch_records = BATCH_RECORDS
        self._compress_all = False
        self._failures = self._crashes = 0
        self._jitter = random.Random()

    def send_batch(self, dropped: str | None) -> tuple[PostResult, list[bytes], float]:
        """Posts the oldest lines. Gives the answer, the lines that are done with, and how long to back off."""
        batch, size = self._oldest()
        huge = size > HUGE_RECORD_BYTES * len(batch) and not self._compress_all
        answer = self._transport.post(self.path, batch, dropped, compress=not huge)
        status = answer.status
        self._crashes = self._crashes + 1 if status == 500 and len(batch) == 1 else 0
        if status == 413 and huge:
            self._compress_all = True
            return answer, [], 0
        if status in (413, 500) and len(batch) > 1:
            # A proxy's limit, or one record that trips the server: halving saves the rest.
            self._batch_records = len(batch) // 2
            return answer, [], 0
        if status == 200 and (answer.rejected or not answer.problem):
            self._batch_records = min(self._batch_records * 2, BATCH_RECORDS)
            if answer.rejected:  # Not drops: the server has counted these itself.
                warn_once("rejected", f"the server rejected a record: {answer.problem}")
        elif batch and (status in self.final_statuses or self._crashes >= TRIES_FOR_A_RECORD_THAT_CRASHES):
            self._drop(len(batch), f"the server answered {answer.problem}")
        else:
            return answer, [], self._back_off(answer)
        self._failures = self._crashes = 0
        return answer, [self.lines.popleft() for _ in batch], 0

    def _oldest(self) -> tuple[list[bytes], int]:
        batch: list[bytes] = []
        size = 0
        for line in self.lines:
            if batch and (len(batch) >= self._batch_records or size + len(line) > BATCH_BYTES):
                break
            batch.append(line)
            size += len(line)
        return batch, size

    def _back_off(self, answer: PostResult) -> float:
        advice = _ADVICE.get(answer.status, "")
        warn_once(f"send{advice}", f"cannot send to the server ({answer.problem}) and will keep trying.{advice}")
        backoff = min(FIRST_BACKOFF_SECONDS * 2 ** min(self._failures, 16), LONGEST_BACKOFF_SECONDS)
        self._failures += 1
        return max(answer.retry_after, backoff * self._jitter.uniform(0.5, 1))


class ExecutionOutbox(Outbox):
    path = "/api/v1/executions"
    # A server of release 0.1.0 lacks the path, and a proxy in front of a newer one may not let it through.
    final_statuses = (*Outbox.final_statuses, 403, 404, 405)
