"""The SDK's own troubles are logged once each and never reach the app."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_log = logging.getLogger("toolvitals")
_said: set[str] = set()


def warn_once(topic: str, message: str, *, traceback: bool = False) -> None:
    if topic not in _said:
        _said.add(topic)
        _log.warning("Toolvitals: %s", message, exc_info=traceback)


def contained(function: Callable[P, R]) -> Callable[P, R | None]:
    """Makes a function give None where it would have raised."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception:
            name = f"{function.__module__}.{function.__qualname__}"
            warn_once(name, f"{name} failed, so records may be missing. The app is not affected.", traceback=True)
            return None

    return call
