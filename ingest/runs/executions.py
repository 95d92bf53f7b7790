"""Joins the results and reports of each execution, and decides whether the tool ran or the app only gave feedback."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from ingest import flags
from ingest.attempt import Attempt, Outcome, Result
from ingest.runs.run import Execution, Report


class _Evidence(msgspec.Struct, gc=False):
    """All that is known of one call, or of an execution that matches no call."""

    tool_id: int
    call: int | None = None
    key: int = 0
    faulty: bool = False
    result: Result | None = None
    sent_at: datetime | None = None
    reports: Sequence[Report] = ()

    @property
    def outcomes(self) -> list[Outcome]:
        return [one.outcome for one in (self.result, *self.reports) if one]

    @property
    def error_id(self) -> int | None:
        """A crash is preferred, and then a report's error, since frameworks shorten the one that the model is sent."""
        errors = [one for one in (*self.reports, self.result) if one and one.error_id]
        return max(errors, key=lambda one: one.outcome is Outcome.CRASH).error_id if errors else None


def called_by(caller: Attempt, children: Sequence[Attempt], reports: Sequence[Report]) -> list[Execution]:
    """`children` are the steps that answer the caller's reply, in order. Later ones send the same results again."""
    keys, faulty = caller.call_keys, caller.faulty_calls or ()
    calls = [
        _Evidence(tool_id, call, keys[call] if keys else 0, call in faulty)
        for call, tool_id in enumerate(caller.called_ids or ())
    ]
    others = _add_results(calls, children[0], caller) if children else []
    for child in children[1:]:
        _add_results(calls, child, caller)
    if reports:
        others += _add_reports([*calls, *others], reports)
        for call in calls:
            _drop_denial(call)
    if faulty and len(calls) > 1:
        _share_refusals(calls)
    return [
        _execution(f"{caller.id}#{number}", evidence, caller.series_id, caller.id)
        for number, evidence in enumerate((*calls, *others))
        if _ran(evidence, caller.flags)
    ]


def sent_by(orphan: Attempt) -> list[Execution]:
    """The executions behind the results of a step whose parent is unknown. They count in the step's own series."""
    found = [] if orphan.flags & flags.INTERRUPTED else _add_results([], orphan)
    return [
        _execution(f"{orphan.id}#-{number}", evidence, orphan.series_id, orphan.id)
        for number, evidence in enumerate(found)
        if _ran(evidence, 0)
    ]


def uncalled(reports: Sequence[Report]) -> Iterator[Execution]:
    """The executions of reports that match no attempt. They count in the series of their own labels."""
    related = defaultdict(list)
    for report in reports:
        related[report.trace_key or report.run_key or report.attempt_id or report.call_key or report.id].append(report)
    for group in related.values():
        for evidence in _add_reports([], group):
            first = evidence.reports[0]
            yield _execution(id_in_no_run(first.id), evidence, first.series_id, None)


def id_in_no_run(report_id: str) -> str:
    """A run takes its first attempt's id, which a report may have too. The prefix keeps the two apart."""
    return f"report {report_id}"


def _add_results(calls: Sequence[_Evidence], child: Attempt, caller: Attempt | None = None) -> list[_Evidence]:
    """Gives each result to its call: by id, else by tool, else in order. Returns those that answer none."""
    results, others = child.results or (), []
    if len(results) > len(calls) and caller and caller.results:
        # A framework that merges a run's replies sends the earlier results again among the new ones.
        earlier = {result.call_key for result in caller.results}.difference((0, *(caller.offer_keys or ())))
        results = [result for result in results if result.call_key not in earlier]
    is_plain = len(calls) == len(results) == 1 and results[0].tool_id in (0, calls[0].tool_id)
    waiting = None if is_plain else _Waiting(calls)
    for result in results:
        call = waiting.take(result) if waiting else calls[0]
        if call is None:
            others.append(call := _Evidence(result.tool_id, key=result.call_key))
        if call.result is None:
            call.result, call.sent_at = result, child.at
    return others


