"""Finds the records in a JSON body without decoding them: one object, an array or JSON Lines."""

import codecs
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from typing import TypeVar

import msgspec

from ingest import limits
from ingest.sources.errors import BodyTooLarge, UnreadableBody

Outline = TypeVar("Outline")

_ONE = msgspec.json.Decoder(msgspec.Raw)
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_LARGE_BODY = 2**18
_WINDOW = 2**20
_NOT_SPACE = re.compile(rb"\S")
# What Python and JavaScript write and msgspec refuses, each with valid JSON of the same length.
_STAND_INS = {b"NaN": b"111", b"Infinity": b"11111111", b"\\ud": b"\\u0", b"\\uD": b"\\u0"}


def outline(decoder: msgspec.json.Decoder[Outline], text: bytes | memoryview) -> Outline:
    """Decodes a type whose leaves are `Raw`, which may then hold NaN and lone surrogates. Raises ValueError."""
    try:
        try:
            return decoder.decode(text)
        except msgspec.DecodeError:
            # A Raw is a view of the buffer, so it shows the original text once that is written back.
            buffer = _with_stand_ins(text)
            found = decoder.decode(buffer)
            memoryview(buffer)[:] = text
            return found
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def records(body: bytes) -> list[msgspec.Raw]:
    """Raises UnreadableBody or BodyTooLarge if the body as a whole is at fault."""
    first = _NOT_SPACE.search(body, len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0)
    if not first:
        raise UnreadableBody("The body is empty. Send a JSON object, an array or JSON Lines.")
    try:
        found = _items(memoryview(body)[first.start() :]) if first[0] == b"[" else _objects(body, first.start())
    except ValueError as error:
        raise UnreadableBody(f"The body is not JSON: {error}.") from None
    if len(found) > limits.RECORDS_PER_REQUEST:
        raise BodyTooLarge(f"A request holds at most {limits.RECORDS_PER_REQUEST:,} records. Send smaller batches.")
    return found


def _with_stand_ins(text: bytes | memoryview) -> bytearray:
    buffer = bytearray(text)
    # In overlapping windows, since each replacement makes a copy.
    for start in range(0, len(buffer), _WINDOW):
        window = buffer[start : start + _WINDOW + 8]
        for odd, valid in _STAND_INS.items():
            window = window.replace(odd, valid)
        buffer[start : start + len(window)] = window
    return buffer


def _items(array: memoryview) -> list[msgspec.Raw]:
    if len(array) < _LARGE_BODY:
        return outline(_ARRAY, array)
    return list(takewhile(bool, msgspec.structs.astuple(outline(_first_items(), array))))


@cache
def _first_items() -> msgspec.json.Decoder[msgspec.Struct]:
    """Reads an array up to one item past the limit and skips the rest, so a flood of tiny items takes no memory."""
    fields = [(f"item{n}", msgspec.Raw, None) for n in range(limits.RECORDS_PER_REQUEST + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("FirstItems", fields, array_like=True))


def _objects(body: bytes, start: int) -> list[msgspec.Raw]:
    lines = list(islice(_lines(body, start), limits.RECORDS_PER_REQUEST + 1))
    if not (len(lines) > 1 and _is_object(lines[0])):
        try:
            return [outline(_ONE, memoryview(body)[start:])]
        except ValueError:
            # JSON Lines whose first line is broken has a whole object at the start of another.
            if not any(map(_is_object, lines[1:])):
                raise
    return [msgspec.Raw(line) for line in lines]


def _lines(body: bytes, start: int) -> Iterator[memoryview]:
    """Those that are not blank, each with its indentation."""
    view = memoryview(body)
    while text := _NOT_SPACE.search(body, start):
        begin = max(start, body.rfind(b"\n", start, text.start()) + 1)
        start = body.find(b"\n", text.start()) + 1 or len(body)
        yield view[begin:start]


def _is_object(line: memoryview) -> bool:
    try:
        return line[:1] == b"{" and bool(outline(_ONE, line))
    except ValueError:
        return False
