"""Brings stored chains up to date with the changes in the `taken` table, reading only the attempts they can affect.

The outcome is what `inference` and `roles` would give on all of the project's attempts at once.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any

from ingest import limits
from ingest.attempt import LINK_FIELDS, Attempt
from ingest.chains import inference, roles
from ingest.chains.inference import RETRY_WINDOW, can_be_retried, prompts_continued
from ingest.chains.offers import CLOCK_SLACK
from ingest.storage.queries import chains, writes

Window = tuple[datetime, datetime]

_REACH = chains.Reach(CLOCK_SLACK, RETRY_WINDOW)
_linked_state = attrgetter("flags", *LINK_FIELDS)


def _merged(windows: Iterable[Window]) -> list[Window]:
    merged: list[Window] = []
    for first, last in sorted(windows):
        if merged and first <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged


class _Deployments(dict[int, tuple[str, str]]):
    """Reads each series when it is first asked for."""

    def __init__(self, project_id: int) -> None:
        super().__init__(chains.deployments_of_changes(project_id))

    def __missing__(self, series_id: int) -> tuple[str, str]:
        return self.setdefault(series_id, chains.deployment_of(series_id))


class Relinking:
    def __init__(self, project_id: int) -> None:
        self.project_id, self.deployments = project_id, _Deployments(project_id)
        self.loaded: dict[str, Attempt] = {}
        self.stored: dict[str, tuple[Any, ...]] = {}
        # Attempts whose predecessor is chosen afresh.
        self.seekers: dict[str, Attempt] = {}
        # Failures whose successor is chosen afresh, each with the time from which all its possible retries are seekers.
        self.offered: dict[str, datetime] = {}

    def track(self, found: list[Attempt]) -> list[Attempt]:
        """Gives one object for each id, however many queries find it."""
        tracked = {}
        for attempt in found:
            known = tracked[attempt.id] = self.loaded.setdefault(attempt.id, attempt)
            if known is attempt:
                self.stored[attempt.id] = _linked_state(attempt)
        return list(tracked.values())

    def run(self, marked: list[Attempt]) -> list[Attempt]:
        """Gives the attempts whose chains were worked out again. `marked` are those that their runs have changed."""
        # A replaced, repriced or handled attempt may change anything about its chain.
        reopened = self.whole([*self.track(chains.changed_chains(self.project_id)), *marked])
        retried = {attempt.follows for attempt in reopened if attempt.follows} - {attempt.id for attempt in reopened}
        failures = [*self.fetch(chains.changed_failures(self.project_id) | retried), *reopened]
        seekers = [*self.fetch(chains.changed_after_a_failure(self.project_id, _REACH)), *reopened]
        self.widen(seekers, list(filter(can_be_retried, failures)))
        touched = self.whole(
            [
                *self.rematch(reopened),
                *reopened,
                *self.track(chains.sharing_a_name(self.project_id, roles.CHAIN_GAP, limits.TRIES_PER_CHAIN)),
            ]
        )
        # A full chain takes no more tries, so a name that is used for ever costs no more as time goes on.
        sizes, changing = Counter(attempt.root for attempt in touched), {None, *(one.root for one in reopened)}
        still_open = [one for one in touched if one.root in changing or sizes[one.root] < limits.TRIES_PER_CHAIN]
        for chain in roles.chains(still_open):
            roles.assign(chain)
        return still_open

    def changed(self) -> list[Attempt]:
        return [attempt for attempt in self.loaded.values() if _linked_state(attempt) != self.stored[attempt.id]]

    def store(self, flag_mask: int) -> None:
        writes.update(self.project_id, self.changed(), LINK_FIELDS, flag_mask)

    def fetch(self, ids: Set[str]) -> list[Attempt]:
        known = [self.loaded[id] for id in ids if id in self.loaded]
        return known + self.track(chains.with_ids(self.project_id, ids - self.loaded.keys()))

    def whole(self, attempts: list[Attempt]) -> list[Attempt]:
        """With the rest of their chains, and all that comes after: where one chain is cut decides where the next is."""
        found: dict[str, Attempt] = {}
        roots: set[str] = set()
        walked: set[str] = set()
        while attempts:
            next_tries = defaultdict(list)
            for attempt in self.loaded.values():
                if attempt.follows:
                    next_tries[attempt.follows].append(attempt)
                if attempt.resumes:
                    next_tries[attempt.resumes].append(attempt)
            while attempts:
                if (attempt := attempts.pop()).id not in found:
                    found[attempt.id] = attempt
                    attempts += next_tries.get(attempt.id, ())
            new_roots = {attempt.root for attempt in found.values() if attempt.root} - roots
            roots |= new_roots
            attempts = self.track(chains.of_roots(self.project_id, new_roots))
            if not attempts:
                ends = {one.id for one in found.values() if one.followed_at and one.id not in next_tries} - walked
                walked |= ends
                attempts = self.track(chains.following(self.project_id, ends))
        return list(found.values())

    def widen(self, seekers: list[Attempt], failures: list[Attempt]) -> None:
        """Follows the knock-on effects: a seeker may take a failure from a later attempt, which must then seek too."""
        offers = [(failed, _earliest_retry(failed)) for failed in failures]
        while seekers or offers:
            self.seekers |= {attempt.id: attempt for attempt in seekers}
            offers += self.open_to(seekers)
            seekers, offers = self.contenders(offers), []

    def open_to(self, seekers: list[Attempt]) -> Iterator[tuple[Attempt, datetime]]:
        """The failures that these could take, each with the start of the earliest that could."""
        times = defaultdict(list)
        for attempt in seekers:
            for key in prompts_continued(attempt):
                times[key].append(attempt.at)
        asked = [
            (key, first, last - RETRY_WINDOW, limits.OPEN_FAILURES_PER_PROMPT + 2 * len(starts))
            for key, starts in times.items()
            for first, last in _merged((start, start + RETRY_WINDOW) for start in starts)
        ]
        for starts in times.values():
            starts.sort()
        for failed in self.fetch(chains.open_failures(self.project_id, asked, _REACH)):
            if not can_be_retried(failed):
                continue
            starts = times[failed.prompt_key or 0]
            index = bisect_left(starts, _earliest_retry(failed))
            if index < len(starts) and starts[index] <= (failed.followed_at or _latest_retry(failed)):
                yield failed, starts[index]

    def contenders(self, offers: list[tuple[Attempt, datetime]]) -> list[Attempt]:
        """Puts the failures on offer, and gives the attempts that could take one and are not yet seekers."""
        by_prompt = defaultdict(list)
        for failed, since in offers:
            if failed.id not in self.offered or since < self.offered[failed.id]:
                self.offered[failed.id] = since
                by_prompt[failed.prompt_key].append((since, _latest_retry(failed)))
        if not by_prompt:
            return []
        windows = {key: _merged(spans) for key, spans in by_prompt.items()}
        overall = _merged(span for spans in windows.values() for span in spans)
        found = self.track(chains.continuing(self.project_id, windows, overall, self.seekers))
        return [
            attempt
            for attempt in found
            if any(_within(attempt.at, windows.get(key, [])) for key in prompts_continued(attempt))
        ]

    def rematch(self, reopened: list[Attempt]) -> Iterator[Attempt]:
        """Gives the attempts at both ends of each link that was made or broken."""
        before = {attempt.id: attempt.follows for attempt in self.seekers.values()}
        offered = [self.loaded[name] for name in self.offered]
        for attempt in self.seekers.values():
            attempt.follows = None
        for attempt in (*offered, *reopened):
            attempt.followed_at = None
        inference.match(self.seekers.values(), offered, self.deployments)
        for attempt in self.seekers.values():
            if attempt.follows != before[attempt.id]:
                yield attempt
                if attempt.follows:
                    yield self.loaded[attempt.follows]


def _earliest_retry(failed: Attempt) -> datetime:
    return inference.end_of(failed) - CLOCK_SLACK


def _latest_retry(failed: Attempt) -> datetime:
    return inference.end_of(failed) + RETRY_WINDOW


def _within(moment: datetime, windows: list[Window]) -> bool:
    index = bisect_left(windows, moment, key=itemgetter(1))
    return index < len(windows) and windows[index][0] <= moment
