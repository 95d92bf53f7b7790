"""lm15, which DSPy includes. Its transports speak HTTP on sockets of their own."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from toolvitals.capture import routes
from toolvitals.capture.attempt import Capture
from toolvitals.capture.begin import begin, is_watched
from toolvitals.faults import contained
from toolvitals.hooks.copies import AsyncCopy, AsyncGuarded, SyncCopy, SyncGuarded
from toolvitals.hooks.patching import Method, as_bytes, wrap
from toolvitals.repair.extra import guard_for


@contained
def _begin(request: Any) -> Capture | None:
    url = urlsplit(request.url)
    if not is_watched(request.method, url.path):
        return None
    address = routes.address(url.scheme, url.hostname or "", url.port, url.path)
    return begin(request.method, address, url.path, url.query, as_bytes(request.body), _by_name(request.headers))


def _by_name(headers: list[tuple[str, str]]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers}


def _follow(response: Any, attempt: Capture) -> Any:
    """Gives the guard, if the response needs one."""
    attempt.answered(response.status, _by_name(response.headers), decompressed=True)
    return guard_for(attempt)


def _with_body(response: Any, chunks: Iterator[bytes] | AsyncIterator[bytes], close: Callable[[], Any]) -> Any:
    return type(response)(
        status=response.status,
        reason=response.reason,
        headers=response.headers,
        http_version=response.http_version,
        chunks=chunks,
        release=lambda _consumed: close(),
    )


def patch(transports: Any) -> None:
    wrap(transports.StdlibTransport, "stream", _watched)
    wrap(transports.StdlibAsyncTransport, "_do_stream", _watched_async)


def _watched(original: Method) -> Method:
    def stream(transport: Any, request: Any) -> Any:
        if (attempt := _begin(request)) is None:
            return original(transport, request)
        try:
            response = original(transport, request)
        except BaseException as error:
            attempt.finish(error)
            raise
        body: SyncCopy | SyncGuarded = SyncCopy(response, attempt)
        if guard := _follow(response, attempt):
            guard.start(pieces := iter(body), {})
            body = SyncGuarded(body, pieces, guard)
        return _with_body(response, iter(body), body.close)

    return stream


def _watched_async(original: Method) -> Method:
    async def stream(transport: Any, request: Any) -> Any:
        if (attempt := _begin(request)) is None:
            return await original(transport, request)
        try:
            response = await original(transport, request)
        except BaseException as error:
            attempt.finish(error)
            raise
        body: AsyncCopy | AsyncGuarded = AsyncCopy(response, attempt)
        if guard := _follow(response, attempt):
            await guard.start_async(pieces := aiter(body), {})
            body = AsyncGuarded(body, pieces, guard)
        return _with_body(response, aiter(body), body.aclose)

    return stream
