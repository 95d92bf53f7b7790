"""Adds to a new attempt what linking will need of its calls and results, so that no body is read again."""

from ingest import flags
from ingest.attempt import Attempt, Outcome, Result
from ingest.core.exchange import Exchange
from ingest.core.kinds import FAILURES, Kind
from ingest.core.verdict import Finding, Policy, Verdict
from ingest.masking import Masker
from ingest.runs import keys, outcomes, steps
from ingest.runs.outcomes import ErrorKey
from ingest.series import tool_id


def add_calls(attempt: Attempt, exchange: Exchange, verdict: Verdict, project_id: int) -> None:
    calls = [call for choice in exchange.choices for call in choice.calls] if attempt.flags & flags.CALLED else []
    own, failed = [call for call in calls if not call.hosted], bool(attempt.flags & flags.FAILED)
    rescued = [call.name for choice in verdict.rescued for call in choice.calls]
    offered = steps.offers(exchange, own, failed, rescued) if own or failed else []
    if attempt.run_id:
        attempt.run_key = keys.of_run(attempt.run_id)
    # An unchecked reply may have made calls that only its trace shows.
    if (own or attempt.flags & flags.UNCHECKED) and (trace_id := attempt.trace_id):
        offered.append(keys.of_trace(trace_id))
    attempt.offer_keys = offered or None
    if not calls:
        return
    attempt.called_ids = [tool_id(project_id, call.name) for call in calls]
    if len(calls) > 1:
        attempt.call_keys = [keys.of_call(call.id) if call.id else 0 for call in calls]
    if all(call.name.startswith(steps.OUTPUT_TOOLS) for call in own):
        attempt.flags |= flags.LAST_CALL
    if failed:
        blamed = {(finding.choice, finding.call) for finding in verdict.findings if finding.kind in FAILURES}
        places = [(number, call) for number, choice in enumerate(exchange.choices) for call in range(len(choice.calls))]
        attempt.faulty_calls = [
            place
            for place, (number, call) in enumerate(places)
            if not calls[place].hosted and ((number, call) in blamed or (number, None) in blamed)
        ]
        if verdict.repair == "coerced" and all(_is_quoted(one) for one in verdict.findings if one.kind in FAILURES):
            attempt.flags |= flags.QUOTED
        # Linking takes this back if the app refuses the answer.
        if flags.is_quoted_answer(attempt.flags):
            attempt.flags |= flags.EXECUTED


def _is_quoted(finding: Finding) -> bool:
    return (
        finding.kind is Kind.WRONG_TYPE
        and finding.call is not None
        and (finding.got or "").startswith('"')
        and not any(container in (finding.expected or "") for container in ("array", "object"))
    )


def add_results(
    attempt: Attempt, exchange: Exchange, project_id: int, policy: Policy, masker: Masker
) -> dict[int, ErrorKey] | None:
    """Stores the request's newest results on the attempt, and returns the errors among them by their group's id."""
    step = steps.read(exchange)
    if step is None:
        attempt.flags |= flags.STARTS_RUN
        return None
    results, errors, toolset = [], {}, exchange.toolset
    for turn in step.results:
        error, error_id = policy.error_in(turn, turn.tool), None
        unoffered = turn.tool if toolset and turn.tool not in toolset.tools else None
        outcome = outcomes.of_error(error, turn.text) if error else outcomes.of_data(turn.text, unoffered)
        if turn.tool and turn.tool.startswith(steps.OUTPUT_TOOLS):
            if outcome in (Outcome.DATA, Outcome.ANSWER) and step.interrupted:
                continue
            outcome = Outcome.NO_EXECUTION
        elif error:
            error_id, key = outcomes.error_group(project_id, masker, error.type, error.message)
            errors[error_id] = key
        call_key = keys.of_call(turn.call_id) if turn.call_id else 0
        results.append(Result(call_key, tool_id(project_id, turn.tool) if turn.tool else 0, outcome, error_id))
    # A guess, which linking corrects if it is wrong. A right one saves an update.
    if not results or step.interrupted:
        attempt.flags |= flags.STARTS_RUN | flags.INTERRUPTED * step.interrupted
    if results or not step.results:
        attempt.seek_keys, attempt.results = step.seeks, results or None
    return errors or None
