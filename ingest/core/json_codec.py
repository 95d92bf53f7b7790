"""JSON to and from text: msgspec for speed, and the standard library for the odd values that msgspec refuses."""

import json
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode

# Takes no NaN, lone surrogate or number out of range. Raises ValueError or RecursionError.
decode_strict = msgspec.json.Decoder().decode


def decode(text: str | bytes | msgspec.Raw) -> Any:
    """Also takes the NaN and lone surrogates that Python and JavaScript write. Raises ValueError."""
    try:
        try:
            return decode_strict(text)
        except ValueError:
            return json.loads(bytes(text) if isinstance(text, msgspec.Raw) else text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def decoded(text: str | bytes, default: Any = None) -> Any:
    """The value, or `default` if the text is not strict JSON."""
    try:
        return decode_strict(text)
    except (ValueError, RecursionError):
        return default


def encoded(value: Any, *, sort: bool = False) -> bytes:
    """Compact JSON, of structs and `Raw` too. A lone surrogate is written as an escape."""
    try:
        return _encode_sorted(value) if sort else _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, sort_keys=sort, separators=(",", ":"), default=_builtin).encode()


def _builtin(value: Any) -> Any:
    return decode(value) if type(value) is msgspec.Raw else msgspec.to_builtins(value)


def decoded_size(text: bytes) -> int:
    """An upper estimate of the bytes that this JSON takes in memory once decoded."""
    width = 1 if text.isascii() and b"\\u" not in text else 4
    return width * len(text) + 240 * text.count(b"{") + 140 * text.count(b"[") + 80 * sum(map(text.count, b",:"))
