"""Reads an upload's body, chunked or gzipped, within its project's share of this process."""

import gzip
import io
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from django.http import HttpRequest
from ninja.errors import HttpError

from ingest import limits
from ingest.overload import heap, quotas
from ingest.overload.pool import release_connection
from ingest.overload.quotas import TryLater
from ingest.sources import memory

# Set in the WSGI environment of a large upload that met more of them than one process can keep busy.
CROWDED = "toolvitals.crowded"

_PIECE = 2**18
_LARGE = 2**16


@contextmanager
def receiving(request: HttpRequest, project_id: int) -> Iterator[bytes]:
    """Gives the body once it is this request's turn to be worked on."""
    release_connection()
    with (
        quotas.uploads.holding(project_id, seconds=0),
        _body(request, project_id) as body,
        quotas.workers.holding(project_id),
    ):
        yield body
        request.META[CROWDED] = len(body) > _LARGE and quotas.workers.in_use > 2


def each_part(texts: Sequence[msgspec.Raw], project_id: int) -> Generator[memory.SubBatch, None, None]:
    """Reserves the memory to decode each part until the next is asked for. Close it when done."""
    for part in memory.parts(texts):
        with quotas.decoded_memory.holding(project_id, part.memory):
            if part.memory > limits.PART_MEMORY:
                # A large record gets fresh memory from the system, on top of what earlier requests have freed.
                heap.trim()
            yield part


@contextmanager
def _body(request: HttpRequest, project_id: int) -> Iterator[bytes]:
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip"):
        raise HttpError(415, "Content-Encoding must be gzip, or left out.")
    length = int(request.META.get("CONTENT_LENGTH") or 0)
    _check_size(length)
    # Django takes a body with no Content-Length for an empty one.
    stream: Any = request if request.META.get("CONTENT_LENGTH") else request.META["wsgi.input"]
    source, size = gzip.GzipFile(fileobj=stream, mode="rb") if encoding == "gzip" else stream, 0
    try:
        # Closing the buffer frees it, even while an error's traceback refers to it.
        with io.BytesIO() as buffer:
            while piece := _read(source):
                _check_size(size + len(piece))
                quotas.body_memory.take(project_id, len(piece), seconds=0)
                size += len(piece)
                buffer.write(piece)
            if encoding != "gzip" and size < length:
                raise HttpError(400, "The body is shorter than its Content-Length.")
            yield buffer.getvalue()
    finally:
        quotas.body_memory.give_back(project_id, size)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HttpError(413, f"The body is over {limits.BODY_BYTES // 2**20} MB. Send smaller batches.")


def _read(source: Any) -> bytes:
    try:
        return source.read(_PIECE)
    except (OSError, EOFError, zlib.error) as error:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            raise TryLater(503, "The body stopped arriving. Nothing was stored; send the request again.") from error
        raise HttpError(400, f"The body could not be read: {error}.") from error
