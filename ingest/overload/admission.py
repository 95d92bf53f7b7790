"""Refuses a request while a web process has too many of its kind in hand, so that no kind can shut out another."""

import json
import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ingest.overload import limits, pool
from ingest.overload.quotas import BUSY
from ingest.overload.uploads import CROWDED
from ingest.sources.paths import UPLOAD_PATHS

# Told of each refusal, with its reason.
OnRefusal = Callable[[WSGIEnvironment, str], None]


def refuse(environ: WSGIEnvironment, start_response: StartResponse, on_refusal: OnRefusal) -> list[bytes]:
    on_refusal(environ, BUSY)
    start_response("503 Service Unavailable", [("Content-Type", "application/json"), ("Retry-After", "1")])
    return [json.dumps({"detail": BUSY}).encode()]


def lane_of(environ: WSGIEnvironment) -> str:
    path = environ["PATH_INFO"]
    if environ["REQUEST_METHOD"] in ("GET", "HEAD"):
        return "read" if path.startswith(("/api/", "/metrics")) else "page"
    return "upload" if path in UPLOAD_PATHS else "form"


def with_admission(application: WSGIApplication, on_refusal: OnRefusal) -> WSGIApplication:
    slots = {name: threading.Semaphore(lane.requests) for name, lane in limits.LANES.items()}

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            # The kernel ties a connection to one process, so senders spread out only when they connect again.
            closing = [("Connection", "close")] if environ.get(CROWDED) else []
            return start_response(status, headers + closing, *error)

        lane = lane_of(environ)
        if not slots[lane].acquire(blocking=False):
            return refuse(environ, start_response, on_refusal)
        pool.lane.set(lane)
        try:
            return application(environ, start)
        finally:
            slots[lane].release()

    return serve
