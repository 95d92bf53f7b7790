"""A `with` block that also works as a decorator."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
Scope = AbstractContextManager[Any]


def decorate(function: F, new_scope: Callable[[], Scope]) -> F:
    """Runs each call in a scope of its own. A generator is in it only while it runs, so its consumer never is."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        with new_scope():
            return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with new_scope():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        scope, inner = new_scope(), function(*args, **kwargs)
        resume, value = inner.send, None
        while True:
            try:
                with scope:
                    item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = inner.send, (yield item)
            except BaseException as error:
                resume, value = inner.throw, error

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        scope, inner = new_scope(), function(*args, **kwargs)
        resume, value = inner.asend, None
        while True:
            try:
                with scope:
                    item = await resume(value)
            except StopAsyncIteration:
                return
            try:
                resume, value = inner.asend, (yield item)
            except BaseException as error:
                resume, value = inner.athrow, error

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return cast(F, functools.wraps(function)(wrapper))
