"""The layout of server-sent events. Relays bend it: some leave out the blank line after an event."""

import re

# The payload that closes a stream of Chat Completions. It is not JSON.
DONE = "[DONE]"

_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_PAYLOAD = re.compile(rb"^data:(.*)", re.MULTILINE)
# A line, with the fields before it. One without `data:` is its own payload, as in JSON Lines, and a comment has none.
_FRAME = re.compile(rb"(?:(?:event|id|retry):.*\n)*(?!event:|id:|retry:)(?:data:)?(?: *:.*|(.*))\n(?:\r?\n)?")


def is_sse(stream: bytes) -> bool:
    # Relays mislabel their replies, so the content type is no guide.
    return stream[:64].lstrip().startswith(_STARTS)


def payloads(stream: bytes) -> list[bytes]:
    """What follows `data:` on each line that has it."""
    return _PAYLOAD.findall(_with_newlines(stream))


def payloads_by_event(stream: bytes) -> list[list[bytes]]:
    """The same, for a stream in which an event may take several lines."""
    return [payloads(event) for event in _with_newlines(stream).split(b"\n\n")]


def is_done(payload: bytes) -> bool:
    return payload.strip() == DONE.encode()


def frame_at(stream: bytes | bytearray, start: int) -> tuple[bytes, bytes] | None:
    """The next whole frame of a stream that is still arriving, and its payload."""
    found = _FRAME.match(stream, start) if stream.find(b"\n", start) >= 0 else None
    return (bytes(found[0]), bytes(found[1] or b"")) if found else None


def payloads_of_frames(frames: bytes) -> list[bytes]:
    return _FRAME.findall(frames)


def _with_newlines(stream: bytes) -> bytes:
    return stream.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in stream else stream
