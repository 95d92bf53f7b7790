"""Hides credentials and personal details in what is about to be stored.

A mask is as long as what it hides, so a finding's position still holds. A personal detail also keeps its shape, as in
`xxx@xxxxxxx.xxx`, so an exported sample still passes the patterns in its schema.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from sys import getsizeof
from typing import Any

from ingest.core.cache import Cache, memoised
from ingest.limits import KEPT_DEPTH
from ingest.masking import credentials, escapes, identifiers, masks, personal
from ingest.masking.credentials import names, values
from ingest.masking.credentials.names import Secrecy
from ingest.masking.patterns import Pattern, SearchTooCostly

# Where a secret starts and ends, and what makes its mask.
Found = tuple[int, int, Callable[[str], str]]

_LONGEST_CACHED = 30_000
_PLAIN_NUMBERS = frozenset({"created", "created_at", "seed", "minimum", "maximum"})
_PAIRED = ("value", "Value")
_END_OF_KEY = re.compile(r'[^"\n]{0,80}" ?:')

# Keys and system prompts recur in every record, and an agent resends its history. All projects share the room.
_known: Cache[str | tuple[str, str], str] = Cache(8 * 2**20)


@memoised
def _field_holds(name: str) -> tuple[Secrecy, bool]:
    return names.secrecy(name), personal.is_field(name)


class Masker:
    def __init__(self, extra_patterns: Sequence[str] = ()) -> None:
        self._patterns = [Pattern(source) for source in extra_patterns]
        self._rules = "\n".join(extra_patterns)

    def text(self, text: str) -> str:
        key = (self._rules, text) if self._rules else text
        if (masked := _known.get(key)) is not None:
            return masked
        try:
            masked = self._masked(text)
        except SearchTooCostly:
            return masks.whole(text)
        if len(text) > _LONGEST_CACHED:
            return masked
        return _known.keep(key, masked, 2 * getsizeof(text) + len(self._rules))

    def value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """A masked copy of any JSON value. `name` is the key that it stands under."""
        kind = type(value)
        if kind is str:
            secrecy, is_personal = _field_holds(name)
            if secrecy and len(value) > 3 and (secrecy is Secrecy.CERTAIN or values.may_be_secret(name, value)):
                return masks.whole(value)
            if is_personal and personal.has_long_number(value):
                return masks.keeping_shape(value)
            return self.text(value)
        if depth > KEPT_DEPTH:
            return "[nested too deeply to keep]"
        if kind is dict:
            return self._object(value, depth + 1)
        if kind is list or kind is tuple:
            if len(value) > 1 and type(value[0]) is str:
                value = _masked_command(value)
            return [self.value(item, name, depth + 1) for item in value]
        if (kind is int and value >= 10**3) or (self._patterns and kind in (int, float)):
            return self._number(value, name)
        return value

    def fields(self, ours: dict[str, Any]) -> dict[str, Any]:
        """Masks the values only, where the keys are our own."""
        return {key: self.value(value) for key, value in ours.items()}

    def identifier(self, text: str, name: str = "") -> str:
        """Masked, but still told apart from others and found by its full value."""
        return identifiers.stored(text, self.value(text, name))

    def _object(self, entries: dict[str, Any], depth: int) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        if self._are_ordinary(*entries):
            for key, item in entries.items():
                masked[key] = self.text(item) if type(item) is str else self.value(item, key, depth)
            return masked
        for key, item in entries.items():
            if (masked_key := self.text(key)) in masked:
                masked_key = masks.unlike(masked_key, masked, len(masked) + 1)
            name = _name_of_pair(entries) or key if key in _PAIRED else key
            masked[masked_key] = self.value(item, name, depth)
        return masked

    @memoised
    def _are_ordinary(self, *keys: str) -> bool:
        """Whether these keys need no mask and say nothing of their values, as in the objects of a wire format."""
        return all(key not in _PAIRED and not any(_field_holds(key)) and self.text(key) == key for key in keys)

    def _number(self, number: float, name: str) -> float | str:
        if type(number) is int and 10**3 <= number < 10**19 and name not in _PLAIN_NUMBERS:
            is_searched = number >= 10**5 or _field_holds(name)[0] is Secrecy.CERTAIN
            if is_searched and self.value(digits := str(number), name) != digits:
                return int(masks.whole(digits))
        if self._patterns and self._matches(written := str(number)):
            with suppress(ValueError):
                return type(number)(masks.whole(written))
            return masks.whole(written)
        return number

    def _matches(self, text: str) -> bool:
        try:
            return any(end > start for pattern in self._patterns for start, end in pattern.spans(text))
        except SearchTooCostly:
            return True

    def _masked(self, text: str) -> str:
        levels = escapes.levels(text) if "\\" in text else []
        plain = levels[-1].text if levels else text
        found: list[Found] = [(*span, masks.whole) for span in credentials.spans(plain)]
        found += [(*span, masks.keeping_shape) for span in personal.spans(plain)]
        if found and levels:
            found = [(levels[-1].original(start), levels[-1].original(end), mask) for start, end, mask in found]
        # A backslash may also be meant as itself, so a project's patterns see the text at every level.
        for pattern in self._patterns:
            found += [(*span, masks.whole) for span in pattern.spans(text)]
            for level in levels:
                spans = pattern.spans(level.text)
                found += [(level.original(start), level.original(end), masks.whole) for start, end in spans]
        return _with_masks(text, found) if found else text


def _with_masks(text: str, found: list[Found]) -> str:
    pieces, done = [], 0
    # Keys in JSON text must stay distinct, or parsing it would drop an entry.
    mask_of_key: dict[str, str] = {}
    taken: set[str] = set()
    for start, end, make_mask in sorted(found, key=lambda one: (one[0], -one[1])):
        start = max(start, done)
        if end <= start:
            continue
        mask = make_mask(secret := text[start:end])
        if _END_OF_KEY.match(text, end):
            if secret not in mask_of_key:
                taken.add(mask_of_key.setdefault(secret, masks.unlike(mask, taken, len(taken) + 1)))
            mask = mask_of_key[secret][-len(mask) :]
        pieces += [text[done:start], mask]
        done = end
    return "".join(pieces) + text[done:]


def _name_of_pair(entries: dict[str, Any]) -> str | None:
    """In `{"name": "DB_PASSWORD", "value": …}`, the value's real name stands beside it."""
    labels = (entries.get(key) for key in ("name", "key", "Name", "Key"))
    return next((label for label in labels if type(label) is str), None)


def _masked_command(items: Sequence[Any]) -> Sequence[Any]:
    """A command given as a list of arguments is searched as one line, where an option labels what follows it."""
    if not all(type(item) is str for item in items) or not any(item.startswith("-") for item in items):
        return items
    line = " ".join(items)
    line = _with_masks(line, [(*span, masks.whole) for span in credentials.spans(line)])
    masked, start = [], 0
    for item in items:
        masked.append(line[start : start + len(item)])
        start += len(item) + 1
    return masked
