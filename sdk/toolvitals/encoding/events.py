"""Splits a stream into its events."""

import base64
import json
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from toolvitals._core import sse
from toolvitals.encoding.shapes import shape_of
from toolvitals.settings import Json

# A finish reason is looked for in this many.
LAST_EVENTS = 5
# Fewer events are parsed in less time than it takes to find their shape.
FEWEST_SKIMMED = 100
MOST_SHAPES = 4


@dataclass(slots=True)
class Body:
    value: Any
    # The JSON that `value` was read from, sent as it is unless `value` has been changed since.
    source: bytes | None = None
    # A stream whose `value` leaves out events that need no cleaning. Only `source` is whole.
    is_skimmed: bool = False


def parse(data: str | bytes) -> Body | None:
    text = data if isinstance(data, str) else to_text(data)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    # Each copy of a long prompt costs as much as parsing it, so sound bytes are kept as they are.
    if isinstance(data, bytes) and data.startswith((b"{", b"[")) and "\ufffd" not in text:
        return Body(value, data)
    return Body(value, text.encode(errors="backslashreplace"))


def to_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def is_error(event: Any) -> bool:
    """Whether a reply, or one event of a stream, reports an error."""
    if not isinstance(event, dict):
        return False
    if event.get("error") or event.get("type") in ("error", "response.failed"):
        return True
    return len(event) == 1 and next(iter(event)).endswith("Exception")


def snapshot_in(event: Any) -> Json | None:
    """The copy of the whole reply that some events hold. Unlike the others, it repeats the request's settings."""
    for name in ("response", "interaction") if isinstance(event, dict) else ():
        if (snapshot := event.get(name)) and isinstance(snapshot, dict):
            return snapshot
    return None


def sse_events(data: bytes, *, skim: bool = False) -> tuple[Body, bool]:
    """The events, and whether `[DONE]` followed them."""
    payloads = sse.payloads(data)
    done = bool(payloads) and sse.is_done(payloads[-1])
    if done:
        payloads[-1:] = [json.dumps(word).encode() for word in _closing(_objects(payloads[-LAST_EVENTS - 1 : -1]))]
    # A stream that was cut ends in part of an event.
    if stream := _one_event_each(payloads, skim) or _one_event_each(payloads[:-1], skim):
        return stream, done
    values: list[Any] = []
    for lines in sse.payloads_by_event(data):
        whole = parse(b"\n".join(lines))
        values += [whole.value] if whole else _objects(lines)
    return Body(values + _closing(values[-LAST_EVENTS:]) if done else values), done


def _closing(last_events: list[Any]) -> list[str]:
    """Some relays give no finish reason, and then only `[DONE]` tells the server that the stream did not die."""
    return [] if any(map(_has_finish_reason, last_events)) else [sse.DONE]


def _has_finish_reason(event: Any) -> bool:
    choices = event.get("choices") if isinstance(event, dict) else None
    return isinstance(choices, list) and any(isinstance(one, dict) and one.get("finish_reason") for one in choices)


def line_events(data: bytes, *, skim: bool = False) -> Body:
    """The events of a stream in JSON Lines."""
    lines = data.strip().split(b"\n")
    stream = _one_event_each(lines, skim)
    return stream if stream and all(isinstance(event, dict) for event in stream.value) else Body(_objects(lines))


def _objects(lines: Iterable[bytes]) -> list[Json]:
    """Only objects, because a line of an event that was cut may parse as a string or a number."""
    return [event.value for line in lines if (event := parse(line)) and isinstance(event.value, dict)]


def _one_event_each(lines: list[bytes], skim: bool) -> Body | None:
    """None unless each line is JSON."""
    unusual = _without_ordinary(lines) if skim else lines
    stream = parse(_array(unusual))
    if stream is None or len(stream.value) != len(unusual):
        return None
    return stream if len(unusual) == len(lines) else Body(stream.value, _array(lines), is_skimmed=True)


def _array(items: list[bytes]) -> bytes:
    return b"[%s]" % b",".join(items)


def _without_ordinary(lines: list[bytes]) -> list[bytes]:
    """Leaves out the events of the commonest shapes that need no cleaning. The first and last events always stay."""
    for _ in range(MOST_SHAPES):
        if len(lines) < FEWEST_SKIMMED:
            break
        middle = len(lines) // 2
        shape = _ordinary_shape(lines[middle])
        if shape is None or shape != _ordinary_shape(lines[middle + 1]):
            break
        lines = re.sub(b"\n%s(?=\n)" % shape, b"", b"\n".join(lines)).split(b"\n")
    return lines


def _ordinary_shape(line: bytes) -> bytes | None:
    event = next(iter(_objects([line])), None)
    if event is None or is_error(event) or snapshot_in(event):
        return None
    try:
        return shape_of(event, spaced=b'": ' in line)
    except RecursionError:
        return None


def array_prefix(text: str) -> list[Any]:
    """The whole items of a JSON array that was cut short, which is how Gemini streams without SSE."""
    items, decoder, position = [], json.JSONDecoder(), 0
    try:
        while (position := text.find("{", position)) >= 0:
            item, position = decoder.raw_decode(text, position)
            items.append(item)
    except ValueError:
        pass
    return items


def amazon_events(data: bytes) -> list[Any]:
    """The whole messages of an AWS event stream, named as boto3 names them."""
    events, start = [], 0
    while start + 12 <= len(data):
        length, headers_length = struct.unpack_from(">II", data, start)
        if length < 16 or start + length > len(data):
            break
        payload_start = start + 12 + headers_length
        headers = _amazon_headers(data[start + 12 : payload_start])
        payload = parse(data[payload_start : start + length - 4])
        start += length
        name = headers.get(":event-type") or headers.get(":exception-type")
        if name is None:
            events.append({"error": {"code": headers.get(":error-code"), "message": headers.get(":error-message")}})
        elif payload and isinstance(payload.value, dict):
            payload.value.pop("p", None)  # Padding.
            if name == "chunk":  # InvokeModel wraps the vendor's own events.
                events += _objects([base64.b64decode(payload.value.get("bytes", ""))])
            else:
                events.append({name: payload.value})
    return events


_FIXED_HEADER_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def _amazon_headers(data: bytes) -> dict[str, str]:
    headers, start = {}, 0
    while start < len(data):
        name_end = start + 1 + data[start]
        name, kind, start = data[start + 1 : name_end], data[name_end], name_end + 1
        if kind in _FIXED_HEADER_SIZES:
            start += _FIXED_HEADER_SIZES[kind]
        else:
            end = start + 2 + int.from_bytes(data[start : start + 2], "big")
            headers[to_text(name)], start = to_text(data[start + 2 : end]), end
    return headers
