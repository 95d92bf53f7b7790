"""Warnings that come from the conversation in the request."""

from collections.abc import Sequence

from ..exchange import Call, Exchange, Turn, last_reply
from ..kinds import Kind
from ..tool_results import UNTYPED, ResultError
from ..verdict import Finding, Policy
from .documents import examine
from .schema import validators
from .snippets import NAME_LENGTH, render, shorten
from .withheld import is_withheld, parsed


def check_history(exchange: Exchange, policy: Policy) -> list[Finding]:
    """Warns about the newest step: the model's last reply and what follows it.

    An agent resends its history at every step, so an older fault was reported at the step that introduced it.
    """
    turns = exchange.turns
    for turn in turns:
        if turn.calls or turn.role == "tool":
            break
    else:
        return []
    newest, _ = last_reply(turns)
    start = 0 if _may_be_newly_broken(exchange) else newest
    waiting: dict[str, list[Call]] = {}
    older: dict[str, list[Call]] | None = None
    broken: dict[str, Finding] = {}
    errors = []
    # Other servers take a message between a call and its result, so it matters only once one has refused it.
    rejected = exchange.fault is not None and exchange.fault.cause == "history"
    for position in range(start, len(turns)):
        if (turn := turns[position]).role != "tool":
            _await_results(turn, waiting)
            continue
        call = _take(waiting, turn) or (None if exchange.fault else _take_in_order(waiting, turn))
        if call is None:  # A slow tool's result may come several steps after its call.
            older = _unanswered(turns[:start]) if older is None else older
            call = _take(older, turn)
        elif (
            rejected and turns[position - 1].role != "tool" and not turns[position - 1].calls and not call.asynchronous
        ):
            _add(broken, "result_out_of_place", "a message stands between a call and its result", call.name)
        tool = call.name if call else turn.tool
        if call and _stays_open(call, turn):
            older = _unanswered(turns[:start]) if older is None else older
            older.setdefault(_key(call), []).append(call)
        if not (call or exchange.stored_history or exchange.unknown_input):
            _add(broken, "result_without_call", "a tool result has no call before it", tool)
        if position < newest or turn.running:
            continue
        if not turn.text or turn.text.isspace():
            _add(broken, "empty_result", "a tool result is empty", tool)
        if (error := policy.error_in(turn, tool)) and not _is_feedback(error, call, exchange):
            got = render(error.message or turn.text)
            errors.append(Finding(Kind.TOOL_ERROR, f"the tool's result is an error: {got}", _short(tool), got=got))
    for calls in waiting.values():
        if not (calls[0].asynchronous or exchange.unknown_input):
            _add(broken, "call_without_result", "a call has no result after it", calls[0].name)
    return [*broken.values(), *errors]


def _is_feedback(error: ResultError, call: Call | None, exchange: Exchange) -> bool:
    """Some frameworks answer bad arguments in the very words that they use for an exception."""
    if error.refusal or error.type != UNTYPED or call is None or call.freeform:
        return error.refusal
    toolset, arguments = exchange.toolset, parsed(call.arguments)
    if not (toolset and (tool := toolset.find(call))) or tool.schema is None or is_withheld(arguments):
        return False
    validator = validators.for_tool(toolset, tool)
    return not isinstance(validator, str) and examine(arguments, validator, needs_object=True).is_faulty


def _may_be_newly_broken(exchange: Exchange) -> bool:
    """Trimming breaks older turns. It shows when the provider rejects the request, or a result now comes first."""
    if exchange.fault and exchange.fault.cause in ("bad_request", "history"):
        return True
    for turn in exchange.turns:
        if turn.role != "system":
            return turn.role == "tool"
    return False


def _await_results(turn: Turn, waiting: dict[str, list[Call]]) -> None:
    for call in turn.calls:
        if not call.hosted:
            waiting.setdefault(_key(call), []).append(call)


def _unanswered(turns: Sequence[Turn]) -> dict[str, list[Call]]:
    waiting: dict[str, list[Call]] = {}
    for turn in turns:
        _await_results(turn, waiting)
        if turn.role == "tool" and (call := _take(waiting, turn)) and _stays_open(call, turn):
            waiting.setdefault(_key(call), []).append(call)
    return waiting


def _stays_open(call: Call, result: Turn) -> bool:
    """Whether more results may follow this one."""
    return result.running or call.asynchronous


def _key(call: Call) -> str:
    return call.id if call.needs_id and call.id else call.name


def _take(waiting: dict[str, list[Call]], result: Turn) -> Call | None:
    """The call that a result answers: by id, else by name, else the next one that has no id to go by."""
    key = result.call_id or result.tool
    if key not in waiting:
        key = result.tool or next(reversed(waiting), None)
    if key is None or key not in waiting:
        return None
    if key != result.call_id and waiting[key][-1].needs_id and waiting[key][-1].id:
        return None
    call = waiting[key].pop()
    if not waiting[key]:
        del waiting[key]
    return call


def _take_in_order(waiting: dict[str, list[Call]], result: Turn) -> Call | None:
    """A server that accepts a result without its call's id pairs them by their order."""
    key = next(iter(waiting), None)
    if result.call_id or key is None or result.tool not in (None, waiting[key][-1].name):
        return None
    return _take(waiting, Turn("tool", "", call_id=key))


def _add(broken: dict[str, Finding], cause: str, message: str, tool: str | None) -> None:
    if cause not in broken:
        broken[cause] = Finding(Kind.BROKEN_HISTORY, message, _short(tool), cause=cause)


def _short(tool: str | None) -> str | None:
    return shorten(tool, NAME_LENGTH) if tool else None
