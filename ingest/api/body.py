"""Reads a request's body, chunked or gzipped, within the limits on size and on what one process holds at a time."""

import gzip
import threading
import zlib
from typing import Any

from django.core.signals import request_finished
from django.db import connection
from django.dispatch import receiver
from django.http import HttpRequest
from ninja.errors import HttpError

from ingest import limits
from ingest.api.errors import TryLater

_PIECE = 2**18
_LARGE = 2**16

# Bytes held by each thread that is serving an upload.
_held: dict[int, int] = {}
# Only so many uploads are worked on at once, so that they never take all of the pool's connections from the pages.
_turns = threading.BoundedSemaphore(6)
_working: set[int] = set()


@receiver(request_finished)
def _release(**_: Any) -> None:
    thread = threading.get_ident()
    _held.pop(thread, None)
    if thread in _working:
        _working.remove(thread)
        _turns.release()


def read_body(request: HttpRequest) -> bytes:
    """Returns once it is this request's turn to be worked on."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip"):
        raise HttpError(415, "Content-Encoding must be gzip, or left out.")
    length = int(request.META.get("CONTENT_LENGTH") or 0)
    # Django takes a body with no Content-Length for an empty one.
    stream: Any = request if request.META.get("CONTENT_LENGTH") else request.META["wsgi.input"]
    pieces: list[bytes] = []
    try:
        _check_size(length)
        _read(gzip.GzipFile(fileobj=stream, mode="rb") if encoding == "gzip" else stream, pieces)
        body = b"".join(pieces)
    except HttpError:
        _release()
        raise
    finally:
        # An error's traceback would keep them for as long as the client goes on sending.
        pieces.clear()
    if encoding != "gzip" and len(body) < length:
        raise HttpError(400, "The body is shorter than its Content-Length.")
    _wait_for_turn()
    return body


def is_crowded() -> bool:
    """Whether this thread's upload is a large one, and more are being worked on than one process can keep busy."""
    return len(_working) > 2 and _held.get(threading.get_ident(), 0) > _LARGE


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HttpError(413, f"The body is over {limits.BODY_BYTES // 2**20} MB. Send smaller batches.")


def _read(source: Any, pieces: list[bytes]) -> None:
    thread = threading.get_ident()
    _held[thread] = 0
    try:
        while piece := source.read(_PIECE):
            pieces.append(piece)
            _held[thread] += len(piece)
            _check_size(_held[thread])
            if sum(_held.copy().values()) > limits.BYTES_IN_FLIGHT:
                raise TryLater(503, limits.BUSY)
    except (OSError, EOFError, zlib.error) as error:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            raise TryLater(503, "The body stopped arriving. Nothing was stored; send the request again.") from error
        raise HttpError(400, f"The body could not be read: {error}.") from error


def _wait_for_turn() -> None:
    if not _turns.acquire(blocking=False):
        connection.close()
        if not _turns.acquire(timeout=limits.SECONDS_IN_LINE):
            raise TryLater(503, limits.BUSY)
    _working.add(threading.get_ident())
