"""Gathers one request's attempts and commits them together."""

import time
from collections.abc import Container

from msgspec.structs import replace

from ingest import flags
from ingest.assess import Assessment, GroupKey, Profile
from ingest.attempt import Attempt
from ingest.runs.outcomes import ErrorKey
from ingest.storage import bodies, dimensions, group_commit, merging, sampling, toolsets
from ingest.storage.queries import writes


class Batch:
    """Call `add` for each record, then `pack`, then `commit`. It holds on only to the records that keep a body."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.now = time.time()
        # Records that were added, repeats included.
        self.offered = 0
        self.attempts: dict[str, Attempt] = {}
        self.bodies: dict[str, bodies.PackedBody] = {}
        self.series: dict[int, tuple[str, ...]] = {}
        self.groups: dict[int, GroupKey] = {}
        self.errors: dict[int, ErrorKey] = {}
        # Called tools that no toolset names.
        self.tools: set[str] = set()
        self.new_toolsets: dict[int, Assessment] = {}
        self.unpacked: dict[str, Assessment] = {}

    def add(self, item: Assessment) -> None:
        attempt = item.attempt
        self.offered += 1
        if earlier := self.attempts.get(attempt.id):
            if not attempt.replaces(earlier):
                return
            self.unpacked.pop(attempt.id, None)
        self.attempts[attempt.id] = attempt
        self.series[attempt.series_id] = dimensions.series_key(item.series, item.undated)
        if item.groups:
            self.groups |= item.groups
        if item.errors:
            self.errors |= item.errors
        if attempt.called_ids and not attempt.toolset_id:
            self.tools.update(call.name for choice in item.exchange.choices for call in choice.calls)
        if attempt.toolset_id and not toolsets.is_known(attempt.toolset_id):
            self.new_toolsets[attempt.toolset_id] = item
        if sampling.is_worth_keeping(self.profile.project_id, attempt, self.now):
            attempt.flags |= flags.KEPT
            self.unpacked[attempt.id] = item

    def pack(self) -> None:
        """A body leaves its tools out only if their toolset finds room, so those with a new one wait for `commit`."""
        self._pack([name for name, item in self.unpacked.items() if item.attempt.toolset_id not in self.new_toolsets])

    def _pack(self, names: list[str], with_tools: Container[str] = ()) -> None:
        packed = bodies.pack_all([self.unpacked.pop(name) for name in names], self.profile.masker, with_tools)
        self.bodies.update(zip(names, packed, strict=True))

    def commit(self, clashes: set[str] | None) -> set[str]:
        """The ids that were new. `clashes` is as for `merging.settle`."""
        if not self.attempts:
            return set()
        project_id, rows = self.profile.project_id, list(self.attempts.values())
        dimensions.register_series(project_id, self.series, rows)
        dimensions.register_groups(project_id, self.groups, rows)
        toolsets.register_tools(self.profile, self.tools)
        if folded := dimensions.register_errors(project_id, self.errors):
            for row in rows:
                row.results = row.results and [
                    replace(result, error_id=folded.get(result.error_id or 0, result.error_id))
                    for result in row.results
                ]
        offered = {name: item.attempt.toolset_id for name, item in self.unpacked.items()}
        crowded = toolsets.register(self.profile, self.new_toolsets, rows)
        self._pack(list(offered), {name for name, toolset_id in offered.items() if toolset_id in crowded})
        new = group_commit.insert(project_id, self.attempts, self.bodies)
        if unsettled := [row for row in rows if row.id not in new and (row.detail or row.reply_hash)]:
            new.update(writes.again_after_deadlock(lambda: merging.settle(project_id, unsettled, self.bodies, clashes)))
        return new
