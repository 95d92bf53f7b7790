"""Groups of attempts that links have joined."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ingest.attempt import Attempt


class Partition:
    """A union-find over the attempts' ids."""

    def __init__(self, attempts: Sequence[Attempt], sizes: Mapping[str, int] | None = None) -> None:
        """`sizes` is for the attempts that stand for more than themselves."""
        self._attempts = attempts
        self._leader = {attempt.id: attempt.id for attempt in attempts}
        self._sizes = dict(sizes or {})

    def __contains__(self, name: object) -> bool:
        return name in self._leader

    def _find(self, name: str) -> str:
        leader = self._leader
        while leader[name] != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    def size(self, name: str) -> int:
        return self._sizes.get(self._find(name), 1)

    def join(self, one: str, other: str) -> None:
        one, other = self._find(one), self._find(other)
        if one != other:
            self._leader[one] = other
            self._sizes[other] = self._sizes.get(other, 1) + self._sizes.pop(one, 1)

    def groups(self) -> list[list[Attempt]]:
        """Each in the order in which its attempts were given."""
        members = defaultdict(list)
        for attempt in self._attempts:
            members[self._find(attempt.id)].append(attempt)
        return list(members.values())
