"""One POST to the server."""

import functools
import gzip
import http.client
import json
import ssl
import time
import urllib.request
from dataclasses import dataclass

from toolvitals.settings import Settings

TIMEOUT_SECONDS = 30
LONGEST_RETRY_AFTER = 300


@dataclass(frozen=True)
class PostResult:
    # 0 if the server could not be reached.
    status: int
    problem: str = ""
    rejected: int = 0
    retry_after: float = 0


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.timeout: float = TIMEOUT_SECONDS

    @functools.cached_property
    def _opener(self) -> urllib.request.OpenerDirector:
        # No redirect handler, so that the key goes only where it was meant to.
        opener = urllib.request.OpenerDirector()
        # Not the system's proxies: asking macOS for them crashes a forked process.
        opener.add_handler(urllib.request.ProxyHandler(urllib.request.getproxies_environment()))
        opener.add_handler(urllib.request.HTTPHandler())
        if self._settings.url.lower().startswith("https:"):
            # One context, because loading the certificates costs far more than a batch.
            opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context()))
        return opener

    def post(self, path: str, lines: list[bytes], dropped: str | None, *, compress: bool) -> PostResult:
        headers = {
            "Authorization": f"Bearer {self._settings.key}",
            "Content-Type": "application/x-ndjson" if lines else "application/json",
            "User-Agent": "toolvitals-sdk",
        }
        if dropped:
            headers["Toolvitals-Dropped"] = dropped
        # In pieces, because copying is most of the cost of a long prompt.
        body = [piece for line in lines for piece in (b"\n", line)][1:] or [b"[]"]
        if compress:
            body, headers["Content-Encoding"] = [gzip.compress(b"".join(body), compresslevel=1)], "gzip"
        headers["Content-Length"] = str(sum(map(len, body)))
        # Lets the server correct the times of the records, if this clock is wrong.
        headers["Toolvitals-Sent-At"] = f"{time.time():.3f}"
        request = urllib.request.Request(f"{self._settings.url}{path}", body, headers)
        try:
            with self._opener.open(request, timeout=self.timeout) as response:
                status, wait, text = response.status, response.headers.get("Retry-After", ""), response.read(2**23)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return PostResult(0, str(error) or type(error).__name__)
        if status >= 300:
            return PostResult(
                status, f"HTTP {status}", 0, min(int(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
            )
        try:
            rejected = json.loads(text).get("rejected") or []
            return PostResult(200, str(rejected[0]["reason"]) if rejected else "", len(rejected))
        except (ValueError, AttributeError, LookupError, TypeError):
            return PostResult(status, "its answer is not that of a Toolvitals server")
