"""Whether a reply kept to the request's tool choice: no forbidden call, and no missing one."""

from itertools import islice

from ..exchange import Call, Choice, Exchange
from ..kinds import Kind
from ..verdict import Finding
from .snippets import alternatives, shorten

_NAMES_SHOWN = 20


def forbidden_call(call: Call, earlier_calls: int, exchange: Exchange) -> Finding | None:
    """For a client call to an offered tool. `earlier_calls` counts those before it in the reply."""
    allowed = exchange.allowed_tools
    if allowed is not None and not allowed:
        return Finding(Kind.FORBIDDEN_CALL, "the request had turned calls off", cause="calls_off")
    if allowed and call.name not in allowed and call.namespace not in allowed and _is_plain(call, exchange):
        expected = shorten(alternatives(islice(allowed, _NAMES_SHOWN)))
        return Finding(Kind.FORBIDDEN_CALL, f"only {expected} may be called", cause="not_allowed", expected=expected)
    if earlier_calls == 1 and not (exchange.parallel_calls or call.asynchronous):
        return Finding(Kind.FORBIDDEN_CALL, "a second call, though parallel calls are off", cause="parallel_off")
    return None


def _is_plain(call: Call, exchange: Exchange) -> bool:
    """Not a member of a provider's tool, whose name no list of allowed tools has."""
    return not exchange.toolset or call.name in exchange.toolset.tools


def stopped_call(exchange: Exchange, message: str) -> Finding:
    """The provider stopped a call and does not show it. If any tool could be called, the call itself was at fault."""
    callable_tools = exchange.toolset and any(not tool.hosted for tool in exchange.toolset.tools.values())
    if exchange.allowed_tools is None and (callable_tools or not exchange.lists_all_tools):
        return Finding(Kind.MALFORMED_JSON, message, cause="reported_by_provider")
    return Finding(Kind.FORBIDDEN_CALL, message, cause="not_allowed" if exchange.allowed_tools else "calls_off")


def missing_call(choice: Choice, exchange: Exchange) -> Finding | None:
    forced = exchange.forced_tools if exchange.must_call else ()
    made = any(call.name in forced or call.namespace in forced for call in choice.calls) if forced else choice.calls
    if made or choice.ending == "paused" or _may_hide_a_call(exchange):
        return None
    if exchange.must_call and (exchange.toolset or not exchange.lists_all_tools) and not exchange.unknown_output:
        wanted = f"a call to {shorten(alternatives(forced))}" if forced else "a call"
        came, cause = (
            (f"a call to {shorten(choice.calls[0].name)}", "other_tool") if choice.calls else ("text", "forced")
        )
        tool = forced[0] if len(forced) == 1 else None
        return Finding(Kind.MISSING_CALL, f"{wanted} was forced, but {came} came", tool, cause=cause)
    if choice.ending == "call" and not (choice.calls or exchange.unknown_output):
        return Finding(Kind.MISSING_CALL, "a call was announced, but text came", cause="announced")
    return None


def _may_hide_a_call(exchange: Exchange) -> bool:
    """A chat reply has no place for a call to a tool that the provider runs, which meets a forced choice too."""
    if not (exchange.must_call and exchange.format == "chat" and exchange.toolset):
        return False
    tools = exchange.toolset.tools
    return any(tools[name].hosted for name in exchange.forced_tools or tools if name in tools)
