"""One POST to the server."""

import gzip
import http.client
import json
import urllib.request
from dataclasses import dataclass

from toolvitals.settings import Settings

TIMEOUT_SECONDS = 30
LONGEST_RETRY_AFTER = 300


@dataclass(frozen=True)
class Answer:
    # 0 if the server could not be reached.
    status: int
    problem: str = ""
    rejected: int = 0
    retry_after: float = 0


class Courier:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opener = urllib.request.OpenerDirector()
        # No redirect handler, so that the key goes only where it was meant to.
        self._opener.add_handler(urllib.request.ProxyHandler(urllib.request.getproxies_environment()))
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())

    def post(self, lines: list[bytes], dropped: str | None, compression: int) -> Answer:
        headers = {
            "Authorization": f"Bearer {self._settings.key}",
            "Content-Type": "application/x-ndjson" if lines else "application/json",
            "Content-Encoding": "gzip",
            "User-Agent": "toolvitals-sdk",
        }
        if dropped:
            headers["Toolvitals-Dropped"] = dropped
        body = gzip.compress(b"\n".join(lines) or b"[]", compression, mtime=0)
        request = urllib.request.Request(f"{self._settings.url}/api/v1/attempts", body, headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                status, wait, text = response.status, response.headers.get("Retry-After", ""), response.read(2**23)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return Answer(0, str(error) or type(error).__name__)
        if status >= 300:
            return Answer(status, f"HTTP {status}", 0, min(int(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0)
        try:
            rejected = json.loads(text).get("rejected") or []
            return Answer(200, str(rejected[0]["reason"]) if rejected else "", len(rejected))
        except (ValueError, AttributeError, LookupError, TypeError):
            return Answer(status, "its answer is not that of a Toolvitals server")
