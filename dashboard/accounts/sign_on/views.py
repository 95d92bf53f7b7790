"""Sends the browser to the provider, and logs in whoever comes back."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from dashboard.accounts import backends, first_run
from dashboard.accounts.access import projects_of
from dashboard.accounts.forms import OwnPasswordForm
from dashboard.accounts.models import Identity, Invitation
from dashboard.accounts.sign_on import identities, roles
from dashboard.accounts.sign_on.person import LoginRefused, Person
from dashboard.audit import logins, origins
from dashboard.config.sign_on import SignOn

# Groups are read only at a login, so this is also how long a role can outlast its group.
SESSION_LENGTH = timedelta(hours=12)
_TIME_AT_PROVIDER = timedelta(minutes=15)
_LONGEST_NEXT = 1500
_LINK_USED = _("That link has been used or has expired. Ask an admin for a new one.")


@dataclass
class _Pending:
    """A login that is at the provider. It waits in a signed cookie named after its state, and takes no row."""

    next: str = ""
    # What else it is for: the token of the first-run link or of an invitation, or the account to connect.
    setup: str = ""
    join: str = ""
    connect: int | None = None
    nonce: str = ""
    code_verifier: str = ""


def _config() -> SignOn:
    if not settings.SIGN_ON:
        raise Http404
    return settings.SIGN_ON


def _cookie(state: str) -> str:
    return f"toolvitals_sso_{state}"


def _redirect_uri() -> str:
    return settings.PUBLIC_URL + reverse("sign_on_callback")


def _no_access(person: Person) -> LoginRefused:
    who = person.name[:150]
    return LoginRefused(_("%s has no access to any project here. Ask an admin for an invitation link.") % who)


def _refusal(request: HttpRequest, reason: LoginRefused, status: int) -> HttpResponse:
    return render(request, "accounts/sign_on_failed.html", {"reason": reason}, status=status)


def _leave(request: HttpRequest, config: SignOn, pending: _Pending) -> HttpResponse:
    from dashboard.accounts.sign_on import provider

    try:
        begun = provider.begin(config, _redirect_uri())
    except LoginRefused as reason:
        return _refusal(request, reason, 502)
    pending.nonce, pending.code_verifier = begun["nonce"], begun["code_verifier"]
    response: HttpResponse = HttpResponseRedirect(begun["url"])
    if request.method == "POST":
        # Our content security policy does not let a form lead to another site, even by a redirect.
        response = render(request, "accounts/leaving.html", {"url": begun["url"]})
        response["Refresh"] = f"0; url={begun['url']}"
    cookie = _cookie(begun["state"])
    response.set_cookie(
        cookie,
        signing.dumps(asdict(pending), salt=cookie),
        max_age=_TIME_AT_PROVIDER,
        path=reverse("sign_on_callback"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


@never_cache
def start(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and len(wanted) <= _LONGEST_NEXT and url_has_allowed_host_and_scheme(wanted, None)
    setup, join = (request.GET.get(name, "")[:100] for name in ("setup", "join"))
    return _leave(request, _config(), _Pending(wanted if is_ours else "", setup, join))


@never_cache
@login_required
def connect(request: HttpRequest) -> HttpResponse:
    """Moves an account that has a password to single sign-on."""
    config, user = _config(), request.user
    assert isinstance(user, User)
    if backends.uses_sign_on(user):
        return redirect("password")
    form = OwnPasswordForm(user, request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/connect.html", {"form": form})
    return _leave(request, config, _Pending(connect=user.pk))


@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    config, cookie = _config(), _cookie(request.GET.get("state", ""))
    person = None
    try:
        pending = _pending(request, cookie)
        person = _identify(request, config, pending)
        response = _log_in(request, config, person, pending)
    except LoginRefused as reason:
        logins.failed("sign_on", str(reason), identities.username(config, person) if person else "")
        response = _refusal(request, reason, 403)
    if cookie in request.COOKIES:
        response.delete_cookie(cookie, reverse("sign_on_callback"), samesite="Lax")
    return response


def _pending(request: HttpRequest, cookie: str) -> _Pending:
    try:
        return _Pending(**signing.loads(request.COOKIES.get(cookie, ""), salt=cookie, max_age=_TIME_AT_PROVIDER))
    except signing.BadSignature:
        reason = _("This login took too long, or did not begin in this browser at %s.") % settings.PUBLIC_URL
        raise LoginRefused(reason) from None


def _identify(request: HttpRequest, config: SignOn, pending: _Pending) -> Person:
    from dashboard.accounts.sign_on import provider

    if not (code := request.GET.get("code")):
        raise LoginRefused(
            _("The provider did not log you in. It said: %s.") % request.GET.get("error", _("nothing"))[:100]
        )
    return provider.identify(config, _redirect_uri(), code, nonce=pending.nonce, code_verifier=pending.code_verifier)


def _log_in(request: HttpRequest, config: SignOn, person: Person, pending: _Pending) -> HttpResponse:
    now = timezone.now()
    user, destination = _admit(request, config, person, pending, now)
    # Refused only now, so that the loss of their last role is committed.
    if not (user.is_active and (user.is_superuser or projects_of(user).exists())):
        raise _no_access(person)
    login(request, user, backends.SIGN_ON)
    request.session.set_expiry(now + SESSION_LENGTH)
    if pending.connect:
        messages.success(request, _("You now log in with %s. Your password no longer works.") % config.name)
    return HttpResponseRedirect(destination)


@transaction.atomic
def _admit(request: HttpRequest, config: SignOn, person: Person, pending: _Pending, now: datetime) -> tuple[User, str]:
    """Their account, with its roles brought up to date, and the page to open."""
    mappings, project = roles.matching(config, person), None
    identity: Identity | None = identities.find(config, person)
    if pending.connect:
        if not isinstance(request.user, User) or request.user.pk != pending.connect:
            raise LoginRefused(_("You are no longer logged in to the account that you began to connect."))
        identity = identities.connect(config, person, request.user)
    elif pending.setup:
        if not first_run.claim(pending.setup):
            raise LoginRefused(_LINK_USED)
        identity = identities.create(config, person)
        project = first_run.finish(identity.user)
    elif pending.join:
        if not (invitation := Invitation.claim(pending.join, now)):
            raise LoginRefused(_LINK_USED)
        identity, project = identity or identities.create(config, person), invitation.project
        with origins.on_behalf_of(identity.user.username):
            invitation.accept(identity.user)
    elif not identity:
        # Any account would end the first-run link, and leave no one to manage the server.
        if first_run.is_pending():
            raise LoginRefused(_("There is no admin yet. Open the link that the server printed when it started."))
        if not mappings:
            raise _no_access(person)
        identity = identities.create(config, person)
    with origins.on_behalf_of("Single sign-on"):
        roles.apply(identity, mappings, now)
    return identity.user, reverse("overview", args=[project.slug]) if project else pending.next or reverse("home")
