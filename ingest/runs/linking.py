"""Brings stored runs, executions and chains up to date with the changes that the rollup job has taken.

It loads the attempts and reports that share a key with a changed one, with their whole runs, and works those out
again. The outcome is what `Assembly` and the chains' rules would give on all of the project's attempts at once.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from ingest import flags, limits
from ingest.attempt import Attempt
from ingest.chains.linking import Relinking
from ingest.runs.assembly import Assembly, is_worth_storing
from ingest.runs.executions import id_in_no_run
from ingest.runs.run import Execution, Run
from ingest.storage import toolsets
from ingest.storage.queries import executions, links, runs


class _Loaded:
    """Whole runs, less those that retention may have begun to delete, which stay as they are."""

    def __init__(self, chained: Relinking, retained_since: datetime | None) -> None:
        self.project_id, self.chained, self.retained_since = chained.project_id, chained, retained_since
        self.attempts: dict[str, Attempt] = {}
        self.report_ids: list[str] = []
        self.runs: dict[str, Run] = {}
        self.assembly = Assembly(chained.deployments)

    def add(self, attempt_ids: Iterable[str], report_ids: Iterable[str] = ()) -> None:
        attempt_ids, report_ids = set(attempt_ids), set(report_ids)
        for run in runs.holding(self.project_id, attempt_ids, report_ids):
            if self.retained_since and run.at < self.retained_since:
                attempt_ids.difference_update(run.attempt_ids)
                report_ids.difference_update(run.report_ids or ())
            else:
                self.runs[run.id] = run
                attempt_ids.update(run.attempt_ids)
                report_ids.update(run.report_ids or ())
        attempts = self.chained.fetch(attempt_ids)
        self.attempts |= {attempt.id: attempt for attempt in attempts}
        self.report_ids += report_ids
        self.assembly.add(attempts, executions.reports(self.project_id, report_ids))


def relink(project_id: int, retained_since: datetime | None) -> None:
    chained = Relinking(project_id)
    loaded = _Loaded(chained, retained_since)
    loaded.add(*links.list_changed(project_id, limits.NEIGHBOURS_PER_KEY))
    loaded.assembly.mark_failures()
    marked = chained.changed()
    rechained = chained.run([*marked, *(loaded.attempts[one.resumes] for one in marked if one.resumes)])
    loaded.add({attempt.id for attempt in rechained} - loaded.attempts.keys())
    _store(loaded)
    chained.store(flags.ROLE | flags.FROM_RUN)


def _store(loaded: _Loaded) -> None:
    assembly = loaded.assembly
    project_id, found, current = loaded.project_id, assembly.executions_in_no_run(), {}
    for run, its_executions in assembly.runs():
        if is_worth_storing(run):
            current[run.id] = run
            found += its_executions
    found = _fold_tools(project_id, current, found)
    runs.replace(project_id, loaded.runs, current)
    _replace_executions(project_id, [*loaded.runs, *map(id_in_no_run, loaded.report_ids)], found)


def _fold_tools(project_id: int, current: Mapping[str, Run], found: list[Execution]) -> list[Execution]:
    """Moves the tools past the day's limit to "(other)". It comes last, since calls and reports are matched by tool."""
    if not (found and (folded := toolsets.folded_tools(project_id, (one.tool_id for one in found if one.tool_id)))):
        return found
    for run in current.values():
        run.tool_ids = sorted({folded.get(id, id) for id in run.tool_ids})
        run.failed_tool_ids = run.failed_tool_ids and sorted({folded.get(id, id) for id in run.failed_tool_ids})
    return [replace(one, tool_id=folded.get(one.tool_id, one.tool_id)) for one in found]


def _replace_executions(project_id: int, owners: Collection[str], found: list[Execution]) -> None:
    stored = set(executions.owned_by(project_id, owners))
    executions.delete(project_id, stored.difference(found))
    executions.insert(project_id, [execution for execution in found if execution not in stored])
