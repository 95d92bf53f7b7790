"""Cuts a long run into a settled head, which is kept added up, and a tail, which is worked out again for each step."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import accumulate
from operator import attrgetter

from msgspec.structs import replace

from ingest import flags
from ingest.attempt import Attempt
from ingest.chains.roles import CHAIN_GAP
from ingest.runs import keys
from ingest.runs.run import Report, Run, Settled

# The least that a tail holds. Spans and reports come some seconds after their steps.
TAIL_STEPS, TAIL_TIME = 4, timedelta(seconds=30)


def settled_steps(steps: Sequence[Attempt], parents: Mapping[str, Attempt]) -> int:
    """How many of the steps can be settled. Nothing may tie the rest to them but the next step's parent or name."""
    latest = steps[-1].at - TAIL_TIME
    if len(steps) <= TAIL_STEPS or steps[1].at > latest:
        return 0
    crossing = [0] * (len(steps) + 1)
    for first, last in _ties(steps, parents):
        crossing[first + 1] += 1
        crossing[last + 1] -= 1
    names = {step.run_id for step in steps if step.run_id}
    cuts = (
        place
        for place, (step, ties) in enumerate(
            zip(steps[: len(steps) - TAIL_STEPS + 1], accumulate(crossing), strict=False)
        )
        if place
        and not ties
        and step.at <= latest
        and not (step.root or (step.flags | steps[place - 1].flags) & flags.FAILED)
        and (step.id in parents or not step.results)
        and names <= {step.run_id}
    )
    return max(cuts, default=0)


def _ties(steps: Sequence[Attempt], parents: Mapping[str, Attempt]) -> Iterator[tuple[int, int]]:
    """The first and last places of the stretches that must stay together."""
    places = {step.id: place for place, step in enumerate(steps)}
    resumed = {step.resumes for step in steps}
    for place, step in enumerate(steps):
        for id in (step.root, step.follows, step.resumes):
            if id in places:
                yield min(place, places[id]), max(place, places[id])
        if step.id in parents and (parent := places.get(parents[step.id].id)) is not None:
            yield (parent, place - 1) if parent < place else (place, parent)
        if step.flags & flags.ANSWERED and flags.is_unusable(step.flags) and step.id not in resumed:
            # A later call may still be its next try.
            yield place, bisect_right(steps, step.at + CHAIN_GAP, key=attrgetter("at")) - 1


def possible_callers(
    heads: Iterable[Run], attempts: Iterable[Attempt], reports: Mapping[str | None, Sequence[Report]]
) -> Iterator[str]:
    """The heads that may hold the call for a report whose caller among `attempts` did not call its tool."""
    called = {(attempt.id, tool_id) for attempt in attempts for tool_id in attempt.called_ids or ()}
    strays = defaultdict(set)
    for caller_id, its_reports in reports.items():
        for report in its_reports:
            if (caller_id, report.tool_id) not in called:
                for key in filter(None, (report.trace_key, report.run_key)):
                    strays[key].add(report.tool_id)
    for head in heads if strays else ():
        tool_ids = strays[keys.of_trace(head.trace_id or "")] | strays[keys.of_run(head.name or "")]
        if not tool_ids.isdisjoint(head.tool_ids):
            yield head.id


def to_store(head: Run) -> Settled:
    return Settled(len(head.attempt_ids), len(head.report_ids or ()), replace(head, attempt_ids=[], report_ids=None))


def head_of(run: Run) -> Run | None:
    if not (settled := run.settled):
        return None
    report_ids = (run.report_ids or [])[: settled.reports]
    return replace(settled.summary, attempt_ids=run.attempt_ids[: settled.steps], report_ids=report_ids or None)
