"""Refuses requests while a web process has too many in hand.

granian hands over each piece of a body on one of the threads that also run requests. If all of those were waiting for
a body, none would ever get it. So there are always more threads than admitted requests.
"""

import json
import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ingest import limits

_PAGES_IN_FLIGHT = 64
THREADS = 2 * (limits.CALLS_IN_FLIGHT + _PAGES_IN_FLIGHT)

_REFUSAL = json.dumps({"detail": limits.BUSY}).encode()


def with_admission(application: WSGIApplication) -> WSGIApplication:
    # Apart, so that a flood of records leaves room for the person who looks into it.
    calls, pages = threading.Semaphore(limits.CALLS_IN_FLIGHT), threading.Semaphore(_PAGES_IN_FLIGHT)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        places = calls if environ.get("HTTP_AUTHORIZATION", "")[:7].lower() == "bearer " else pages
        if not places.acquire(blocking=False):
            start_response("503 Service Unavailable", [("Content-Type", "application/json"), ("Retry-After", "1")])
            return [_REFUSAL]
        try:
            return application(environ, start_response)
        finally:
            places.release()

    return serve
