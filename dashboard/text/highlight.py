"""Cuts a model's raw text into pieces, to show where a fault lies and what repair would change."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from django.utils.translation import gettext as _

from dashboard.text.formatting import count

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\w.+-]+|\S', re.DOTALL)
_OPENING = re.compile(r"[{\[]")
_BETWEEN = re.compile(r"[\s,:]*")
_CONTEXT = 3_000
# Comparing is quadratic at worst.
_MOST_TOKENS = 1_500

_decode = json.JSONDecoder().raw_decode


class Fragment(NamedTuple):
    text: str
    tag: Literal["", "mark", "ins", "del"] = ""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def shortened(text: str, most: int = 2 * _CONTEXT) -> str:
    if len(text) <= most:
        return text
    gap = _("[… %(n)s characters …]") % {"n": count(len(text) - most)}
    return f"{text[: most // 2]} {gap} {text[-most // 2 :]}"


def locate(text: str, location: Sequence[str | int]) -> tuple[int, int] | None:
    """The range of the JSON value at these keys and indexes. For a missing key, the end of its object."""
    opening = _OPENING.search(text)
    if not location or not opening:
        return len(text) - len(text.lstrip()), len(text.rstrip())
    position = opening.start()

    def skip(start: int) -> int:
        return _BETWEEN.match(text, start).end()  # type: ignore[union-attr]

    try:
        for step in location:
            is_object, position, index = text[position] == "{", skip(position + 1), 0
            while True:
                if text[position] in "}]":
                    return position, position + 1
                key: Any = index
                if is_object:
                    key, end = _decode(text, position)
                    position = skip(end)
                if key == step:
                    break
                position, index = skip(_decode(text, position)[1]), index + 1
        return position, _decode(text, position)[1]
    except (ValueError, IndexError, RecursionError):
        return None


def marked(text: str, spans: Sequence[tuple[int, int]]) -> list[Fragment]:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [Fragment(shortened(text[done:start])), Fragment(shortened(text[start:end]) or " ", "mark")]
            done = end
    return [*pieces, Fragment(shortened(text[done:]))]


def changes(text: str, repaired: Any) -> list[Fragment]:
    """The text with what repair removes and adds, keeping the model's own layout."""
    old = list(_TOKEN.finditer(text))
    new = _TOKEN.findall(json.dumps(repaired, ensure_ascii=False))
    if max(len(old), len(new)) > _MOST_TOKENS:
        return [Fragment(shortened(as_text(repaired)))]
    matcher = SequenceMatcher(None, [_canonical(token[0]) for token in old], list(map(_canonical, new)), autojunk=False)
    pieces, done = [], 0
    for operation, first, last, new_first, new_last in matcher.get_opcodes():
        if operation == "equal":
            continue
        start = old[first].start() if first < len(old) else len(text)
        end = old[last - 1].end() if last > first else start
        pieces += [
            Fragment(text[done:start]),
            Fragment(text[start:end], "del"),
            Fragment("".join(new[new_first:new_last]), "ins"),
        ]
        done = end
    return [piece for piece in (*pieces, Fragment(text[done:])) if piece.text]


def _canonical(token: str) -> str:
    """So that two spellings of one string or number are no change."""
    try:
        return json.dumps(json.loads(token))
    except ValueError:
        return token
