"""A project's own masking patterns, and the limits on their memory and time.

They run on the `regex` engine, for look-arounds and Unicode classes. It backtracks, so their cost has to be limited.
"""

import time
from collections.abc import Iterator
from typing import Any

import regex
from regex import _regex_core as parser  # Private: the tests of costly patterns fail if it changes.

from ingest.core.cache import Cache

# The compiler unrolls repeats, so a short pattern can have millions of nodes.
_MOST_NODES = 5_000
_NODE_BYTES = 250
# With full case folding, a character class becomes this many alternatives.
_FOLDED_CLASS_NODES = 120
# A pattern earns CPU time for each text that it is given, and may save up some for a hard one.
_SECONDS_PER_TEXT = 20e-6
_SECONDS_PER_CHARACTER = 0.5e-6
_MOST_SAVED_SECONDS = 0.2
# Once it has overspent, it earns at this share of the rate.
_RATE_IN_DEBT = 0.1
# One search gets the first, and up to the second for a long text. This also bounds the memory for backtracking.
_SECONDS_PER_SEARCH, _MOST_SECONDS_PER_SEARCH = 0.05, 0.15
_SHORT_TEXT = 64
_LONG_TEXT = 10_000

_ANCHOR = regex.compile(r"(?<![\[\\])\^|(?<!\\)\$|\\[AZz]")
_JSON_LITERAL = regex.compile(r'"(?=([^"]+)")|[:,\[] ?(-?\d[\d.]*)')
_ORDINARY_TEXT = (
    200 * 'Order 1042 for Ann Lee has shipped, 订单已发货: {"sku": "AB-77", "note": "leave it at the door"} '
)
_RUN_LENGTH = 150

_compiled: Cache[str, regex.Pattern] = Cache(32 * 2**20)


class SearchTooCostly(Exception):
    """The text could not be searched within the limits, so any part of it may be a secret."""


class Pattern:
    def __init__(self, source: str) -> None:
        tree = _parse(source)
        self._source, self._nodes = source, _nodes(tree)
        self._shortest_match = _shortest_match(tree)
        self._is_anchored = _ANCHOR.search(source) is not None
        self._saved_seconds = _MOST_SAVED_SECONDS

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from self.search(text)
        if self._is_anchored and '"' in text:
            # `^` and `$` also mean the ends of a value within JSON text.
            for literal in _JSON_LITERAL.finditer(text, concurrent=False):
                offset = literal.start(literal.lastindex)
                yield from ((offset + start, offset + end) for start, end in self.search(literal[literal.lastindex]))

    def search(self, text: str) -> list[tuple[int, int]]:
        try:
            return self._search_once(text)
        except SearchTooCostly:
            # The time may have gone to a garbage collection or to other threads.
            return self._search_once(text)

    def _search_once(self, text: str) -> list[tuple[int, int]]:
        size = len(text)
        earned = size * _SECONDS_PER_CHARACTER
        rate = _RATE_IN_DEBT if self._saved_seconds < 0 else 1
        self._saved_seconds = min(self._saved_seconds + (earned + _SECONDS_PER_TEXT) * rate, _MOST_SAVED_SECONDS)
        if size < self._shortest_match:
            return []
        # Short texts are given up last: they are the keys and roles that keep a sample's structure.
        if self._nodes > _MOST_NODES or self._saved_seconds < (0 if size > _SHORT_TEXT else -_MOST_SAVED_SECONDS):
            raise SearchTooCostly
        compiled = _compiled.get(self._source) or _compiled.keep(
            self._source, regex.compile(self._source, cache_pattern=False), (self._nodes + 10) * _NODE_BYTES
        )
        timeout = min(_SECONDS_PER_SEARCH + earned / 4, _MOST_SECONDS_PER_SEARCH)
        started = time.thread_time()
        try:
            # Other threads run during a long search. For a short one, switching would cost more than it saves.
            found = compiled.finditer(text, concurrent=size > _LONG_TEXT, timeout=timeout)
            return [match.span() for match in found]
        except (TimeoutError, MemoryError):
            raise SearchTooCostly from None
        finally:
            self._saved_seconds -= time.thread_time() - started


