"""Getting an account, by the first-run link or an invitation, and setting its password."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from dashboard.accounts import backends, first_run, password_reset
from dashboard.accounts.forms import ChangePasswordForm, NewAccountForm, NewPasswordForm
from dashboard.accounts.models import Invitation

_CHANGED = _("Your password is changed. Your other browsers are logged out.")


def link_used(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/link_used.html", status=404)


def _account_form(request: HttpRequest) -> NewAccountForm | None:
    return NewAccountForm(request.POST or None) if settings.PASSWORD_LOGIN else None


@never_cache
@transaction.atomic
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not first_run.claim(token):
        return link_used(request)
    form = _account_form(request)
    if not (form and form.is_valid()):
        return render(request, "accounts/setup.html", {"form": form, "token": token})
    user = form.save()
    login(request, user, backends.PASSWORD)
    demo = first_run.finish(user)
    return redirect("overview", demo.slug) if demo else redirect("home")


@never_cache
@transaction.atomic
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = Invitation.claim(token, timezone.now())
    if not invitation:
        return link_used(request)
    form = None if request.user.is_authenticated else _account_form(request)
    if form and form.is_valid():
        login(request, form.save(), backends.PASSWORD)
    if request.method != "POST" or not isinstance(request.user, User):
        return render(request, "accounts/join.html", {"form": form, "invitation": invitation, "token": token})
    invitation.accept(request.user)
    return redirect("overview", invitation.project.slug)


@login_required
def change_password(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    form = None if backends.uses_sign_on(request.user) else ChangePasswordForm(request.user, request.POST or None)
    if not (form and form.is_valid()):
        return render(request, "accounts/password.html", {"form": form})
    update_session_auth_hash(request, form.save())
    messages.success(request, _CHANGED)
    return redirect("home")


@never_cache
@transaction.atomic
def reset_password(request: HttpRequest, token: str) -> HttpResponse:
    user = password_reset.claim(token, timezone.now())
    if not user:
        return link_used(request)
    form = NewPasswordForm(user, request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/reset.html", {"form": form})
    login(request, form.save(), backends.PASSWORD)
    messages.success(request, _CHANGED)
    return redirect("home")
