"""Makes every form act once: a reload or a double click gets the answer to the first submission.

Django masks the CSRF token anew for each page that it renders. The same token with the same fields is therefore the
same submission, and a form needs nothing of its own to take part.

The answer may show a secret. It is encrypted with a key derived from the submission, which only the browser has.
"""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from cryptography.fernet import Fernet
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac

from dashboard.accounts.models import Submission
from dashboard.config.middleware import explained
from ingest.overload.pool import release_connection

View = Callable[..., HttpResponseBase]

ANSWER_KEPT = timedelta(minutes=10)
# How long a repeat waits for the first submission to finish.
WAIT_SECONDS = 50


class _Answer(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: bytes
    # The browser's session before and after. Logging in changes it between the two clicks of a double click.
    sessions: list[str | None]


@dataclass(frozen=True)
class _Fingerprint:
    digest: str
    cipher: Fernet
    session: str | None


def repeatable(view: View) -> View:
    """Marks a view whose form changes nothing, so that it runs every time and its answer is not stored."""
    view.repeatable = True  # type: ignore[attr-defined]
    return view


def acts(request: HttpRequest) -> bool:
    """Whether the request may change something. Pages use htmx only to read and to preview."""
    return request.method == "POST" and "HX-Request" not in request.headers


class SubmitOnce:
    """Must come before the session and CSRF middleware: it stores their cookies, and a login changes the token."""

    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        if identity := getattr(request, "submission", None):
            try:
                _finish(identity, request, response)
            except (OperationalError, InterfaceError):
                # This answer is still right. A repeat is told that the form was already sent.
                connection.close()
        return response

    def process_view(self, request: HttpRequest, view: View, *_: Any) -> HttpResponseBase | None:
        if not acts(request) or hasattr(view, "csrf_exempt") or hasattr(view, "repeatable"):
            return None
        try:
            return _begin(request, timezone.now())
        except Exception as error:
            # Django calls process_exception only for errors of the view itself.
            if response := explained(error):
                return response
            raise


def forget_old(now: datetime) -> None:
    """A submission is remembered for as long as a login lasts, and its answer for a few minutes."""
    Submission.objects.filter(at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    Submission.objects.filter(at__lt=now - ANSWER_KEPT, answer__gt=b"").update(answer=b"")


def _identify(request: HttpRequest) -> _Fingerprint:
    files = [(name, [(file.name, file.size) for file in chosen]) for name, chosen in request.FILES.lists()]
    sent = ascii((request.get_full_path(), sorted(request.POST.lists()), files))
    digest, key = (salted_hmac(f"toolvitals.submission.{use}", sent, algorithm="sha256") for use in ("id", "key"))
    return _Fingerprint(digest.hexdigest(), Fernet(base64.urlsafe_b64encode(key.digest())), request.session.session_key)


def _begin(request: HttpRequest, now: datetime) -> HttpResponse | None:
    """The answer to a repeat. None for a first submission, which the view then handles."""
    if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
        return None
    identity, deadline = _identify(request), time.monotonic() + WAIT_SECONDS
    while True:
        submission, is_first = Submission.objects.get_or_create(digest=identity.digest, defaults={"at": now})
        if is_first:
            request.submission = identity  # type: ignore[attr-defined]
            return None
        if submission.answer is not None or time.monotonic() >= deadline:
            return _replay(identity, submission) or _already_sent(request, unfinished=submission.answer is None)
        release_connection()
        time.sleep(0.1)


def _finish(identity: _Fingerprint, request: HttpRequest, response: HttpResponseBase) -> None:
    submission = Submission.objects.filter(digest=identity.digest)
    # An error may be tried again. A stranger's failed logins must not fill the table.
    if response.status_code >= 400 or not request.user.is_authenticated or not isinstance(response, HttpResponse):
        submission.delete()
        return
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]
    sessions = [identity.session, request.session.session_key]
    answer = _Answer(response.status_code, dict(response.headers), cookies, response.content, sessions)
    submission.update(at=timezone.now(), answer=identity.cipher.encrypt(msgspec.msgpack.encode(answer)))


def _replay(identity: _Fingerprint, submission: Submission) -> HttpResponse | None:
    if not submission.answer:
        return None
    answer = msgspec.msgpack.decode(identity.cipher.decrypt(bytes(submission.answer)), type=_Answer)
    if identity.session not in answer.sessions:
        return None
    response = HttpResponse(answer.content, status=answer.status, headers=answer.headers)
    for cookie in answer.cookies:
        response.cookies.load(cookie)
    return response


def _already_sent(request: HttpRequest, unfinished: bool) -> HttpResponse:
    response = render(request, "accounts/already_sent.html", {"unfinished": unfinished}, status=409)
    add_never_cache_headers(response)
    return response
