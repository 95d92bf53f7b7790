"""Hides secrets and personal numbers in text that is about to be stored.

A mask is as long as what it hides, so a finding's position in the text still holds.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import regex
import xxhash

from ingest.limits import KEPT_DEPTH

_PATTERN_SECONDS = 0.05

_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|[nrtbf"])')
_EMAIL = re.compile(
    r"(?<![\w.%+-])[\w.%+-]{1,64}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,8}(?<=[A-Za-z]{2})", re.A
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@")
_KEY = re.compile(
    r"\b(?:(?:sk|rk|pk|tv|gsk|xai|hf|pplx|nvapi|csk|fw|r8|whsec|glpat|github_pat|gh[pousr]|xox[a-z])[-_](?=[\w-]{0,200}[\dA-Z])"
    r"[\w-]{16,}|sk-[\w-]{20,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|eyJ[\w-]{8,4000}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=-----BEGIN )[A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*",
    re.A,
)
_LONG_WORD = re.compile(r"[\w-]{19}|PRIVATE KEY", re.A)
_SECRET_NAMES = (
    r"api[_ -]?key|access[_ -]?key|secret|secret[_ -]?key|passw(?:or)?d|(?:access|auth|refresh|api)[_ -]?token"
)
_NUMBER_NAMES = r"phone|mobile|\btel|\bssn|passport|national[_ -]?id|id[_ -]?card|电话|手机|身份证"
_BEARER = re.compile(
    r"(?:bearer|authorization[\s\"':=]{1,6}basic)\s+((?=[a-z]*[^a-z\s\"',.])[\w.~+/=-]{6,})", re.I | re.A
)
_NAMED_SECRET = re.compile(
    rf"(?:{_SECRET_NAMES})[\s\"']{{0,3}}[:=]\s{{0,3}}(?:[\"']{{1,2}}([^\"'\n]{{4,}})|([\w.~+/=-]{{8,}}))", re.I
)
_NAMED_NUMBER = re.compile(rf"(?:{_NUMBER_NAMES})[^\d\n,;{{}}]{{0,16}}?([A-Z]{{0,2}}\d[\d ().-]{{5,20}}\d)", re.I)
_LABELS = ("key", "secret", "passw", "token", "bearer", "basic")
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_NAMES}|authorization|authorization_token)$", re.I)
_NUMBER_FIELD = re.compile(_NUMBER_NAMES, re.I)
_MANY_DIGITS = re.compile(r"[0-9](?:[ ().-]{0,2}[0-9]){5}")
_CARD = re.compile(
    r"(?<![\w.])[2-6]\d{3}(?:[ -]?\d{4}[ -]?\d{4}[ -]?\d{1,4}(?:\d{3})?|[ -]\d{6}[ -]\d{4,5})(?!\w)", re.A
)
_PERSONAL_NUMBER = re.compile(
    r"""(?<![\w.+-])(?:
        \+\d(?:[ ().-]{0,2}\d){7,14}                                   # international phone
      | (?:1[ .-])?(?:\(\d{3}\)[ ]?|\d{3}[ .-])\d{3}[ .-]\d{4}         # North American phone
      | 1[3-9]\d[ -]?\d{4}[ -]?\d{4}                                   # Chinese mobile
      | \(?0\d{1,4}\)?[ -]\d{3,4}[ -]?\d{3,4} | 0[1-9](?:[ .]\d\d){4}  # national phone
      | 0[1-9]\d{8,9}
      | \d{3}[ -]\d\d[ -]\d{4}                                         # US social security
      | [1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]                  # Chinese resident id
      | [A-Z]{2}[ ]?\d\d[ ]?\d\d[ ]?\d\d[ ]?[A-D]                      # UK national insurance
      | \d{3}\.\d{3}\.\d{3}-\d\d                                       # Brazilian CPF
    )(?!\w|[.-]\d)""",
    re.A | re.X,
)
_BEFORE_JSON_NUMBER = re.compile(r'(?:"\s*:|[\[,])\s*$')


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _found(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    return (match.span(match.lastindex or 0) for match in pattern.finditer(text))


class Masker:
    def __init__(self, extra_patterns: Sequence[str] = ()) -> None:
        self._extra = [regex.compile(pattern) for pattern in extra_patterns]
        self._key = lru_cache(maxsize=4096)(self.text)

    def text(self, text: str) -> str:
        if len(text) < 6 and not self._extra:
            return text
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):
            if end > done:
                start = max(start, done)
                # Nines keep a bare number a number, so that masked arguments are still JSON.
                is_number = text[start:end].isdigit() and _BEFORE_JSON_NUMBER.search(text[max(start - 8, 0) : start])
                pieces += [text[done:start], ("9" if is_number else "*") * (end - start)]
                done = end
        return "".join(pieces) + text[done:] if pieces else text

    def value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """A masked copy of any JSON value. `name` is the key that it stands under."""
        kind = type(value)
        if kind is str:
            if len(value) > 3 and len(name) > 2 and _hides_whole(name, value):
                return "*" * len(value)
            return self.text(value)
        if depth > KEPT_DEPTH:
            return "[nested too deeply to keep]"
        if kind is dict:
            return {self._key(key): self.value(item, key, depth + 1) for key, item in value.items()}
        if kind is list or kind is tuple:
            return [self.value(item, name, depth + 1) for item in value]
        if kind is int and 10**6 <= value < 10**19 and name not in ("created", "created_at"):
            digits = str(value)
            return int("9" * len(digits)) if _hides_whole(name, digits) or self.text(digits) != digits else value
        return value

    def identifier(self, text: str, name: str = "") -> str:
        """Masked, but still told apart from others and found by its full value."""
        masked = self.value(text, name)
        if masked == text:
            return text
        return f"{masked[:20]}#{xxhash.xxh3_64_hexdigest(text.encode(errors='backslashreplace'))[:10]}"

    def _spans(self, original: str) -> Iterator[tuple[int, int]]:
        # Arguments are JSON inside a string, where the letters of an escape would join the word after it.
        text = original
        if "\\" in text:
            text = _ESCAPE.sub(lambda match: '""' if match[0] == '\\"' else " " * len(match[0]), text)
        if "@" in text:
            yield from _found(_EMAIL, text)
            yield from _found(_URL_PASSWORD, text)
        if len(text) > 18 and _LONG_WORD.search(text):
            yield from _found(_KEY, text)
        if len(text) > 10 and any(map(text.lower().__contains__, _LABELS)):
            yield from _found(_BEARER, text)
            yield from _found(_NAMED_SECRET, text)
        if _MANY_DIGITS.search(text):
            yield from (match.span() for match in _CARD.finditer(text) if _passes_luhn(match[0]))
            yield from _found(_PERSONAL_NUMBER, text)
            yield from _found(_NAMED_NUMBER, text)
        for pattern in self._extra:
            try:
                yield from [match.span() for match in pattern.finditer(original, timeout=_PATTERN_SECONDS) if match[0]]
            except TimeoutError:
                # A pattern that cannot finish must not let its secret through.
                yield 0, len(text)


def _hides_whole(name: str, value: str) -> bool:
    is_secret, is_number = _field_kind(name)
    return is_secret or (is_number and _MANY_DIGITS.search(value) is not None)


@lru_cache(maxsize=4096)
def _field_kind(name: str) -> tuple[bool, bool]:
    return _SECRET_FIELD.search(name) is not None, _NUMBER_FIELD.search(name) is not None
