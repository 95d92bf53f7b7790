"""Reads one result, whether it is text, JSON, or the repr of a Python dict."""

import json
import re
from typing import Any

from . import objects, texts
from .texts import ResultError

# A longer object is data, unless the request flags it.
_LONGEST_OBJECT = 50_000
_SHORT_OBJECT = 600
_DEEPEST = 4
_SIGN_OF_FAILURE = re.compile(r"""(?:ess|ok|OK)["']: ?[fF]alse|(?:atus|ode)["']: ?[45]\d\d\b|ail|AIL|xception""")
_WITHHELD = re.compile(r'\{"error": ?"\[withheld:[0-9a-f]+\]"(, ?"refusal": ?true)?(, ?"declined": ?true)?[,}]')
_PYTHON_TOKEN = re.compile(r"""(['"])((?:(?!\1)[^\\]|\\.?)*)(?:\1|\Z)|\b(?:True|False|None)\b""", re.DOTALL)
_PYTHON_ESCAPE = re.compile(r'\\.|"')
_AS_JSON = {"True": "true", "False": "false", "None": "null", "\\'": "'", '"': '\\"', "\\x": "\\u00", "\\U": "\\\\U"}


def read_result(text: str, flagged: bool = False) -> ResultError | None:
    """The error that a result reports, or None if it is data. `flagged` says that it is known to be an error."""
    if withheld := _WITHHELD.match(text):
        return ResultError(bool(withheld[1]), texts.DECLINED if withheld[2] else texts.UNTYPED, "")
    if flagged and text.startswith("[withheld:"):
        return ResultError(False, texts.UNTYPED, "")
    try:
        return _read(text, flagged, _DEEPEST)
    except RecursionError:
        return _read(text, flagged, 0)


def withheld_error(error: ResultError, placeholder: str) -> dict[str, Any]:
    """What stands for an error whose text stays in the app."""
    marks = {"refusal": error.refusal, "declined": error.type == texts.DECLINED}
    return {"error": placeholder} | {name: True for name, is_set in marks.items() if is_set}


def _read(text: str, flagged: bool, depth: int) -> ResultError | None:
    text = text.lstrip()
    if depth and text.startswith(("{", "[", '"')) and (flagged or _may_report_failure(text)):
        value = _parse(text)
        if (inner := objects.unwrap(value)) is not None:
            return _read(inner, flagged, depth - 1)
        if failure := objects.failure_in(value):
            error = _read(failure.message, True, depth - 1) or texts.describe(failure.message)
            return error._replace(type=failure.type) if failure.type else error
    return texts.describe(text) if flagged or texts.is_error(text) else None


def _may_report_failure(text: str) -> bool:
    """Spares most results the parsing."""
    if len(text) > _LONGEST_OBJECT:
        return False
    return "rror" in text or "RROR" in text or (len(text) <= _SHORT_OBJECT and bool(_SIGN_OF_FAILURE.search(text)))


def _parse(text: str) -> Any:
    if len(text) > _LONGEST_OBJECT:
        return None
    if text.startswith(("{'", "[{'")):
        text = _PYTHON_TOKEN.sub(_as_json, text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _as_json(token: re.Match[str]) -> str:
    if token[1] is None:
        return _AS_JSON[token[0]]
    return '"' + _PYTHON_ESCAPE.sub(lambda escape: _AS_JSON.get(escape[0], escape[0]), token[2]) + '"'
