"""Brings stored runs, executions and chains up to date with the changes that the rollup job has taken.

It loads the attempts and reports that share a key with a changed one, with their runs, and works those out again.
The outcome is what `Assembly` and the chains' rules would give on all of the project's attempts at once.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from ingest import flags, limits
from ingest.attempt import Attempt
from ingest.chains.linking import Relinking
from ingest.runs import settling
from ingest.runs.assembly import Assembly, is_worth_storing
from ingest.runs.executions import id_in_no_run
from ingest.runs.run import Execution, Run
from ingest.storage import toolsets
from ingest.storage.queries import executions, links, runs
from ingest.storage.queries.links import Affected


class _Loaded:
    """Runs, each without its settled steps if none of those is affected.

    A run that retention may have begun to delete stays as it is.
    """

    def __init__(self, project_id: int, retained_since: datetime | None) -> None:
        self.project_id, self.chained, self.retained_since = project_id, Relinking(project_id), retained_since
        self.attempts: dict[str, Attempt] = {}
        self.runs: dict[str, Run] = {}
        # The executions that are worked out again, as for `executions.owned_by`.
        self.owners: dict[str, Sequence[str] | None] = {}
        self.assembly = Assembly(self.chained.deployments)

    def add(self, affected: Affected) -> None:
        attempt_ids = affected.attempt_ids | affected.earlier_attempt_ids
        report_ids = affected.report_ids | affected.earlier_report_ids
        for run in _holding(self.project_id, affected):
            attempt_ids.difference_update(run.attempt_ids)
            report_ids.difference_update(run.report_ids or ())
            if run.id in self.runs:
                self.assembly.unsettled.add(run.id)
            elif not (self.retained_since and run.at < self.retained_since):
                its_attempts, its_reports = self._open(run, affected)
                attempt_ids.update(its_attempts)
                report_ids.update(its_reports)
        attempts = self.chained.fetch(attempt_ids)
        self.attempts |= {attempt.id: attempt for attempt in attempts}
        self.owners |= dict.fromkeys(map(id_in_no_run, report_ids))
        self.assembly.add(attempts, executions.reports(self.project_id, report_ids))

    def _open(self, run: Run, affected: Affected) -> tuple[list[str], list[str]]:
        """The ids of the attempts and reports to load."""
        self.runs[run.id], self.owners[run.id] = run, None
        head = settling.head_of(run)
        # A change just before the tail's first step may belong to the step before that.
        if not head or affected.includes(run.attempt_ids[: len(head.attempt_ids) + 1], head.report_ids or ()):
            return run.attempt_ids, run.report_ids or []
        self.owners[run.id] = tail = run.attempt_ids[len(head.attempt_ids) :]
        self.assembly.heads[tail[0]] = head
        return tail, (run.report_ids or [])[len(head.report_ids or ()) :]

    def work_out(self, affected: Affected) -> list[tuple[Run, list[Execution]]]:
        self.add(affected)
        self.assembly.mark_failures()
        marked = self.chained.changed()
        rechained = self.chained.run([*marked, *(self.attempts[one.resumes] for one in marked if one.resumes)])
        self.add(Affected({attempt.id for attempt in rechained} - self.attempts.keys(), set()))
        return [(run, found) for run, found in self.assembly.runs() if is_worth_storing(run)]


def _holding(project_id: int, affected: Affected) -> list[Run]:
    """Most of the earlier ones are in the runs of the others, and need no look-up."""
    found = runs.holding(project_id, affected.attempt_ids, affected.report_ids)
    attempt_ids = affected.earlier_attempt_ids - {id for run in found for id in run.attempt_ids}
    report_ids = affected.earlier_report_ids - {id for run in found for id in run.report_ids or ()}
    return found + runs.holding(project_id, attempt_ids, report_ids)


def relink(project_id: int, retained_since: datetime | None) -> None:
    affected = links.list_changed(project_id, limits.NEIGHBOURS_PER_KEY)
    while True:
        loaded = _Loaded(project_id, retained_since)
        current = loaded.work_out(affected)
        if not loaded.assembly.unsettled:
            break
        # A run has the id of its first step, so now it is loaded whole.
        affected.attempt_ids.update(loaded.assembly.unsettled)
    found = [*loaded.assembly.executions_in_no_run(), *(one for _, its_executions in current for one in its_executions)]
    found = _fold_tools(project_id, (run for run, _ in current), found)
    runs.replace(project_id, loaded.runs, {run.id: run for run, _ in current})
    _replace_executions(project_id, loaded.owners, found)
    loaded.chained.store(flags.ROLE | flags.FROM_RUN)


def _fold_tools(project_id: int, current: Iterable[Run], found: list[Execution]) -> list[Execution]:
    """Moves the tools past the day's limit to "(other)". It comes last, since calls and reports are matched by tool."""
    if not (found and (folded := toolsets.folded_tools(project_id, (one.tool_id for one in found if one.tool_id)))):
        return found
    for whole in current:
        for run in (whole, whole.settled.summary) if whole.settled else (whole,):
            run.tool_ids = sorted({folded.get(id, id) for id in run.tool_ids})
            run.failed_tool_ids = run.failed_tool_ids and sorted({folded.get(id, id) for id in run.failed_tool_ids})
    return [replace(one, tool_id=folded.get(one.tool_id, one.tool_id)) for one in found]


def _replace_executions(project_id: int, owners: Mapping[str, Sequence[str] | None], found: list[Execution]) -> None:
    stored = set(executions.owned_by(project_id, owners))
    executions.delete(project_id, stored.difference(found))
    executions.insert(project_id, [execution for execution in found if execution not in stored])
