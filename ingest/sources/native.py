"""Our own records, as one JSON object, an array or JSON Lines."""

import codecs
import io
import json
from functools import cache
from itertools import filterfalse, islice
from typing import Any

import msgspec

from ingest import limits
from ingest.record import BadRecord, Record, Rejection

_RECORD = msgspec.json.Decoder(Record)
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_LARGE_BODY = 4 * 2**20
_TOO_DEEP = "nested too deeply"


class UnreadableBody(ValueError):
    pass


class TooManyRecords(ValueError):
    def __init__(self) -> None:
        super().__init__(f"A request holds at most {limits.RECORDS_PER_REQUEST:,} records. Send smaller batches.")


class _NotJson(BadRecord):
    pass


def _complete(record: Record) -> Record:
    if record.response is None and record.chunks is None and record.error is None and not record.withheld:
        raise BadRecord("a record needs `response`, `chunks` or `error`")
    return record


def _load(text: bytes | msgspec.Raw) -> Any:
    """The standard decoder takes what models and Python apps write and msgspec refuses: lone surrogates and NaN."""
    try:
        return json.loads(bytes(text).decode())
    except RecursionError:
        raise _NotJson(_TOO_DEEP) from None
    except ValueError as error:
        raise _NotJson(f"not JSON: {error}") from None


def to_record(value: Any) -> Record:
    try:
        return _complete(msgspec.convert(value, Record))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord(str(error)) from None


def decode(text: bytes | msgspec.Raw) -> Record:
    try:
        return _complete(_RECORD.decode(text))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return to_record(_load(text))


def parse(body: bytes) -> list[Record | Rejection]:
    items = _split(body.removeprefix(codecs.BOM_UTF8).strip())
    if len(items) > limits.RECORDS_PER_REQUEST:
        raise TooManyRecords
    records: list[Record | Rejection] = []
    unreadable = []
    for index, item in enumerate(items):
        try:
            records.append(decode(item) if isinstance(item, bytes | msgspec.Raw) else to_record(item))
        except BadRecord as error:
            records.append(Rejection(index, str(error)))
            if isinstance(error, _NotJson):
                unreadable.append(error)
    if items and len(unreadable) == len(items):
        raise UnreadableBody(f"The body is {unreadable[0]}.")
    return records


@cache
def _first_items() -> msgspec.json.Decoder[Any]:
    """Reads an array up to one item past the limit and skips the rest, so a flood of tiny items takes no memory."""
    fields = [(f"item{n}", msgspec.Raw, None) for n in range(limits.RECORDS_PER_REQUEST + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("FirstItems", fields, array_like=True))


def _split(body: bytes) -> list[Any]:
    """The body's records, undecoded where possible."""
    if not body:
        raise UnreadableBody("The body is empty. Send a JSON object, an array or JSON Lines.")
    if body.startswith(b"["):
        try:
            if len(body) < _LARGE_BODY:
                return _ARRAY.decode(body)
            return [item for item in msgspec.structs.astuple(_first_items().decode(body)) if item is not None]
        except (msgspec.DecodeError, RecursionError):
            try:
                return _load(body)
            except _NotJson as error:
                raise UnreadableBody(f"The body is {error}.") from None
    lines = list(islice(filterfalse(bytes.isspace, io.BytesIO(body)), limits.RECORDS_PER_REQUEST + 1))
    return lines if len(lines) == 1 or _are_lines(body, lines) else [body]


def _are_lines(body: bytes, lines: list[bytes]) -> bool:
    """Tells JSON Lines from one object laid out over several lines."""
    if not any(line.startswith(b"{") and line.rstrip().endswith(b"}") for line in lines):
        return False
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return True
    return False
