"""Finds keys, tokens and passwords, by their form or by the label before them."""

import re
from collections.abc import Iterator

_PREFIXES = "sk|rk|pk|tv|gsk|xai|hf|pplx|nvapi|csk|fw|r8|whsec|glpat|github_pat|gh[pousr]|xox[a-z]|npm|tvly"
_KEY = re.compile(
    # A long unbroken run tells a key from a snake_case name with the same start.
    rf"\b(?:(?:{_PREFIXES})[-_](?=[\w-]{{0,60}}[A-Za-z0-9]{{16}})[\w-]+|sk-[\w-]{{20,}}|(?:AKIA|ASIA)[0-9A-Z]{{16}}"
    r"|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w.-]{30,}|eyJ[\w-]{8,4000}+\.[\w-]{8,}\.[\w-]*)",
    re.A,
)
_AFTER_MARK = re.compile(
    r"(?<=hooks\.slack\.com/services/)[\w/]+|(?<=-----BEGIN )[A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*", re.A
)
_WORD_BYTES = bytes(ord("w") if re.fullmatch(rb"[\w.-]", bytes([byte])) else 0 for byte in range(256))
_LONG_WORD = b"w" * 16
_IN_URL = re.compile(r"://[^\s/:@]{0,100}:([^\s/\"]{1,200})@")

_NAMES = (
    r"(?:api|access|secret|private|account)[_ -]?key|secret|pass(?:word|wd|phrase)|(?<![a-z])pwd|_pass|token"
    r"|authorization|cookie|密码"
)
_HINT_WORDS = ("key", "secret", "pass", "pwd", "token", "authorization", "cookie", "密码", "bearer")
_HINT = re.compile(
    r"""(?:key|secret|pass(?:word|wd|phrase)?|pwd|token|authorization|cookie|密码)["']{0,2} ?[:=：]|bearer """
)
# How far before its hint a label can begin.
_LEAD = len("account_")
_LABELLED = re.compile(
    rf"""(?:bearer|authorization:[ ]*[a-z]{{1,20}})[ ]+((?=[a-z]*[^a-z\s"',.])[\w.~+/=-]{{6,}})
      | cookie:[ ]*([^\s"=]{{1,200}}=[^"\n]+)
      | [?&]key=([^\s"'&]{{6,}})
      | (?:{_NAMES})["']{{0,2}}[ ]?[:=：]\s{{0,3}}(?:"{{1,2}}([^"\n]{{4,}})|'([^'\n]{{4,}})|(\d{{4,}})(?=[,}}\s]|$))
      | (?:{_NAMES})[ ]?(?:=[ ]?|[:：][ ]*(?=[^\s"]{{0,100}}?[^a-z\s".,]))([^\s"';,{{\[][^\s";,]{{5,}})""",
    re.I | re.X,
)
_FIELD = re.compile(rf"(?:{_NAMES})$", re.I)


def is_field(name: str) -> bool:
    return _FIELD.search(name) is not None


def spans(text: str) -> Iterator[tuple[int, int]]:
    """The patterns are slow, so each is tried only where a quick test shows that it could match."""
    if _LONG_WORD in (shape := text.encode("ascii", "replace").translate(_WORD_BYTES)):
        yield from _keys(text, shape + b"\0")
    if "PRIVATE KEY" in text or "hooks.slack" in text:
        yield from (match.span() for match in _AFTER_MARK.finditer(text))
    if "://" in text:
        yield from (match.span(1) for match in _IN_URL.finditer(text))
    # The one letter whose lower case is longer would shift the positions.
    lowered = text.replace("İ", "i").lower()
    if any(map(lowered.__contains__, _HINT_WORDS)):
        yield from _labelled(text, lowered)


def _keys(text: str, shape: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := shape.find(_LONG_WORD, end)) >= 0:
        end = shape.index(0, start)
        for match in _KEY.finditer(text, start, end):
            yield match.span()


def _labelled(text: str, lowered: str) -> Iterator[tuple[int, int]]:
    done = 0
    for hint in _HINT.finditer(lowered):
        for start in range(max(hint.start() - _LEAD, done), hint.start() + 1):
            if match := _LABELLED.match(text, start):
                yield match.span(match.lastindex or 0)
                done = match.end()
                break
