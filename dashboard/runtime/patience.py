"""Puts a time limit on request bodies, which granian lacks: a client that stopped sending would keep its thread."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import connection

from ingest import limits

SECONDS_PER_READ = 15
_PIECE = 2**18
_MOMENT = 0.05


class TimedInput:
    """Stands in for `wsgi.input`, using the reads with a callback that granian offers to its own gevent support."""

    def __init__(self, stream: Any, length: int | None) -> None:
        self._stream, self._left = stream, length
        self._arrived: SimpleQueue[bytes] = SimpleQueue()
        self._over = False

    def read(self, size: int | None = None) -> bytes:
        if size == 0 or self._over:
            return b""
        data = self._await(self._stream._read_cb(size if size and size > 0 else None, self._arrived.put))
        if self._left is not None:
            self._left -= len(data)
        self._over = not data or self._left == 0
        return data

    def readline(self, size: int | None = None) -> bytes:
        return b"" if self._over else self._await(self._stream._readline_cb(self._arrived.put))

    def _await(self, cancel: Callable[[], None] | None) -> bytes:
        with suppress(Empty):
            return self._arrived.get(timeout=_MOMENT)
        # Pages need the pool's connections more than a slow client does.
        if not connection.in_atomic_block:
            connection.close()
        try:
            return self._arrived.get(timeout=SECONDS_PER_READ)
        except Empty:
            self._over = True
            if cancel:
                cancel()
            raise TimeoutError(f"it stalled for {SECONDS_PER_READ} seconds") from None

    def drain(self) -> None:
        with suppress(TimeoutError):
            for _ in range(2 * limits.BODY_BYTES // _PIECE):
                if not self.read(_PIECE):
                    return


def with_timed_input(application: WSGIApplication) -> WSGIApplication:
    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = environ.get("CONTENT_LENGTH")
        body = environ["wsgi.input"] = TimedInput(environ["wsgi.input"], int(length) if length else None)
        response = application(environ, start_response)
        if environ["REQUEST_METHOD"] == "POST":
            # A client that is still sending would see a reset connection instead of a refusal.
            body.drain()
        return response

    return serve
