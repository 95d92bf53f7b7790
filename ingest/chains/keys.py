"""The keys by which an attempt is matched to the failed one that it retries. They are the same in any wire format."""

from collections.abc import Sequence

import msgspec

from ingest.core.digests import text_digest
from ingest.core.exchange import Call, Exchange, Turn
from ingest.core.json_codec import encoded
from ingest.core.judge.withheld import parsed
from ingest.result_gist import gist
from ingest.text_hash import text_hash, with_prefix

_OPENINGS = {"system": "\0s", "user": "\0u", "assistant": "\0a", "tool": "\0t"}
_SYSTEM_TAG = "<system>"
_NOTICE_LENGTH = 200
_SIGNED = -(2**63)


class LinkKeys(msgspec.Struct, gc=False):
    """Signed 64-bit keys. A retry's `prompt`, `nudge` or `feedback` equals the `prompt` of the attempt before it."""

    # The whole conversation and the tools' names.
    prompt: int | None = None
    # The `prompt` of the request that the last assistant turn answered, if only results or feedback follow that turn.
    feedback: int | None = None
    # That assistant turn, to be compared with the earlier attempt's `reply_key`.
    echo: int | None = None
    # The `prompt` without a closing text that was added after no reply or a blank one, or without that blank reply.
    nudge: int | None = None


def reply_key(exchange: Exchange) -> int | None:
    """The `echo` of a later request that quotes this exchange's first choice."""
    choice = exchange.choices[0] if exchange.choices else None
    return _echo(choice.calls, choice.tagged_text or choice.text) if choice else None


def link_keys(exchange: Exchange) -> LinkKeys:
    keys, turns = LinkKeys(), exchange.turns
    if not turns:
        return keys
    if turns[0].role == "system" and turns[0].text.find(_SYSTEM_TAG, 0, _NOTICE_LENGTH) > 0:
        turns = _without_notice(turns) or turns
    # Two parts a turn, after the first. Texts in a row from one role read as one text, as clients merge and split them.
    parts = [f"{exchange.toolset.names if exchange.toolset else ''}\0{exchange.stored_history}"]
    role, replied = "", -1
    for position, turn in enumerate(turns):
        opening = "\n" if turn.role == role and role != "tool" else _OPENINGS[turn.role]
        if turn.role == "assistant" and role != "assistant":
            replied = position
        role = turn.role
        # Some clients drop the words beside a call.
        parts += (opening, gist(turn.text) if role == "tool" else _spelled(turn.calls) if turn.calls else turn.text)
    if replied >= 0 and role != "assistant":
        answered, whole = with_prefix(parts, 1 + 2 * replied)
        keys.feedback, keys.prompt = answered + _SIGNED, whole + _SIGNED
        keys.echo = _echo(turns[replied].calls or turns[replied + 1].calls, turns[replied].text)
    else:
        keys.prompt = _key(parts)
    if role in ("user", "system") and (len(turns) > 1 or turns[-1].last_block):
        keys.nudge = _nudge(turns, parts)
    elif role == "assistant" and _is_blank(turns[-1]):
        keys.nudge = _key(parts[:-2])
    return keys


def _nudge(turns: Sequence[Turn], parts: list[str]) -> int | None:
    last = turns[-1]
    previous = turns[-2] if len(turns) > 1 else None
    if previous and previous.role == "assistant" and _is_blank(previous):
        return _key(parts[:-4])
    if last.last_block:
        return _key([*parts[:-1], last.text[: last.last_block - 1]])
    if previous is None or previous.role == "assistant" or (previous.role == "system" and len(turns) == 2):
        return None
    return _key(parts[:-2])


def _is_blank(turn: Turn) -> bool:
    return not (turn.calls or turn.text.strip())


def _without_notice(turns: Sequence[Turn]) -> Sequence[Turn]:
    """A framework that sends its feedback in this tag adds a line about the tag to the system prompt as it does so."""
    rest = turns[0].text.partition("\n")[2]
    return [Turn("system", rest), *turns[1:]] if rest else turns[1:]


def _spelled(calls: Sequence[Call]) -> str:
    """Without ids, which not every format carries."""
    try:
        return encoded([(call.name, parsed(call.arguments)) for call in calls if not call.hosted], sort=True).decode()
    except RecursionError:
        return "".join(call.name for call in calls)


def _echo(calls: Sequence[Call], text: str) -> int:
    """Never the arguments, which some frameworks rewrite before quoting them."""
    marks = [call.id if call.needs_id and call.id else call.name for call in calls if not call.hosted]
    if marks:
        return _key(["\0".join(marks)])
    return _key(["\0", text_digest(text) if text.strip() else ""])


def _key(parts: Sequence[str]) -> int:
    return text_hash(parts) + _SIGNED
