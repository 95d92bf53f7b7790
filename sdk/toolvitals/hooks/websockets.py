"""The websockets library, which carries Responses over a WebSocket. Other connections are left alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from toolvitals.capture import routes
from toolvitals.capture.begin import warn_unrecorded
from toolvitals.capture.websocket import ResponsesSocket
from toolvitals.delivery import sender
from toolvitals.faults import contained
from toolvitals.hooks.patching import Method, as_bytes, wrap


@contained
def _socket_of(connection: Any) -> ResponsesSocket | None:
    if not hasattr(connection, "_toolvitals_socket"):
        connection._toolvitals_socket = None
        uri = getattr(connection.protocol, "uri", None) or connection.protocol.wsuri  # Renamed in version 15.
        if uri.path.rstrip("/").endswith("/responses"):
            url = routes.address("wss" if uri.secure else "ws", uri.host, uri.port, uri.path)
            headers = {name.lower(): value for name, value in connection.request.headers.raw_items()}
            connection._toolvitals_socket = ResponsesSocket(url, uri.query, headers)
        elif (api := routes.unrecorded_socket(uri.path)) and sender.active():
            warn_unrecorded(api)
    socket: ResponsesSocket | None = connection._toolvitals_socket
    return socket


def _sending(connection: Any, message: object) -> None:
    if socket := _socket_of(connection):
        socket.sending(as_bytes(message))


def _received(connection: Any, message: object) -> object:
    if socket := _socket_of(connection):
        socket.received(as_bytes(message))
    return message


def _closed(connection: Any, error: BaseException | None = None) -> None:
    if socket := getattr(connection, "_toolvitals_socket", None):
        socket.closed(error)


@contextmanager
def _noticing_close(connection: Any) -> Iterator[None]:
    """Any other error, such as a read's timeout, leaves the replies to come."""
    try:
        yield
    except sys.modules["websockets.exceptions"].ConnectionClosed as error:
        _closed(connection, error)
        raise


def _watched_close(original: Method) -> Method:
    def close(connection: Any, *args: Any, **options: Any) -> Any:
        _closed(connection)
        return original(connection, *args, **options)

    return close


def patch(client: Any) -> None:
    def watched_send(original: Method) -> Method:
        def send(connection: Any, message: Any, *args: Any, **options: Any) -> Any:
            _sending(connection, message)
            with _noticing_close(connection):
                return original(connection, message, *args, **options)

        return send

    def watched_recv(original: Method) -> Method:
        def recv(connection: Any, *args: Any, **options: Any) -> Any:
            with _noticing_close(connection):
                return _received(connection, original(connection, *args, **options))

        return recv

    _wrap(client, send=watched_send, recv=watched_recv, close=_watched_close)


def patch_async(client: Any) -> None:
    def watched_send(original: Method) -> Method:
        async def send(connection: Any, message: Any, *args: Any, **options: Any) -> Any:
            _sending(connection, message)
            with _noticing_close(connection):
                return await original(connection, message, *args, **options)

        return send

    def watched_recv(original: Method) -> Method:
        async def recv(connection: Any, *args: Any, **options: Any) -> Any:
            with _noticing_close(connection):
                return _received(connection, await original(connection, *args, **options))

        return recv

    _wrap(client, send=watched_send, recv=watched_recv, close=_watched_close)


def _wrap(client: Any, **wrappers: Callable[[Method], Method]) -> None:
    for name, wrapper_for in wrappers.items():
        wrap(client.ClientConnection, name, wrapper_for)
