"""One attempt as a page shows it: the reply's parts with their faults marked, and the conversation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from dashboard.text import highlight
from dashboard.text.highlight import Fragment, as_text, shortened
from ingest.core.exchange import Exchange, Turn
from ingest.core.kinds import SCHEMA_FAILURES, Kind
from ingest.core.verdict import Finding, Repaired

_MOST_PARTS = 30
_MOST_TURNS = 60
_LONGEST_TURN = 3_000
_OF_THE_REQUEST = (Kind.BROKEN_HISTORY, Kind.TOOL_ERROR, Kind.PROVIDER_ERROR, Kind.REJECTED_BY_APP)


@dataclass(frozen=True)
class Section:
    kind: Literal["text", "reasoning", "call"]
    # From 1, where the reply has several choices.
    choice: int | None
    pieces: list[Fragment]
    tool: str = ""
    # The broken parts of the schema, each with its path.
    rules: Sequence[tuple[str, str]] = ()
    schema: str = ""
    repair: Sequence[Fragment] = ()
    # The whole of what repair gives, as JSON.
    repaired: str = ""


class ChatMessage(NamedTuple):
    role: str
    text: str


@dataclass(frozen=True)
class AnnotatedReply:
    parts: list[Section]
    turns: list[ChatMessage]
    turns_left_out: int


def annotate(exchange: Exchange, findings: Sequence[Finding], repaired: Sequence[Repaired]) -> AnnotatedReply:
    offered = exchange.toolset.tools if exchange.toolset else {}
    repairs = {(one.choice, one.call): one.arguments for one in repaired}
    rejected = exchange.fault.rejected if exchange.fault else None
    of_the_reply = [finding for finding in findings if finding.kind not in _OF_THE_REQUEST]
    parts = []
    for number, choice in enumerate([rejected] if rejected else exchange.choices):
        shown_number = number + 1 if len(exchange.choices) > 1 else None
        contents: list[tuple[int | None, str, str]] = (
            [(None, "", choice.text)] if choice.text.strip() or not choice.calls else []
        )
        contents += [(index, call.name, as_text(call.arguments)) for index, call in enumerate(choice.calls)]
        for call, tool, text in contents[:_MOST_PARTS]:
            here = [finding for finding in of_the_reply if (finding.choice, finding.call) == (number, call)]
            spans = [span for finding in here if (span := _span(text, finding))]
            section = Section(
                "text" if call is None else "call",
                shown_number,
                highlight.marked(text, spans) if text.strip() else [],
                tool,
                [(finding.path or "$", as_text(finding.rule)) for finding in here if finding.rule],
                shortened(as_text(offered[tool].schema)) if tool in offered and offered[tool].schema else "",
            )
            parts.append(_with_repair(section, text, repairs[number, call]) if (number, call) in repairs else section)
        if choice.reasoning.strip():
            parts.append(Section("reasoning", shown_number, [Fragment(shortened(choice.reasoning))]))
    turns = [_message(turn) for turn in exchange.turns[-_MOST_TURNS:]]
    return AnnotatedReply(parts[:_MOST_PARTS], turns, len(exchange.turns) - len(turns))


def _with_repair(section: Section, text: str, value: object) -> Section:
    whole = json.dumps(value, indent=2, ensure_ascii=False)
    return replace(section, repair=highlight.changes(text, value), repaired=whole)


def _message(turn: Turn) -> ChatMessage:
    lines = [turn.text, *(f"{call.name}({as_text(call.arguments)})" for call in turn.calls)]
    return ChatMessage(turn.role, shortened("\n".join(filter(None, lines)), _LONGEST_TURN))


def _span(text: str, finding: Finding) -> tuple[int, int] | None:
    if not finding.span and (finding.location or finding.kind in SCHEMA_FAILURES):
        return highlight.locate(text, finding.location or ())
    return finding.span
