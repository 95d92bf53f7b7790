"""A record before it is encoded. The app's thread fills it in, and the sender's thread reads it."""

import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from toolvitals.settings import Json, Settings

REPLY_BYTES = 32 * 2**20


class RawRecord:
    status = 0
    content_type = ""
    encoding = ""
    error_type = ""
    error: Json | None = None
    abandoned = False
    # A record that the app wrote itself, as JSON, in place of captured bodies.
    written = ""
    # Its chain is open, so the app may still accept, reject or grade it.
    awaits_verdict = False
    encoded = False
    # As it was written to the file, if there is one.
    line: bytes | None = None
    # Never sent: they tell which secrets to look for in an error.
    headers: Mapping[str, Any] = MappingProxyType({})
    query = ""

    def __init__(self, settings: Settings, request: bytes, fields: Json) -> None:
        self.settings, self.request, self.fields = settings, request, fields
        self.parts: list[bytes] = []
        self.reply_size = 0
        self.started = self.last_heard = time.perf_counter()

    @property
    def size(self) -> int:
        return len(self.request) + len(self.written) + min(self.reply_size, REPLY_BYTES)
