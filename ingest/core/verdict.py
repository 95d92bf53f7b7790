"""A verdict: what the judge found in one exchange."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from .exchange import Call, Turn
from .kinds import Kind
from .tool_results import ResultError, blames, read_result

Outcome = Literal["ok", "failed", "unchecked"]
Repair = Literal["repaired", "coerced", "rescued", "no"]


class Finding(msgspec.Struct, omit_defaults=True, gc=False):
    kind: Kind
    message: str
    tool: str | None = None
    # Without indexes, as in `$.items[*].quantity`, so that findings group by it.
    path: str | None = None
    # One of a fixed few words: why JSON is malformed, a provider error's subtype, a constraint's keyword.
    cause: str | None = None
    expected: str | None = None
    got: str | None = None
    nearest: str | None = None
    # The part of the schema that was broken.
    rule: Any = None
    choice: int = 0
    # The call within the choice; None for the reply's text.
    call: int | None = None
    # Where the fault lies: keys and indexes into parsed JSON, or a range of characters in raw text.
    location: Sequence[str | int] | None = None
    span: tuple[int, int] | None = None


class Repaired(msgspec.Struct, gc=False):
    choice: int
    call: int | None
    tool: str | None
    arguments: Any


class Rescued(msgspec.Struct, gc=False):
    """The valid calls that one choice's text spells."""

    choice: int
    calls: Sequence[Call]
    # How many characters at the end of the text they take up.
    length: int


class Verdict(msgspec.Struct, gc=False):
    outcome: Outcome
    findings: Sequence[Finding] = ()
    # None unless the attempt failed.
    repair: Repair | None = None
    repaired: Sequence[Repaired] = ()
    # The reply made or tried a client tool call, or gave requested JSON.
    call_attempt: bool = False
    # Why the attempt is unchecked, or what else could not be judged, such as a schema that does not compile.
    notes: Sequence[str] = ()
    rescued: Sequence[Rescued] = ()


class Policy(msgspec.Struct, frozen=True):
    """A project's say in judging."""

    sensitive_tools: frozenset[str] = frozenset()
    confidence_floor: float = 0.7
    # Whether a tool's result matches one of the project's own error patterns.
    matches_error_pattern: Callable[[str], bool] | None = None
    # Tools that fetch text which may read like an error. Their results are not read for the usual signs of one.
    data_tools: frozenset[str] = frozenset()

    def error_in(self, result: Turn, tool: str | None) -> ResultError | None:
        """The error that a tool's result reports, or None if it is data."""
        if result.error is msgspec.UNSET:
            text, matches = result.text, self.matches_error_pattern
            flagged = result.is_error or (matches is not None and matches(text)) or bool(tool and blames(text, tool))
            result.error = read_result(text, flagged) if flagged or tool not in self.data_tools else None
        return result.error
