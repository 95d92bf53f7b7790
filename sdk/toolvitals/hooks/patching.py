"""Wraps a method once, however often `init()` is called and under however many names its module goes."""

import functools
from collections.abc import Callable
from typing import Any

Method = Callable[..., Any]

_wrapped: set[tuple[type, str]] = set()


def wrap(owner: type, name: str, wrapper_for: Callable[[Method], Method]) -> None:
    if (owner, name) not in _wrapped:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(wrapper_for(original)))
        _wrapped.add((owner, name))


def as_bytes(body: object) -> bytes:
    """A request's body, or nothing if reading it would take it away from the app."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, (bytes, bytearray, memoryview)) else b""
