"""Stand-ins for a reply's body that is read by iterating over it, and then closed."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from toolvitals.capture.attempt import Capture


class Copy:
    """Passes a reply through, keeping a copy."""

    def __init__(self, stream: Any, attempt: Capture) -> None:
        self._stream, self._attempt = stream, attempt

    def __del__(self) -> None:
        self._attempt.abandon()


class SyncCopy(Copy):
    def __iter__(self) -> Iterator[bytes]:
        attempt = self._attempt
        try:
            for data in self._stream:
                attempt.feed(data)
                yield data
        except Exception as error:
            attempt.finish(error)
            raise
        attempt.finish()

    def close(self) -> None:
        self._attempt.abandon()
        self._stream.close()


class AsyncCopy(Copy):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        attempt, stream = self._attempt, aiter(self._stream)
        try:
            async for data in stream:
                attempt.feed(data)
                yield data
            attempt.finish()
        except Exception as error:
            attempt.finish(error)
            raise
        finally:
            attempt.abandon()
            if hasattr(stream, "athrow"):
                await stream.aclose()

    async def aclose(self) -> None:
        self._attempt.abandon()
        await self._stream.aclose()


class _Guarded:
    """Gives the app what the guard makes of a stream."""

    def __init__(self, stream: Any, pieces: Any, guard: Any) -> None:
        self._stream, self._pieces, self._guard = stream, pieces, guard


class SyncGuarded(_Guarded):
    def __iter__(self) -> Iterator[bytes]:
        while data := self._guard.read(self._pieces):
            yield data

    def close(self) -> None:
        self._stream.close()


class AsyncGuarded(_Guarded):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while data := await self._guard.read_async(self._pieces):
                yield data
        finally:
            await self._pieces.aclose()

    async def aclose(self) -> None:
        await self._stream.aclose()
