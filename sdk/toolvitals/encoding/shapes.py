"""Nearly all events of a long stream have one of a few shapes: the same keys, with other text and numbers.

A pattern made from one event checks the others in a third of the time that parsing them takes. What it matches is
valid JSON with that event's keys, whose strings are too short to be media.
"""

import json
import re
from typing import Any

from toolvitals.encoding import media

# The values under these names tell whether an event is an error, so they are part of its shape.
_FIXED = ("type", "error")
_ESCAPE = r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
# Text with no quotation mark, backslash or control character. A string has at most 16 such runs, with escapes between.
_RUN = rf"[ !#-\[\]-\xff]{{0,{media.LARGE // 16 - 1}}}"
_STRING = f'"{_RUN}(?:"|(?:{_ESCAPE}{_RUN}){{1,15}}")'
_INTEGER = r"-?(?:0|[1-9][0-9]{0,18})"
_NUMBER = _INTEGER + r"(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"


def shape_of(event: Any, *, spaced: bool) -> bytes:
    """A regular expression for the JSON of events like this one. If `spaced`, a space follows each colon and comma."""
    space = " " if spaced else ""

    def pattern(value: Any, name: str = "") -> str:
        if isinstance(value, dict):
            members = (f"{_literal(key)}:{space}{pattern(item, key)}" for key, item in value.items())
            return r"\{" + f",{space}".join(members) + r" *\}"  # Anthropic pads its events with spaces.
        if isinstance(value, list):
            return r"\[" + f",{space}".join(map(pattern, value)) + r"\]"
        wildcard = {str: _STRING, int: _INTEGER, float: _NUMBER}.get(type(value))
        return wildcard if wildcard and name not in _FIXED else _literal(value)

    return f" ?{pattern(event)} *".encode()


def _literal(value: Any) -> str:
    return re.escape(json.dumps(value))