class _Waiting:
    """The calls of one reply that have no result yet."""

    def __init__(self, calls: Sequence[_Evidence]) -> None:
        self.taken: set[int | None] = set()
        self.by_name: dict[int | str, list[_Evidence]] = defaultdict(list)
        for call in reversed(calls):
            for name in (call.key or "no id", call.tool_id, "faulty" if call.faulty else "sound", "any"):
                self.by_name[name].append(call)

    def take(self, result: Result) -> _Evidence | None:
        in_order = ("faulty", "any") if result.error_id else ("any",)
        for name in (result.call_key, *((result.tool_id,) if result.tool_id else in_order)):
            calls = self.by_name.get(name, [])
            while calls:
                if (call := calls.pop()).call not in self.taken:
                    self.taken.add(call.call)
                    return call
        return None


def _add_reports(known: Sequence[_Evidence], reports: Sequence[Report]) -> list[_Evidence]:
    """Matches reports to calls by id, and else in order for each source and tool. Returns the unmatched ones."""
    by_key = {one.key: one for one in known if one.key}
    by_tool, by_source = defaultdict(list), defaultdict(list)
    for one in known:
        by_tool[one.tool_id].append(one)
    for report in reports:
        named = by_key.get(report.call_key or 0)
        if named and all(other.source != report.source for other in named.reports):
            named.reports = (*named.reports, report)
        else:
            by_source[named.tool_id if named else report.tool_id, report.source or ""].append(report)
    further = []
    for (tool_id, source), told in sorted(by_source.items()):
        places = by_tool[tool_id]
        free = [one for one in places if all((other.source or "") != source for other in one.reports)]
        # Errors pair with errors, since parallel calls of one tool may run in any order.
        free.sort(key=lambda one: not one.error_id)
        for number, report in enumerate(sorted(told, key=lambda report: not report.error_id)):
            if number == len(free):
                free.append(_Evidence(tool_id, faulty=bool(places) and places[0].faulty))
                places.append(free[-1])
                further.append(free[-1])
            free[number].reports = (*free[number].reports, report)
    return further


def _drop_denial(call: _Evidence) -> None:
    """A later turn may close a call that crashed by saying that it never ran. A report knows better."""
    is_denied = call.result and call.result.outcome is Outcome.NO_EXECUTION
    if is_denied and any(report.entered or report.outcome is Outcome.CRASH for report in call.reports):
        call.result = None


def _share_refusals(calls: Sequence[_Evidence]) -> None:
    """Some frameworks run none of a reply's calls if one is faulty, and send its refusal to them all."""
    refused = [call for call in calls if call.result and call.result.outcome is Outcome.REFUSAL]
    shared = {call.error_id for call in refused if call.faulty}
    for call in refused:
        call.faulty = call.error_id in shared


def _ran(evidence: _Evidence, caller_flags: int) -> bool:
    outcomes = evidence.outcomes
    if not outcomes or Outcome.NO_EXECUTION in outcomes:
        return False
    if any(report.entered for report in evidence.reports):
        return True
    if Outcome.ANSWER in outcomes:
        # Nothing ran, but this shows that the app could use a faulty call.
        return evidence.faulty
    if not evidence.faulty:
        # A call that its schema allows was refused by the tool itself. With no schema to judge by, trust the refusal.
        return Outcome.REFUSAL not in outcomes or caller_flags & _JUDGED == flags.OFFERED_TOOLS
    if Outcome.CRASH in outcomes and Outcome.REFUSAL not in outcomes:
        return bool(caller_flags & flags.REPAIRABLE)
    shows_a_run = (Outcome.DATA, Outcome.OTHER_ERROR) if caller_flags & flags.QUOTED else (Outcome.DATA,)
    return all(outcome in shows_a_run for outcome in outcomes)


_JUDGED = flags.OFFERED_TOOLS | flags.UNCHECKED


def _execution(id: str, evidence: _Evidence, series_id: int, attempt_id: str | None) -> Execution:
    longest = max(evidence.reports, key=lambda report: report.duration_ms or 0, default=None)
    at = longest.ended_at if longest else evidence.sent_at
    assert at
    duration = longest.duration_ms if longest else None
    return Execution(id, at, series_id, evidence.tool_id, None, attempt_id, evidence.call, duration, evidence.error_id)
