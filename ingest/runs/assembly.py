"""Works out runs and executions from attempts and reports in memory. Give it whole runs, or their heads and tails."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ingest import flags, limits
from ingest.attempt import Attempt
from ingest.chains import detours
from ingest.chains.inference import Deployments, agree, answered_call
from ingest.chains.partition import Partition
from ingest.core.kinds import Kind
from ingest.runs import callers, executions, parents, settling
from ingest.runs.run import Execution, Report, Run
from ingest.runs.summary import joined, summarise

# These failures stay unhandled even if the app ran the reply's calls.
_NOT_IN_A_CALL = flags.of_kinds([Kind.REJECTED_BY_APP, Kind.CALL_IN_TEXT, Kind.PROVIDER_ERROR])


class Assembly:
    """Call `add` and `mark_failures`, then link the chains, then call `runs`."""

    def __init__(self, deployments: Deployments) -> None:
        self.deployments = deployments
        self.ordered: list[Attempt] = []
        self.parents: dict[str, Attempt] = {}
        # These three are by the id of the attempt that made the calls.
        self.children: dict[str, list[Attempt]] = defaultdict(list)
        self.reports: dict[str | None, list[Report]] = defaultdict(list)
        self.executions: dict[str, list[Execution]] = {}
        # The settled steps of each run that was given without them, by the id of the step that comes next.
        self.heads: dict[str, Run] = {}
        # The ids of those runs that turned out to need their settled steps.
        self.unsettled: set[str] = set()

    def add(self, attempts: Iterable[Attempt], reports: Iterable[Report]) -> None:
        """Steps and reports are matched only with the attempts that are added with them."""
        added = sorted(attempts, key=parents.in_order)
        for one in added:
            if one.id in self.heads:
                # Its parent is settled.
                one.seek_keys = None
        self.ordered = sorted((*self.ordered, *added), key=parents.in_order) if self.ordered else added
        for child, parent in parents.find(added, self.deployments):
            self.parents[child.id] = parent
            self.children[parent.id].append(child)
        for caller_id, its_reports in callers.find(added, reports).items():
            self.reports[caller_id] += its_reports
        if self.heads:
            self.unsettled.update(settling.possible_callers(self.heads.values(), self.ordered, self.reports))
        for one in added:
            children, told = self.children.get(one.id, ()), self.reports.get(one.id, ())
            if children or told:
                self.executions[one.id] = executions.called_by(one, children, told)

    def mark_failures(self) -> None:
        """Marks the failed attempts that were executed or answered, and the next tries at the rest."""
        for attempt in self.ordered:
            if attempt.flags & flags.FAILED:
                attempt.flags &= ~(flags.EXECUTED | flags.ANSWERED)
                if attempt.id in self.children:
                    attempt.flags |= flags.ANSWERED
                ran = {execution.call for execution in self.executions.get(attempt.id, ())}
                all_ran = attempt.faulty_calls and ran.issuperset(attempt.faulty_calls)
                if (all_ran and not attempt.flags & _NOT_IN_A_CALL) or self._is_taken_as_answer(attempt):
                    attempt.flags |= flags.EXECUTED
        detours.mark(self.ordered, self.parents, self.deployments)

    def _is_taken_as_answer(self, attempt: Attempt) -> bool:
        """Nothing is executed for an answer, so only a refusal shows: of this one, or of the one that it repeats."""
        parent = self.parents.get(attempt.id)
        is_refused = attempt.id in self.children or (parent and flags.is_quoted_answer(parent.flags))
        return flags.is_quoted_answer(attempt.flags) and not is_refused

    def runs(self) -> Iterator[tuple[Run, list[Execution]]]:
        """Each run with its executions. It marks the attempt at which each run counts."""
        groups = self._grouped()
        intact = {steps[0].id for steps in groups if not steps[0].root}
        self.unsettled.update(head.id for id, head in self.heads.items() if id not in intact)
        for steps in groups:
            head = self.heads.get(steps[0].id)
            for step in steps:
                step.flags &= ~flags.STARTS_RUN
            if not head:
                steps[0].flags |= flags.STARTS_RUN
            found = list(self._executions(steps))
            if count := settling.settled_steps(steps, self.parents):
                ids = {step.id for step in steps[:count]}
                head = self._summary(head, steps[:count], [one for one in found if one.attempt_id in ids])
                run = self._summary(head, steps[count:], [one for one in found if one.attempt_id not in ids])
            else:
                run = self._summary(head, steps, found)
            run.settled = settling.to_store(head) if head else None
            yield run, [replace(execution, run_id=run.id) for execution in found]

    def _executions(self, steps: Sequence[Attempt]) -> Iterator[Execution]:
        # A fallback may drop or rewrite the calls' ids, so that only one of a request's tries finds its parent.
        seen = {_request(step) for step in steps if step.root and step.id in self.parents}
        for step in steps:
            if step.results:
                marks = _sent(step), _request(step)
                if self._is_orphan(step) and seen.isdisjoint(marks):
                    yield from executions.sent_by(step)
                seen.update(marks)
            yield from self.executions.get(step.id, ())

    def _is_orphan(self, step: Attempt) -> bool:
        """It sends results, and the attempt that called for them is unknown."""
        return bool(step.results) and step.id not in self.parents and step.id not in self.heads

    def _summary(self, head: Run | None, steps: Sequence[Attempt], found: Sequence[Execution]) -> Run:
        run = summarise(steps, found)
        run.report_ids = [report.id for step in steps for report in self.reports.get(step.id, ())] or None
        return joined(head, run) if head else run

    def executions_in_no_run(self) -> list[Execution]:
        return list(executions.uncalled(self.reports.get(None, ())))

    def _grouped(self) -> list[list[Attempt]]:
        runs = Partition(self.ordered, {id: 1 + len(head.attempt_ids) for id, head in self.heads.items()})
        chained = sorted((one for one in self.ordered if one.root), key=lambda one: (one.root, one.position))
        earlier_try = {later.id: earlier for earlier, later in pairwise(chained) if earlier.root == later.root}
        for attempt in self.ordered:
            for before in self._joined_to(attempt, earlier_try.get(attempt.id)):
                if before and agree(before.run_id, attempt.run_id):
                    runs.join(attempt.id, before.id)
        first_with: dict[object, str] = {}
        for attempt in self.ordered:
            if name := attempt.run_id or (attempt.id not in self.parents and _resendable(attempt)):
                first = first_with.setdefault(name, attempt.id)
                if runs.size(first) + runs.size(attempt.id) <= limits.STEPS_PER_NAMED_RUN:
                    runs.join(attempt.id, first)
                elif runs.size(attempt.id) < runs.size(first):
                    first_with[name] = attempt.id
        return runs.groups()

    def _joined_to(self, attempt: Attempt, tried: Attempt | None) -> Sequence[Attempt | None]:
        """Only one has a past of its own. With two, a wrong match could merge runs that look alike."""
        parent = self.parents.get(attempt.id)
        if tried and self._is_orphan(tried):
            return tried, parent
        return [(tried or parent) if attempt.follows else (parent or tried)]


def _sent(step: Attempt) -> object:
    """The same for the attempts that send the same results."""
    return *(step.seek_keys or ()), *(step.results or ())


def _request(step: Attempt) -> object:
    """The same for the tries at one request, in any wire format."""
    return step.prompt_key or (step.chain_id, step.turns)


def _resendable(step: Attempt) -> object:
    """As `_sent`, if ids show that the results are the same ones, and not only alike."""
    return answered_call(step) is not None and not step.flags & flags.INTERRUPTED and _sent(step)


def is_worth_storing(run: Run) -> bool:
    return len(run.attempt_ids) > 1 or bool(run.executions or run.report_ids or run.name)