def check(source: str) -> None:
    """Raises ValueError, with a message for the user, if a pattern is invalid or too costly to be saved."""
    try:
        if _nodes(_parse(source)) > _MOST_NODES:
            raise ValueError("it repeats too many times. Use smaller counts, or + in place of a count.")
        compiled = regex.compile(source, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(f"it is not a regular expression ({error}).") from error
    # Runs of one character bring out nested repeats. The pattern's own words get a search past its fixed parts.
    own_words = regex.sub(r"\\[a-zA-Z]|\[[^]]*\]|\{[\d,]*\}|[\\()?*+|^$]", "", source)
    runs = dict.fromkeys(["a", "A", "1", " ", "a ", "a1", "工", *own_words[:10]])
    starts = dict.fromkeys(["", regex.split(r"[(\[.]|\\[a-zA-Z]", source.removeprefix("^").removeprefix(r"\b"))[0]])
    hard_text = [f"{start}{run * _RUN_LENGTH}!\n{own_words}" for start in starts for run in runs]
    for texts, seconds in ([_ORDINARY_TEXT], len(_ORDINARY_TEXT) * _SECONDS_PER_CHARACTER), (hard_text, 0.05):
        # A second try, so that one pause of the process does not refuse a good pattern.
        if not any(_finishes(compiled, texts, seconds) for _ in range(2)):
            raise ValueError(
                "it is too slow. Begin it with fixed text or \\b, and avoid a repeat of parts that can match the same "
                "text, as in (\\w|\\d)+ or (a+)+."
            )


def _finishes(compiled: regex.Pattern, texts: list[str], seconds: float) -> bool:
    deadline = time.thread_time() + seconds
    try:
        for text in texts:
            compiled.findall(text, concurrent=False, timeout=max(deadline - time.thread_time(), 1e-6))
    except (TimeoutError, MemoryError):
        return False
    return True


def _parse(source: str) -> Any:
    """The pattern's syntax tree. The engine has no public way to learn a pattern's size before compiling it."""
    flags = 0
    while True:
        text = parser.Source(source)
        info = parser.Info(flags, text.char_type, {})
        info.guess_encoding = regex.UNICODE
        text.ignore_space = bool(info.flags & regex.VERBOSE)
        try:
            return parser._parse_pattern(text, info)
        except parser._UnscopedFlagSet:
            flags = info.global_flags


def _nodes(node: Any) -> int:
    if isinstance(node, parser.SetBase | parser.Range):
        folded = node.case_flags & regex.FULLCASE
        return _FOLDED_CLASS_NODES if folded else 1 + len(getattr(node, "items", ()))
    fields = (item for field in vars(node).values() for item in (field if isinstance(field, list) else [field]))
    inner = sum(_nodes(field) for field in fields if isinstance(field, parser.RegexBase))
    return 1 + inner * (node.min_count + 1 if isinstance(node, parser.GreedyRepeat) else 1)


def _shortest_match(node: Any) -> int:
    """A lower bound: what is not known here counts as empty."""
    if isinstance(node, parser.GreedyRepeat):
        return node.min_count * _shortest_match(node.subpattern)
    if isinstance(node, parser.Group):
        return _shortest_match(node.subpattern)
    if isinstance(node, parser.Branch):
        return min(map(_shortest_match, node.branches))
    if isinstance(node, parser.Sequence):
        return sum(map(_shortest_match, node.items))
    is_one = isinstance(node, parser.Character | parser.Property | parser.Any | parser.SetBase | parser.Range)
    # With full case folding, one character such as ß can match two.
    return int(is_one and not getattr(node, "case_flags", 0) & regex.FULLCASE)
