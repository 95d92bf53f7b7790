"""What every response gets: a content security policy, compressed static files, and a plain answer in an outage."""

import gzip
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from django.db import IntegrityError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, UnreadablePostError
from django.template.loader import render_to_string
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin
from psycopg.errors import ForeignKeyViolation
from whitenoise.middleware import WhiteNoiseMiddleware

from ingest.sources.paths import UPLOAD_PATHS

View = Callable[[HttpRequest], HttpResponseBase]

# Plotly writes inline styles and draws its snapshots from data and blob addresses.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def content_security_policy(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.headers["Content-Security-Policy"] = _POLICY
        return response

    return respond


def keyed_shortcut(get_response: View) -> View:
    """Ingest's requests carry a key, never a cookie. They skip the pages' middleware, for speed."""

    def respond(request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or request.path_info not in UPLOAD_PATHS:
            return get_response(request)
        try:
            return _view_at(request.path_info)(request)
        except Exception as error:
            if answer := explained(error):
                return answer
            raise

    return respond


@cache
def _view_at(path: str) -> View:
    return resolve(path).func


@cache
def _compressed(path: str) -> bytes:
    return gzip.compress(Path(path).read_bytes(), 6)


class StaticFiles(WhiteNoiseMiddleware):
    """Serves files straight from their packages. There is no build step, so each is compressed on first use."""

    @staticmethod
    def serve(static_file: Any, request: HttpRequest) -> HttpResponseBase:
        response = WhiteNoiseMiddleware.serve(static_file, request)
        response.headers["Vary"] = "Accept-Encoding"
        file = getattr(response, "file_to_stream", None)
        if response.status_code != 200 or file is None or "gzip" not in request.headers.get("Accept-Encoding", ""):
            return response
        file.close()
        body = _compressed(file.name)
        return HttpResponse(body, headers={**response.headers, "Content-Encoding": "gzip", "Content-Length": len(body)})


def explained(exception: Exception) -> HttpResponse | None:
    """The answer to an error that is no fault of ours."""
    if isinstance(exception, IntegrityError) and isinstance(exception.__cause__, ForeignKeyViolation):
        return JsonResponse({"detail": "What this request belongs to has just been deleted."}, status=404)
    if isinstance(exception, UnreadablePostError):
        return HttpResponse("The request stopped arriving.\n", status=408, content_type="text/plain")
    if not isinstance(exception, OperationalError | InterfaceError):
        return None
    return HttpResponse(render_to_string("503.html"), status=503, headers={"Retry-After": "5"})


class DatabaseOutage(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return explained(exception)
