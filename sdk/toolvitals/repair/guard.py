"""Stands between a transport and the app, and passes a reply's bytes through `stream` or `whole` to be repaired."""

from collections.abc import AsyncIterator, Iterator, MutableMapping

from toolvitals._core.formats.outline import outline
from toolvitals.capture.attempt import Capture
from toolvitals.encoding.compression import ENCODINGS, decompressor, names_in
from toolvitals.repair.stream import StreamRepairer
from toolvitals.repair.whole import WholeRepairer
from toolvitals.settings import Json

Headers = MutableMapping[str, str]


def for_reply(attempt: Capture) -> "Guard | None":
    if attempt.encoding and not ENCODINGS.issuperset(names_in(attempt.encoding)):
        return None
    try:
        request = outline(attempt.request)
    except (ValueError, RecursionError):
        return None
    # Relays mislabel their replies, so the request counts too.
    kind, path = attempt.content_type, attempt.fields["url"].rpartition("/")[2]
    if not (request.get("stream") is True or "stream" in kind or "ndjson" in kind or "stream" in path):
        return Guard(attempt, request, streamed=False)
    has_tools = request.get("tools") or request.get("functions") or request.get("toolConfig")
    return Guard(attempt, request, streamed=True) if has_tools and request.get("n") in (None, 1) else None


class Guard:
    """Call `start`, and then `read` until it gives nothing. A transport's error is raised after the bytes before it."""

    _repairer: WholeRepairer | StreamRepairer

    def __init__(self, attempt: Capture, request: Json, *, streamed: bool) -> None:
        self._attempt, self._request, self.streamed = attempt, request, streamed
        self._decompress = decompressor(attempt.encoding) if streamed and attempt.encoding else None
        self._output = b""
        self._error: Exception | None = None
        self._is_over = False

    def start(self, pieces: Iterator[bytes], headers: Headers) -> None:
        """Once this returns, `headers` describe what `read` gives. For that, a whole reply is read here."""
        self._prepare(headers)
        if not self.streamed:
            self._fill(pieces)

    async def start_async(self, pieces: AsyncIterator[bytes], headers: Headers) -> None:
        self._prepare(headers)
        if not self.streamed:
            await self._fill_async(pieces)

    def read(self, pieces: Iterator[bytes]) -> bytes:
        self._fill(pieces)
        return self._give()

    async def read_async(self, pieces: AsyncIterator[bytes]) -> bytes:
        await self._fill_async(pieces)
        return self._give()

    def apply(self, body: bytes, headers: Headers) -> bytes:
        """For a body that something below has already read."""
        self.start(pieces := iter([body]), headers)
        return b"".join(iter(lambda: self.read(pieces), b""))

    def _prepare(self, headers: Headers) -> None:
        if self.streamed:
            headers.pop("content-length", None)
            headers.pop("content-encoding", None)
            self._repairer = StreamRepairer(self._attempt, self._request)
        else:
            self._repairer = WholeRepairer(self._attempt, self._request, headers)

    def _fill(self, pieces: Iterator[bytes]) -> None:
        self._attempt.is_held = True
        try:
            while not (self._output or self._is_over):
                self._take(next(pieces, None))
        except Exception as error:
            self._break(error)
        finally:
            self._attempt.release()

    async def _fill_async(self, pieces: AsyncIterator[bytes]) -> None:
        self._attempt.is_held = True
        try:
            while not (self._output or self._is_over):
                self._take(await anext(pieces, None))
        except Exception as error:
            self._break(error)
        finally:
            self._attempt.release()

    def _take(self, data: bytes | None) -> None:
        if data is None:
            self._output, self._is_over = self._repairer.end(), True
        else:
            self._output = self._repairer.feed(self._decompress(data) if self._decompress else data)

    def _break(self, error: Exception) -> None:
        self._output, self._error, self._is_over = self._repairer.give_up(), error, True

    def _give(self) -> bytes:
        output, self._output = self._output, b""
        if not output and self._error:
            raise self._error
        return output
