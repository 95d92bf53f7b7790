"""Turns a reply's bytes into a record's `response`, `chunks` or `error`."""

import json
from typing import Any

from toolvitals._core import sse
from toolvitals.encoding import events
from toolvitals.encoding.compression import decompressor
from toolvitals.encoding.events import Body
from toolvitals.encoding.raw import REPLY_BYTES, RawRecord
from toolvitals.settings import Json


def reply_of(attempt: RawRecord) -> list[Any]:
    """The reply's body or its list of events, as far as they have come. Empty if there is neither."""
    bodies = written_bodies(attempt) if attempt.written else captured_bodies(attempt, {})
    return [bodies[name].value for name in ("response", "chunks") if name in bodies]


def written_bodies(attempt: RawRecord) -> dict[str, Body]:
    return {name: Body(_written(name, value)) for name, value in json.loads(attempt.written).items()}


def _written(name: str, value: Any) -> Any:
    if name == "chunks" and isinstance(value, list):
        return [_written("", event) for event in value]
    parsed = events.parse(value) if isinstance(value, str) and name != "error" else None
    return parsed.value if parsed else value


def captured_bodies(attempt: RawRecord, fields: Json, *, skim: bool = False) -> dict[str, Body]:
    """Adds to `fields` those that say why the reply is not whole. With `skim`, a stream may come back skimmed."""
    data = _reply_bytes(attempt)
    if attempt.status >= 400:
        text = events.to_text(data or b"")
        parsed = events.parse(text)
        body = parsed.value if parsed else text
        error = {"status": attempt.status, "type": attempt.error_type, "body": body}
        return {"error": Body({name: value for name, value in error.items() if value})}
    if data is None:
        fields["withheld"] = "The reply was too large, or could not be decompressed"
        return {"error": Body(attempt.error)} if attempt.error else {"response": Body({})}
    name, reply, ended = _decode(data, attempt.content_type, skim)
    if attempt.error and not ended:
        return {"error": Body(attempt.error)} | ({name: reply} if name == "chunks" and reply.value else {})
    if attempt.abandoned and not ended:
        fields["abandoned"] = True
        return {"chunks": reply if name == "chunks" else Body([])}
    return {name: reply}


def decompress(data: bytes, encoding: str) -> bytes:
    """Undoes a Content-Encoding as far as the bytes go, since a stream may have been cut."""
    return decompressor(encoding, REPLY_BYTES + 1)(data)


def _reply_bytes(attempt: RawRecord) -> bytes | None:
    try:
        data = decompress(b"".join(attempt.parts), attempt.encoding)
    except Exception:  # Each compression library has its own.
        return None
    return data if max(attempt.reply_size, len(data)) <= REPLY_BYTES else None


def _decode(data: bytes, content_type: str, skim: bool) -> tuple[str, Body, bool]:
    """The record's field, its value, and whether the bytes themselves show that the reply was over."""
    if "amazon.eventstream" in content_type:
        return _stream(Body(events.amazon_events(data)))
    if not data.isascii():
        data = events.to_text(data).encode()  # Valid UTF-8, with no byte order mark.
    if sse.is_sse(data):
        return _stream(*events.sse_events(data, skim=skim))
    whole = events.parse(data)
    if whole and isinstance(whole.value, list):
        return "chunks", whole, True
    # Ollama's first line is a whole JSON object too.
    if whole and isinstance(whole.value, dict) and whole.value.get("done") is not False:
        return "response", whole, True
    text = data.decode()
    stream = Body(events.array_prefix(text)) if text.startswith("[") else events.line_events(data, skim=skim)
    if stream.value or (not text.strip() and any(kind in content_type for kind in ("stream", "ndjson"))):
        return _stream(stream)
    return "response", Body(text), False


def _stream(stream: Body, done: bool = False) -> tuple[str, Body, bool]:
    # Clients hang up on an error event, which is no abandonment.
    return "chunks", stream, done or (bool(stream.value) and events.is_error(stream.value[-1]))
