"""JSON from producers that we do not control."""

import json
from typing import Any

import msgspec

# What reading a value raises when it does not have the shape that its producer documents.
WRONG_SHAPE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_decode = msgspec.json.Decoder().decode


def loads(text: str | bytes) -> Any:
    """Raises ValueError. Takes the NaN and lone surrogates that Python and JavaScript write, as evidence."""
    try:
        try:
            return _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            return json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
