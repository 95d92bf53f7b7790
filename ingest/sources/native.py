"""Our own records."""

from typing import Any

import msgspec

from ingest.core import json_codec
from ingest.core.execution_record import ExecutionRecord
from ingest.core.formats.tool_lists import Undecoded, request_from
from ingest.core.record import BadRecord, Record
from ingest.sources import record_ids


class _Sent(Record, gc=False):
    request: Undecoded | None = None


_RECORD = msgspec.json.Decoder(_Sent)
_FIELDS = msgspec.json.Decoder(Undecoded)
_BODIES = ("request", "response", "chunks")


def _complete(record: Record) -> Record:
    if record.response is None and record.chunks is None and record.error is None and not record.withheld:
        raise BadRecord("a record needs `response`, `chunks` or `error`")
    return record


def load(text: bytes | msgspec.Raw) -> Any:
    try:
        return json_codec.decode(text)
    except ValueError as error:
        raise BadRecord(f"not JSON: {error}") from None


def to_record(value: Any) -> Record:
    try:
        return _complete(msgspec.convert(value, Record))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord(str(error)) from None


def decode(text: bytes | msgspec.Raw) -> Record:
    """Raises BadRecord."""
    try:
        # The usual record has an id and strict JSON, and its list of tools may have been decoded before.
        record = _RECORD.decode(text)
        record.request = record.request and request_from(record.request)
        if record.id:
            return _complete(record)
        # An id is made from the fields as they were sent, unknown ones too.
        row = {
            name: getattr(record, name) if name in _BODIES else json_codec.decode_strict(raw)
            for name, raw in _FIELDS.decode(text).items()
        }
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        row = load(text)
    return record_ids.identified(to_record(row), row)


def to_execution(row: Any) -> ExecutionRecord:
    """Raises BadRecord."""
    try:
        return msgspec.convert(row, ExecutionRecord)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRecord(str(error)) from None


def decode_execution(text: bytes | msgspec.Raw) -> ExecutionRecord:
    """Raises BadRecord."""
    return to_execution(load(text))
