"""Captures one execution of a tool."""

import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import TracebackType
from typing import Any, overload

from toolvitals._core.limits import ID_LENGTH, LABEL_LENGTH
from toolvitals.capture import recent
from toolvitals.capture.attempt import Capture
from toolvitals.delivery import sender
from toolvitals.encoding import credentials
from toolvitals.encoding.execution import MESSAGE_CHARACTERS, RawExecution
from toolvitals.faults import contained, warn_once
from toolvitals.settings import Json
from toolvitals.tracking import labels, origin
from toolvitals.tracking.blocks import F, decorate
from toolvitals.tracking.ids import new_id

# Frameworks raise these to pause a run for a person or to hand it on. The tool has neither failed nor finished.
_PAUSES = frozenset({"GraphBubbleUp", "CallDeferred", "ApprovalRequired", "InterruptException"})


class WatchedExecution(RawExecution):
    """A `with` block around the tool's work."""

    def __init__(self, destination: sender.Sender, tool: str, arguments: Mapping[str, Any], source: str) -> None:
        self._labels = labels.current.get()
        fields = {"id": new_id(), "tool": tool[:LABEL_LENGTH], "source": source, "timestamp": time.time()}
        super().__init__(destination.settings, b"", labels.for_record(destination.settings.labels) | fields)
        self._sender, self._lineage = destination, origin.lineage()
        # Only what cannot change while it waits for the sender's thread.
        self._arguments = {name: value for name, value in arguments.items() if type(value) in (str, int, float, bool)}
        self.secrets = tuple(str(value) for name, value in self._arguments.items() if credentials.is_secret(name))
        # A framework may start a tool before the stream that calls it has ended.
        begun = [one for one in list(destination.unfinished) if isinstance(one, Capture) and one.parts]
        streams = [one.reply.update(one) for one in begun if one.reply]
        self._replies = (*recent.replies.now(), *sorted(streams, key=lambda one: one.distance(self._lineage))[:1])
        self.tells_message = self.settings.send_prompts
        self.is_pending = False

    def fail(self, kind: str, message: object) -> None:
        self.error = {"type": kind[:LABEL_LENGTH]}
        if self.tells_message:
            # Far more than is sent, so that a secret is masked before it is cut.
            self.error["message"] = _text(message)[: 10 * MESSAGE_CHARACTERS]

    def __enter__(self) -> "WatchedExecution":
        return self

    @contained
    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        self.fields["duration_ms"] = round((time.perf_counter() - self.started) * 1000, 3)
        # An interruption, such as a cancelled task, is the app's doing.
        if kind and issubclass(kind, Exception):
            self.is_pending = any(base.__name__ in _PAUSES for base in kind.__mro__)
            self.fail(kind.__name__, error)
        if kind is TypeError and traceback and not traceback.tb_next:
            # The arguments did not fit the function, so it never began.
            self.fields["may_be_refusal"] = True
        if not self.is_pending:
            self._sender.submit(self)

    def ties(self) -> Json:
        among = [reply for reply in self._replies if reply.raw.settings.key == self.settings.key]
        call = recent.claim(among, self.fields, self._arguments, self._lineage)
        if call is None:
            return {}
        # A worker's thread has none of the labels that were in force for the model call.
        inherited = {name: value for name, value in call.attempt.items() if name in labels.NAMES or name == "tags"}
        ties = labels.merge(inherited, self._labels) | {"tool": call.tool, "attempt_id": call.attempt["id"]}
        return ties | ({"tool_call_id": call.id} if call.id and len(call.id) <= ID_LENGTH else {})


def _text(message: object) -> str:
    try:
        return str(message)
    except Exception:  # The app's own `__str__`.
        return ""


@contained
def begin(tool: str, arguments: Mapping[str, Any], source: str) -> WatchedExecution | None:
    destination = sender.active()
    if destination is None or destination.is_calling():
        return None
    return WatchedExecution(destination, tool, arguments, source)


@overload
def tool(name: F) -> F: ...
@overload
def tool(name: str | None = None) -> Callable[[F], F]: ...
def tool(name: Any = None) -> Any:
    """Records each run of a tool's function: how long it took, and what it raised.

    Give a `name` if the model knows the tool by another than the function's. Put a framework's own decorator above.
    """
    if name is None or isinstance(name, str):
        return lambda function: _watch(function, name)
    return _watch(name, None)


def _watch(function: Any, name: str | None) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_watch(function.__func__, name))
    if not inspect.isroutine(function):
        problem = f"@toolvitals.tool needs a function, so it leaves this {type(function).__name__} alone."
        warn_once(problem, f"{problem} Put it below the framework's decorator.")
        return function
    recent.replies.wanted = True
    parameters = inspect.signature(function).parameters.values()
    positional = [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]

    def block(args: tuple[Any, ...], kwargs: Json) -> AbstractContextManager[Any]:
        arguments = dict(zip(positional, args, strict=False)) | kwargs
        return begin(name or function.__name__, arguments, "sdk") or nullcontext()

    return decorate(function, block)
