"""An exchange: a request and its reply in one shape, whatever the wire format."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec


class Tool(msgspec.Struct, gc=False):
    name: str
    schema: Any = None
    description: str = ""
    strict: bool = False
    hosted: bool = False


class Toolset(msgspec.Struct, gc=False):
    """The tools that a request offers. Equal definitions share one instance, with one non-zero 63-bit `digest`."""

    digest: int
    tools: dict[str, Tool]


class Call(msgspec.Struct, gc=False):
    name: str
    arguments: Any
    id: str | None = None
    hosted: bool = False


class Turn(msgspec.Struct, gc=False):
    """One step of the conversation that the request carries. A tool's result has the role `tool`."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[Call] = ()
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False


class Choice(msgspec.Struct, gc=False):
    text: str = ""
    reasoning: str = ""
    calls: Sequence[Call] = ()
    finish_reason: str = ""


class Usage(msgspec.Struct, gc=False):
    """Token counts. The totals include their cache and reasoning parts."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


class Exchange(msgspec.Struct, kw_only=True, gc=False):
    format: str = ""
    owner: str = ""
    requested_model: str = ""
    served_model: str = ""
    upstream: str = ""
    fingerprint: str = ""
    service_tier: str = ""
    created: float | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    toolset: Toolset | None = None
    turns: Sequence[Turn] = ()
    choices: Sequence[Choice] = ()
    streamed: bool = False
    strict: bool = False
    temperature: float | None = None
    # The reply as one body in the provider's own shape, also when it was streamed.
    response: Any = None
