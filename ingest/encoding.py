"""JSON to and from compressed bytes, for anything that a model may have written."""

import json
import threading
from typing import Any

import msgspec
import zstandard

_per_thread = threading.local()


def to_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # A lone surrogate is evidence, and only the standard encoder writes it, as an escape.
        return json.dumps(msgspec.to_builtins(value)).encode()


def compress(data: bytes) -> bytes:
    if not hasattr(_per_thread, "compressor"):
        _per_thread.compressor = zstandard.ZstdCompressor(level=1)
    return _per_thread.compressor.compress(data)


def unpack(data: bytes | memoryview) -> Any:
    return json.loads(zstandard.decompress(data))
