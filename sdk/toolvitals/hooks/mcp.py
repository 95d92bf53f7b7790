"""The MCP package's client session, through which frameworks call the tools of MCP servers."""

from typing import Any

from toolvitals._core.tool_results import UNTYPED, read_result
from toolvitals.capture import execution, recent
from toolvitals.faults import contained
from toolvitals.hooks.patching import Method, wrap


@contained
def _begin(name: str, arguments: Any = None, *_: Any, **__: Any) -> execution.WatchedExecution | None:
    if running := execution.begin(name, arguments or {}, "mcp-client"):
        # The server checks the arguments, so its error may be a refusal of them.
        running.fields["may_be_refusal"] = True
        # The app did not ask for these records, so its `before_send` may clean only the bodies of attempts.
        running.tells_message &= running.settings.before_send is None
    return running


@contained
def _read(result: Any, running: execution.WatchedExecution) -> None:
    failed = getattr(result, "is_error", getattr(result, "isError", None))
    # The server asks for more input, and the call will be made again.
    running.is_pending = failed is None
    if failed:
        text = "\n".join(block.text for block in result.content if block.type == "text")
        error = read_result(text, flagged=True) if running.tells_message else None
        running.fail(error.type if error else UNTYPED, error.message if error else "")


def patch(session: Any) -> None:
    def watched(original: Method) -> Method:
        async def call_tool(client: Any, *args: Any, **kwargs: Any) -> Any:
            if (running := _begin(*args, **kwargs)) is None:
                return await original(client, *args, **kwargs)
            with running:
                result = await original(client, *args, **kwargs)
                _read(result, running)
            return result

        return call_tool

    wrap(session.ClientSession, "call_tool", watched)
    recent.replies.wanted = True
