"""httpx and httpx2, at the transport: below it are only sockets, and above it every layer that retries."""

from typing import Any

from toolvitals.capture import routes
from toolvitals.capture.attempt import Capture
from toolvitals.capture.begin import begin, is_watched
from toolvitals.faults import contained
from toolvitals.hooks.copies import AsyncCopy, AsyncGuarded, Copy, SyncCopy, SyncGuarded
from toolvitals.hooks.patching import Method, as_bytes, wrap
from toolvitals.repair.extra import guard_for


@contained
def _begin(request: Any) -> Capture | None:
    url = request.url
    path, _, query = url.raw_path.decode().partition("?")
    if not is_watched(request.method, path):
        return None
    # A request made for a redirect has only the stream of the one before it.
    body = as_bytes(getattr(request, "_content", None) or getattr(request.stream, "_stream", None))
    address = routes.address(url.scheme, url.host, url.port, path)
    return begin(request.method, address, path, query, body, request.headers)


@contained
def _follow(response: Any, attempt: Capture, copy: type[Copy]) -> Any:
    """Gives the guard, if the response's stream needs one."""
    if hasattr(response, "_content"):  # Another wrapper of the transport has read it.
        attempt.answered(response.status_code, response.headers, decompressed=True)
        attempt.feed(response.content)
        if guard := guard_for(attempt):
            response._content = guard.apply(response.content, response.headers)
        attempt.finish()
        return None
    attempt.answered(response.status_code, response.headers)
    response.stream = copy(response.stream, attempt)
    return guard_for(attempt)


def patch(httpx: Any) -> None:
    # The client checks a stream against its own library's base class.
    sync_copy = type("SyncCopy", (SyncCopy, httpx.SyncByteStream), {})
    async_copy = type("AsyncCopy", (AsyncCopy, httpx.AsyncByteStream), {})
    sync_guarded = type("SyncGuarded", (SyncGuarded, httpx.SyncByteStream), {})
    async_guarded = type("AsyncGuarded", (AsyncGuarded, httpx.AsyncByteStream), {})

    def watched(original: Method) -> Method:
        def handle_request(transport: Any, request: Any) -> Any:
            if (attempt := _begin(request)) is None:
                return original(transport, request)
            try:
                response = original(transport, request)
            except BaseException as error:
                attempt.finish(error)
                raise
            if guard := _follow(response, attempt, sync_copy):
                guard.start(pieces := iter(response.stream), response.headers)
                response.stream = sync_guarded(response.stream, pieces, guard)
            return response

        return handle_request

    def watched_async(original: Method) -> Method:
        async def handle_async_request(transport: Any, request: Any) -> Any:
            if (attempt := _begin(request)) is None:
                return await original(transport, request)
            try:
                response = await original(transport, request)
            except BaseException as error:
                attempt.finish(error)
                raise
            if guard := _follow(response, attempt, async_copy):
                await guard.start_async(pieces := aiter(response.stream), response.headers)
                response.stream = async_guarded(response.stream, pieces, guard)
            return response

        return handle_async_request

    wrap(httpx.HTTPTransport, "handle_request", watched)
    wrap(httpx.AsyncHTTPTransport, "handle_async_request", watched_async)
