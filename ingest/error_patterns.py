"""A project's own patterns for the errors that its tools return. They have the limits of masking patterns."""

from collections.abc import Iterable

from ingest.core.digests import is_placeholder
from ingest.masking.patterns import Pattern, SearchTooCostly

SEARCHED_LENGTH = 2_000


class ErrorPatterns:
    def __init__(self, sources: Iterable[str]) -> None:
        self._patterns = [Pattern(source) for source in sources]

    def match(self, result: str) -> bool:
        start = result[:SEARCHED_LENGTH]
        return not is_placeholder(result) and any(_finds(pattern, start) for pattern in self._patterns)


def _finds(pattern: Pattern, text: str) -> bool:
    try:
        return any(end > start for start, end in pattern.search(text))
    except SearchTooCostly:
        return False
