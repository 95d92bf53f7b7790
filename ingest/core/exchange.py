"""An exchange: a request and its reply in one shape, whatever the wire format."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import msgspec

from .tool_results import ResultError

# What a finish reason means, whichever provider gave it. `call` announces a call; `paused` is a turn to be resumed;
# `length` is any limit that cut the reply; `forbidden` is a call that the provider stopped and does not show.
Ending = Literal["", "call", "length", "paused", "refused", "malformed", "forbidden"]


class Tool(msgspec.Struct, gc=False):
    name: str
    schema: Any = None
    description: str = ""
    strict: bool = False
    hosted: bool = False
    namespace: str = ""
    # It may stand for tools that the request does not name, as computer use does.
    has_members: bool = False
    # Its input is free text, not JSON.
    freeform: bool = False


class Toolset(msgspec.Struct, gc=False):
    """The tools that a request offers. Equal definitions share one instance, with one non-zero 63-bit `digest`."""

    digest: int
    tools: dict[str, Tool]
    # The tools' names, sorted, one a line.
    names: str = ""
    any_strict: bool = False
    # Tools that share a name with another, by namespace and name. In `tools` that name has no schema.
    namesakes: dict[tuple[str, str], Tool] | None = None
    # The name of a tool with members that the request does not name, if there is one.
    open_family: str = ""

    def find(self, call: "Call") -> Tool | None:
        if self.namesakes and (tool := self.namesakes.get((call.namespace, call.name))):
            return tool
        # A provider's toolset is listed under its own name, and its members are not.
        family = self.tools.get(call.namespace) if call.namespace else None
        return family if family and family.hosted else self.tools.get(call.name)


class Call(msgspec.Struct, gc=False):
    name: str
    # A string is the raw text that the model wrote; anything else arrived already parsed.
    arguments: Any
    id: str | None = None
    hosted: bool = False
    needs_id: bool = False
    # The input is not JSON, or has a shape that the provider defines.
    freeform: bool = False
    namespace: str = ""
    # Its result may come any number of turns later.
    asynchronous: bool = False
    # Made by a program or a subagent that the model started, not by the model itself.
    programmatic: bool = False


class Turn(msgspec.Struct, gc=False):
    """One step of the conversation that the request carries. A tool's result has the role `tool`."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[Call] = ()
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False
    # Where in `text` its last block starts. Blocks are joined by a line feed.
    last_block: int = 0
    # The result reports progress, and its call stays open for later ones.
    running: bool = False
    # What `Policy.error_in` found in the result, once it has been asked.
    error: ResultError | msgspec.UnsetType | None = msgspec.UNSET


def last_reply(turns: Sequence[Turn]) -> tuple[int, int]:
    """Where the model's last reply starts and ends. Some apps split one reply into a message for each call."""
    end = len(turns)
    while end and turns[end - 1].role != "assistant":
        end -= 1
    start = end
    while start and turns[start - 1].role == "assistant":
        start -= 1
    return start, end


class Choice(msgspec.Struct, gc=False):
    text: str = ""
    reasoning: str = ""
    calls: Sequence[Call] = ()
    finish_reason: str = ""
    ending: Ending = ""
    # The refusal's words, or the provider's account of the ending.
    detail: str = ""
    # The reply holds something visible besides text and calls, such as an image or a hosted tool's result.
    has_media: bool = False
    # Where in `text` the final answer starts, after any commentary on hosted calls.
    answer_start: int = 0
    # The content as it came, where thinking tags were taken out of `text`.
    tagged_text: str = ""
    # That thinking had a closing tag alone.
    unopened_thinking: bool = False


class Fault(msgspec.Struct, gc=False):
    """An error in place of a reply. `malformed` blames the model's output; `no_reply` is inferred from an absence."""

    kind: Literal["error", "no_reply", "refused", "malformed"]
    message: str
    cause: str = "server"
    status: int | None = None
    # The output that the provider rejected, where it is quoted and can be read.
    rejected: Choice | None = None
    # The part of the request that the error points to, and the tool that it is about.
    parameter: str = ""
    tool: str | None = None


class Usage(msgspec.Struct, omit_defaults=True, gc=False):
    """What a call is billed for. The token totals include their cache, media and reasoning parts."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    # Other counts that can have a price of their own, such as `output_image_tokens` and `web_searches`.
    units: dict[str, int] | None = None
    # A speed or a place of inference other than the ordinary one.
    speed: str = ""
    geo: str = ""
    # The name that the price is listed under, if not that of the served model.
    model: str = ""
    # The work of other models for this call, such as an advisor. It is outside the totals.
    others: "list[Usage] | None" = None
    # The provider does not charge for these tokens.
    waived: bool = False
    # Something was billed that is not counted here, or may have been.
    approximate: bool = False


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
    fault: Fault | None = None
    # Why there is no reply to judge, when that is nobody's fault.
    unread: str = ""
    # The request shows every tool on offer, so a call to any other is invented.
    lists_all_tools: bool = False
    must_call: bool = False
    # With `must_call`, the tools that satisfy it; any does if this is empty.
    forced_tools: Sequence[str] = ()
    # The only tools, or namespaces, that may be called. Empty if calls are off, and None if any may be.
    allowed_tools: Collection[str] | None = None
    parallel_calls: bool = True
    # Tools that were offered and later taken back, by namespace and name.
    withdrawn_tools: Collection[tuple[str, str]] = ()
    # The type of something in the request, and in the reply, that no format knows.
    unknown_input: str = ""
    unknown_output: str = ""
    # The request only fills the provider's cache.
    warm_up: bool = False
    # The request lets the provider drop or summarise parts of the prompt.
    trims_prompt: bool = False
    wants_json: bool = False
    output_schema: Any = None
    max_tokens: int | None = None
    # The reply's own id, by which a later request may point to it.
    reply_id: str = ""
    # Names the earlier turns that the provider holds and the request leaves out: a reply, a conversation or a cache.
    stored_history: str = ""
    # The id of the reply that this request continues, where `stored_history` is one.
    previous_reply_id: str = ""
    # The conversation that the provider holds and adds this exchange to.
    conversation_id: str = ""

    def limit_calls(self, mode: str, names: Sequence[str]) -> None:
        """Gemini's modes, where `any` with one name is the way to force that tool."""
        self.must_call, self.forced_tools = mode == "any", names
        if mode == "none":
            self.allowed_tools = ()
        elif len(names) > self.must_call:
            self.allowed_tools = dict.fromkeys(names)

    def continue_from(self, previous_reply_id: str, conversation_id: str = "") -> None:
        """The provider holds the earlier turns, and with them any tools that this request does not list."""
        self.previous_reply_id, self.conversation_id = previous_reply_id, conversation_id
        self.stored_history = previous_reply_id or conversation_id or self.stored_history
        if self.stored_history and not self.toolset:
            self.lists_all_tools = False
