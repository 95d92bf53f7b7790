"""The keys by which the steps of a run, and the reports of its tools, find each other."""

import re
from collections.abc import Iterable, Sequence

from xxhash import xxh3_64_intdigest

from ingest.core.exchange import Turn
from ingest.result_gist import gist
from ingest.text_hash import text_hash

_LEAST_RANDOM_LENGTH = 20
_NUMBERED = re.compile(r"[_:.-]\d{1,6}\Z")
_PROVIDERS_PREFIXES = ("call_", "toolu_", "tooluse_", "chatcmpl-tool-")
_LITELLMS_OWN = re.compile("call_[0-9a-f]{28}")


def _key(kind: int, text: str) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"), kind) >> 1


def of_call(call_id: str) -> int:
    return _key(1, call_id)


def of_reply(reply_id: str) -> int:
    return _key(2, reply_id)


def of_trace(trace_id: str) -> int:
    return _key(3, trace_id)


def of_run(name: str) -> int:
    return _key(4, name)


def of_context(turns: Sequence[Turn], end: int, tools: Iterable[str] = ()) -> int:
    """For calls whose ids do not tell them apart: what the model was answering at `end`, and the tools it called.

    It leaves out the system prompt, the offered tools and older turns, which agents change between steps.
    """
    texts: list[str] = []
    for position in range(end - 1, -1, -1):
        turn = turns[position]
        if turn.role == "user":
            texts.append(turn.text)
            break
        if turn.role == "tool" and not texts:
            texts.append(gist(turn.text))
    parts = [part for text in (*texts, *sorted(tools)) for part in ("\0", text)]
    return text_hash(parts[1:], 5) >> 1


def is_unique(call_id: str) -> bool:
    """Some servers number their calls, as in `call_0` or `functions.search:3`."""
    return len(call_id) >= _LEAST_RANDOM_LENGTH and not _NUMBERED.search(call_id, len(call_id) - 7)


def has_providers_form(call_id: str) -> bool:
    return call_id.startswith(_PROVIDERS_PREFIXES) and is_unique(call_id)


def may_be_made_up(call_id: str) -> bool:
    """A framework gives a call that came without an id one of its own, which only the later requests show."""
    return not has_providers_form(call_id) or bool(_LITELLMS_OWN.match(call_id))
