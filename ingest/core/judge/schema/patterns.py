"""A schema's regular expressions, matched with the `regex` package.

The validator's own engine writes out every repeat of a class, so `[\\p{L} ]{1,100}` takes it 5 MB. Here it takes 2 kB.
"""

from collections.abc import Iterator
from sys import getsizeof
from typing import Any

import jsonschema_rs
import regex

from ...cache import Cache
from ..snippets import render
from .allowance import TooCostly, allowance

MAX_LENGTH = 5_000
MAX_BYTES = 4 * 2**20
_BYTES_PER_TOKEN = 200
_LINEAR_BYTES_PER_TOKEN = 1_000
_LONGEST_MATCH_SECONDS = 0.25
_LONGEST_LINEAR_TEXT = 2_000
_LINEAR = jsonschema_rs.RegexOptions(size_limit=2**18)

_ESCAPE = r"\\[pPux]\{[\w=^ -]*\}|\\c[A-Za-z]|\\."
_TOKEN = regex.compile(
    rf"(?P<set>\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\])|{_ESCAPE}"
    r"|(?P<repeat>[*+?]|\{(?P<least>[0-9]{1,9})(?:,(?P<most>[0-9]{0,9}))?\})[?+]?"
    r"|(?P<open>\((?:\?(?:[>=!]|<[=!]|P?<\w+>|P=\w+|[imsu-]*+(?::|(?=\))))|(?![?*])))|.",
    regex.DOTALL,
)
_IN_SET = regex.compile(rf"\[:\^?[a-z]+:\]|{_ESCAPE}|-(?=\\[dDwW])|\[", regex.DOTALL)
_MULTILINE = regex.compile(r"\(\?[isu]*m")
_UNICODE_CLASS = regex.compile(r"\\[pPwW]")
# In JSON Schema these classes are ASCII. In Python they are not.
_CLASSES = {r"\d": "0-9", r"\D": r"\x00-/:-\U0010ffff", r"\w": "_0-9A-Za-z", r"\W": r"`\x00-/:-@\[-^{-\U0010ffff"}

_patterns: "Cache[str, SchemaPattern]" = Cache(4 * MAX_BYTES)


class BadPattern(ValueError):
    def __init__(self, source: Any, problem: str = "is not a valid value for pattern") -> None:
        super().__init__(f"{render(source)} {problem}")


class SchemaPattern:
    def __init__(self, source: str) -> None:
        self.source = source
        if _written_out_size(source, linear=False) > MAX_BYTES:
            raise BadPattern(source, "repeats too much")
        try:
            self._compiled = regex.compile("".join(_in_python(source)), cache_pattern=False)
        except (regex.error, ValueError, LookupError, OverflowError, RecursionError):
            raise BadPattern(source) from None
        self.size = 2 * getsizeof(self._compiled)

    def matches(self, text: str) -> bool:
        timeout = min(0.005 + 3e-7 * len(text), _LONGEST_MATCH_SECONDS)
        try:
            return self._compiled.search(text, concurrent=False, timeout=timeout) is not None
        except TimeoutError:
            return self._matches_without_backtracking(text)

    def _matches_without_backtracking(self, text: str) -> bool:
        """A common pattern such as `^([a-z]+ ?)*$` can take exponential time to refuse a short text."""
        try:
            if len(text) <= _LONGEST_LINEAR_TEXT:
                return jsonschema_rs.Draft202012Validator({"pattern": self.source}, pattern_options=_LINEAR).is_valid(
                    text
                )
        except ValueError:  # It is too large for that engine, or needs backtracking.
            pass
        raise TooCostly("a pattern takes too long on this value")


def compiled(source: Any) -> SchemaPattern:
    """Raises BadPattern or TooCostly."""
    if type(source) is not str:
        raise BadPattern(source)
    if (pattern := _patterns.get(source)) is None:
        pattern = allowance.spend(SchemaPattern, source)
        _patterns.keep(source, pattern, pattern.size)
    return pattern


def size_in_validator(source: str) -> int:
    """About how many bytes the validator's own engine needs. It still matches the keys of `patternProperties`."""
    return 200_000 + _written_out_size(source, linear=True)


def steps_in_validator(source: str) -> int:
    """The most steps that the validator's own engine takes for each character of a key."""
    return _written_out_size(_UNICODE_CLASS.sub("a", source), linear=True) // _LINEAR_BYTES_PER_TOKEN


def _written_out_size(source: str, *, linear: bool) -> int:
    """`regex` keeps a copy of a group for each repeat that must match, and a linear engine for each that may."""
    if len(source) > MAX_LENGTH:
        raise BadPattern(source, f"is over {MAX_LENGTH:,} characters long")
    groups, last = [0], 0
    for token in _TOKEN.finditer(source):
        if token["open"]:
            groups.append(0)
            continue
        if token["repeat"]:
            copies = int((linear and token["most"]) or token["least"] or token["repeat"] == "+")
            groups[-1] += last * copies
            last *= copies + 1
            continue
        if token[0] == ")" and len(groups) > 1:
            last = groups.pop() + _BYTES_PER_TOKEN
        elif linear:
            last = 50_000 if _UNICODE_CLASS.search(token[0]) else _LINEAR_BYTES_PER_TOKEN
        else:
            last = _BYTES_PER_TOKEN + 20 * len(token[0])
        groups[-1] += last
    return sum(groups)


def _in_python(source: str) -> Iterator[str]:
    """The pattern's tokens, from ECMAScript's dialect. Raises ValueError for syntax that would be read differently."""
    end = "$" if _MULTILINE.search(source) else r"\Z"
    for token in _TOKEN.finditer(source):
        text = token[0]
        if (text in ("(", "[") and not token["open"]) or (token["set"] and "&&[" in text):
            raise ValueError(text)
        if token["set"]:
            yield "[" + _IN_SET.sub(lambda part: _CLASSES.get(part[0]) or _literal(part[0]), text[1:])
        elif text in _CLASSES:
            yield f"[{_CLASSES[text]}]"
        else:
            yield end if text == "$" else _literal(text)


def _literal(text: str) -> str:
    if text.startswith((r"\u{", r"\x{")):
        return rf"\U{int(text[3:-1], 16):08x}"
    if text.startswith(r"\c") and len(text) == 3:
        return rf"\x{ord(text[2]) % 32:02x}"
    return f"\\{text}" if text in ("{", "[", "-") else text
