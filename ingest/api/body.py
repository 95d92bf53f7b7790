"""Reads a request's body, chunked or gzipped, within the limits on size and on what one process holds at a time."""

import gzip
import threading
import zlib
from typing import Any

from django.core.signals import request_finished
from django.dispatch import receiver
from django.http import HttpRequest
from ninja.errors import HttpError

from ingest import limits
from ingest.api.errors import TryLater

_PIECE = 2**20
_BUSY = "The server is busy. Nothing was stored; send the request again."

# Bytes held by each thread that is serving an upload.
_held: dict[int, int] = {}


@receiver(request_finished)
def _release(**_: Any) -> None:
    _held.pop(threading.get_ident(), None)


def read_body(request: HttpRequest) -> bytes:
    # Django takes a body with no Content-Length for an empty one.
    chunked = not request.META.get("CONTENT_LENGTH")
    stream = request.META["wsgi.input"] if chunked else request
    try:
        return _read(stream, request.headers.get("Content-Encoding", "").strip().lower())
    except HttpError:
        # A client that is still sending would see a reset connection instead of the refusal.
        for _ in range(2 * limits.BODY_BYTES // _PIECE):
            if not stream.read(_PIECE):
                break
        raise


def _read(stream: Any, encoding: str) -> bytes:
    if encoding not in ("", "identity", "gzip"):
        raise HttpError(415, "Content-Encoding must be gzip, or left out.")
    if len(_held) >= limits.UPLOADS_IN_FLIGHT:
        raise TryLater(503, _BUSY)
    source = gzip.GzipFile(fileobj=stream) if encoding == "gzip" else stream
    thread, pieces = threading.get_ident(), []
    _held[thread] = 0
    try:
        while piece := source.read(_PIECE):
            pieces.append(piece)
            _held[thread] += len(piece)
            if _held[thread] > limits.BODY_BYTES:
                raise HttpError(413, f"The body is over {limits.BODY_BYTES // 2**20} MB. Send smaller batches.")
            if sum(_held.copy().values()) > limits.BYTES_IN_FLIGHT:
                _held[thread] = 0
                raise TryLater(503, _BUSY)
    except (OSError, EOFError, zlib.error) as error:
        raise HttpError(400, f"The body could not be read: {error}.") from error
    return b"".join(pieces)
