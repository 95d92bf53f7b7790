"""Reads from one exchange its place in a run: the results that it sends, and the keys of the step before and after."""

import re
from collections.abc import Sequence

import msgspec

from ingest.core.exchange import Call, Exchange, Turn, last_reply
from ingest.core.judge.withheld import parsed
from ingest.core.tool_results import as_text
from ingest.runs import keys
from ingest.sources.chat import STAND_IN_ID

# Frameworks take the run's answer through these. Nothing is executed for them.
OUTPUT_TOOLS = (as_text.ANSWER_TOOL, "final_result")
_QUOTED_ID = re.compile(r'"(?:id|call_id|tool_call_id)": ?"([\w-]{20,200})"')
_QUOTE_OPENING = 300


class Step(msgspec.Struct, gc=False):
    """What a request adds to the attempt before it."""

    # That attempt offers one of these keys.
    seeks: list[int]
    # Each names its tool, if the request shows it.
    results: Sequence[Turn] = ()
    # The user spoke after the results, so they may be examples or belong to an earlier turn.
    interrupted: bool = False


def offers(exchange: Exchange, calls: Sequence[Call], failed: bool, rescued: Sequence[str]) -> list[int]:
    """The keys under which a later step or a report may look for this attempt, given its client calls.

    `rescued` are the tools that it called in text, for which the app may have made real calls.
    """
    turns, offered, vague = exchange.turns, [], False
    for call in calls:
        if call.id:
            offered.append(keys.of_call(call.id))
        vague = vague or not _has_unique_id(call)
    if vague:
        offered.append(keys.of_context(turns, len(turns), map(_mark, calls)))
    elif _stands_in_for_a_model_without_ids(turns, calls):
        offered.append(keys.of_context(turns, len(turns), (call.name for call in calls)))
    if rescued:
        offered.append(keys.of_context(turns, len(turns), rescued))
    if (calls or failed) and _has_no_tool_messages(exchange):
        offered.append(keys.of_context(turns, len(turns)))
    if (vague or failed) and exchange.reply_id:
        offered.append(keys.of_reply(exchange.reply_id))
    return offered


def read(exchange: Exchange) -> Step | None:
    """None for a request that begins a run."""
    turns = exchange.turns
    start, end = last_reply(turns)
    if results := [turn for turn in turns[end:] if turn.role == "tool" and not turn.running]:
        calls = [call for turn in turns[start:end] for call in turn.calls if not call.hosted]
        interrupted = turns[-1].role == "user"
        if interrupted and _hands_back_answer(calls, results):
            return None
        return Step(_seeks(exchange, start, calls, results), _named(results, calls), interrupted)
    if exchange.previous_reply_id:
        return Step([keys.of_reply(exchange.previous_reply_id)])
    if not turns or turns[-1].role != "user":
        return None
    if end and (call_id := _quoted_id(turns[end - 1].text)):
        return Step([keys.of_call(call_id)], [Turn("tool", turns[-1].text, call_id=call_id)], interrupted=True)
    return _from_text(turns, start, end) if _has_no_tool_messages(exchange) else None


def _hands_back_answer(calls: Sequence[Call], results: Sequence[Turn]) -> bool:
    """Whatever its name, a tool that only returns its arguments before the user speaks took the run's answer."""
    if len(calls) != 1 or not results[0].text.startswith("{"):
        return False
    arguments = parsed(calls[0].arguments)
    return bool(arguments) and arguments == parsed(results[0].text)


def _quoted_id(reply: str) -> str | None:
    """Some frameworks quote a faulty call as JSON text, and give their feedback as the user."""
    found = _QUOTED_ID.search(reply, 0, _QUOTE_OPENING) if reply.startswith(("{", "[")) else None
    return found[1] if found and keys.has_providers_form(found[1]) else None


def _has_unique_id(call: Call) -> bool:
    return bool(call.needs_id and call.id and keys.is_unique(call.id))


def _stands_in_for_a_model_without_ids(turns: Sequence[Turn], calls: Sequence[Call]) -> bool:
    """The next step may go back to that model, and leave this reply's ids out."""
    _, end = last_reply(turns)
    earlier = turns[end - 1].calls if end and calls else ()
    return bool(earlier) and keys.may_be_made_up(earlier[-1].id or "") and not keys.may_be_made_up(calls[-1].id or "")


def _mark(call: Call) -> str:
    has_id = call.needs_id and call.id and not call.id.startswith(STAND_IN_ID)
    return f"{call.name} {call.id}" if has_id else call.name


def _has_no_tool_messages(exchange: Exchange) -> bool:
    return exchange.toolset is not None and as_text.ANSWER_TOOL in exchange.toolset.tools


def _seeks(exchange: Exchange, start: int, calls: Sequence[Call], results: Sequence[Turn]) -> list[int]:
    """By the last call, since some frameworks merge all the replies of a run into one message."""
    if not calls:
        call_id = results[-1].call_id
        if exchange.previous_reply_id and not (call_id and keys.is_unique(call_id)):
            return [keys.of_reply(exchange.previous_reply_id)]
        return [keys.of_call(call_id)] if call_id else []
    # A format that needs no ids may keep those of another provider's reply.
    ids = [call.id for call in calls if call.id and (_has_unique_id(call) or keys.has_providers_form(call.id))]
    seeks = [keys.of_call(ids[-1])] if ids else []
    if not all(map(_has_unique_id, calls)):
        seeks.append(keys.of_context(exchange.turns, start, map(_mark, calls)))
    if any(call.needs_id and call.id and keys.may_be_made_up(call.id) for call in calls):
        seeks.append(keys.of_context(exchange.turns, start, (call.name for call in calls)))
    return seeks


def _named(results: Sequence[Turn], calls: Sequence[Call]) -> list[Turn]:
    names = {call.id: call.name for call in calls if call.id}
    in_order = [call.name for call in calls] if len(calls) == len(results) else [None] * len(results)
    return [
        msgspec.structs.replace(turn, tool=turn.tool or names.get(turn.call_id or "") or name)
        for turn, name in zip(results, in_order, strict=True)
    ]


def _from_text(turns: Sequence[Turn], start: int, end: int) -> Step | None:
    text = turns[-1].text
    headings = list(as_text.HEADING.finditer(text))
    if not headings or headings[-1][1] == "New task":
        return None
    last = headings[-1]
    body, is_error = text[last.end() :], last[1] == "Error"
    blamed = as_text.BLAMED_TOOL.match(body) if is_error else None
    result = Turn("tool", body, tool=blamed[1] if blamed else None, is_error=is_error)
    if is_error and (last.start() or end < len(turns) - 1):
        # The call that failed is left out, and its error is added to the text that it answered.
        before = [*turns[:-1], Turn("user", text[: last.start() - 1])] if last.start() else turns[:-1]
        return Step([keys.of_context(before, len(before))], [result])
    if not end:
        return None
    quoted = as_text.QUOTED_CALL.findall(turns[end - 1].text)
    seeks = keys.of_call(quoted[0][0]) if quoted and keys.is_unique(quoted[0][0]) else keys.of_context(turns, start)
    if is_error or not quoted:
        return Step([seeks], [result])
    return Step([seeks], [Turn("tool", body, call_id=id, tool=name) for id, name in quoted])
