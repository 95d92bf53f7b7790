"""Cuts a stream into frames, and writes an event as a frame of the same kind."""

import base64
import struct
import zlib
from typing import NamedTuple

from toolvitals._core import sse
from toolvitals._core.json_codec import decoded, encoded
from toolvitals.encoding.events import amazon_events
from toolvitals.settings import Json

_NO_EVENT = (b"", sse.DONE.encode())


class Frame(NamedTuple):
    raw: bytes
    # None for a comment, a blank line or `[DONE]`.
    event: Json | None


class BadFrame(Exception):
    """The stream has a part that cannot be read, so nothing in it can safely be changed."""


def _event(payload: bytes) -> Json | None:
    if payload.strip() in _NO_EVENT:
        return None
    if type(event := decoded(payload)) is not dict:
        raise BadFrame
    return event


class Lines:
    """Server-sent events, or JSON Lines."""

    # Bytes that end so end with a whole frame.
    ENDINGS = (b"\n\n", b"\r\n\r\n", b"}\n")

    @staticmethod
    def events_in(data: bytes) -> list[Json]:
        return [event for payload in sse.payloads_of_frames(data) if (event := _event(payload)) is not None]

    @staticmethod
    def frame_at(data: bytearray, start: int) -> Frame | None:
        if data[start : start + 1] == b"[":  # One JSON array, which need not have line breaks.
            raise BadFrame
        found = sse.frame_at(data, start)
        return Frame(found[0], _event(found[1])) if found else None

    @staticmethod
    def write(event: Json, like: Frame) -> bytes:
        if like.raw.lstrip().startswith(b"{"):
            return b"%s\n" % encoded(event)
        name = b"event:" in like.raw.partition(b"{")[0] and (event.get("type") or event.get("event_type"))
        return b"%sdata: %s\n\n" % (f"event: {name}\n".encode() if name else b"", encoded(event))


class AmazonEvents:
    """AWS event streams."""

    @staticmethod
    def frame_at(data: bytearray, start: int) -> Frame | None:
        length = int.from_bytes(data[start : start + 4], "big")
        if len(data) < start + max(length, 4):
            return None
        raw = bytes(data[start : start + length])
        # A frame that is written again gets a new checksum, which must not hide a bad one.
        if zlib.crc32(raw[:-4]).to_bytes(4, "big") != raw[-4:] or len(found := amazon_events(raw)) != 1:
            raise BadFrame
        return Frame(raw, found[0])

    @staticmethod
    def write(event: Json, like: Frame) -> bytes:
        if b"\x00\x05chunk" in like.raw:  # InvokeModel wraps the vendor's own events.
            event = {"chunk": {"bytes": base64.b64encode(encoded(event)).decode()}}
        ((name, payload),) = event.items()
        fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
            for key, value in fields.items()
        )
        body = encoded(payload)
        prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
        return frame + struct.pack(">I", zlib.crc32(frame))
