"""Adds up steps and executions into a run."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from ingest import flags
from ingest.attempt import Attempt
from ingest.core.kinds import Kind
from ingest.runs import parents
from ingest.runs.run import Ending, Execution, Run

_MILLISECOND = timedelta(milliseconds=1)
_SUMS = ("cost", "unpriced", "tokens", "retries", "lost_chains", "executions", "execution_errors")


def summarise(steps: Sequence[Attempt], found: Sequence[Execution] = ()) -> Run:
    first, any_flags = steps[0], 0
    cost, unpriced, tokens, retried, lost = 0.0, 0, 0, 0, 0
    tool_ids = {execution.tool_id for execution in found}
    for step in steps:
        any_flags |= step.flags
        cost += step.cost or 0
        tokens += (step.input_tokens or 0) + (step.output_tokens or 0)
        unpriced += bool(step.flags & flags.UNPRICED)
        retried += bool(step.flags & flags.RETRY)
        lost += bool(step.flags & flags.ANCHOR and step.flags & flags.LOST)
        tool_ids.update(step.called_ids or ())
    ending, errors = _ending(steps[-1], found), [execution for execution in found if execution.error_id]
    ended = max((*map(parents.end_of, steps), *(execution.at for execution in found)))
    return Run(
        id=first.id,
        at=first.at,
        series_id=next((step for step in steps if not step.flags & flags.PROVIDER_ERROR), first).series_id,
        ending=ending,
        attempt_ids=[step.id for step in steps],
        duration_ms=(ended - first.at) / _MILLISECOND,
        cost=cost,
        unpriced=unpriced,
        tokens=tokens,
        retries=retried,
        lost_chains=lost,
        executions=len(found),
        execution_errors=len(errors),
        failed=bool(lost) or ending in ("failed", "crashed"),
        looping=bool(any_flags & flags.KIND[Kind.CALL_LOOP]),
        tool_ids=sorted(tool_ids),
        failed_tool_ids=sorted({execution.tool_id for execution in errors}) or None,
        error_ids=sorted({execution.error_id or 0 for execution in errors}) or None,
        name=next((step.run_id for step in steps if step.run_id), None),
        session_id=next((step.session_id for step in steps if step.session_id), None),
        trace_id=first.trace_id,
    )


def joined(head: Run, tail: Run) -> Run:
    """What `summarise` would give for the steps of both."""
    return replace(
        head,
        **{name: getattr(head, name) + getattr(tail, name) for name in _SUMS},
        ending=tail.ending,
        attempt_ids=head.attempt_ids + tail.attempt_ids,
        duration_ms=max(head.duration_ms, (tail.ended_at - head.at) / _MILLISECOND),
        failed=bool(head.lost_chains) or tail.failed,
        looping=head.looping or tail.looping,
        tool_ids=_union(head.tool_ids, tail.tool_ids),
        failed_tool_ids=_union(head.failed_tool_ids, tail.failed_tool_ids) or None,
        error_ids=_union(head.error_ids, tail.error_ids) or None,
        name=head.name or tail.name,
        session_id=head.session_id or tail.session_id,
        report_ids=[*(head.report_ids or ()), *(tail.report_ids or ())] or None,
    )


def _union(one: list[int] | None, other: list[int] | None) -> list[int]:
    return sorted({*(one or ()), *(other or ())})


def _ending(last: Attempt, found: Sequence[Execution]) -> Ending:
    if flags.is_unusable(last.flags):
        return "failed"
    if any(one.error_id and one.attempt_id == last.id and one.at > last.at for one in found):
        return "crashed"
    if last.flags & flags.UNCHECKED:
        return "unchecked"
    return "called" if last.called_ids and not last.flags & flags.LAST_CALL else "answered"
