"""Links with which a member sets a new password.

Whoever makes a link can use it and become that member. So it is given only to an admin who would gain nothing by that.
"""

import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from dashboard.accounts.backends import uses_sign_on
from dashboard.accounts.models import PasswordReset, Role
from ingest.models import fingerprint

HOURS = 24


def refusal(admin: User, user: User) -> str | None:
    """Why this admin may not reset this user's password, if they may not."""
    if not settings.PASSWORD_LOGIN or uses_sign_on(user):
        return _("%s logs in by single sign-on, so there is no password to reset.") % user
    if user.is_superuser:
        return _("%s is an admin of every project, so their password is reset on the command line.") % user
    managed = admin.memberships.filter(role=Role.ADMIN).values("project")
    if admin.is_superuser or (user.memberships.exists() and not user.memberships.exclude(project__in=managed).exists()):
        return None
    return _("%s is also in a project that you do not manage. Ask an admin of every project for the link.") % user


def issue(admin: User, user: User, now: datetime) -> str:
    """The token for the link, which replaces any earlier one. Only its hash is stored."""
    token = secrets.token_urlsafe(24)
    fields = {"digest": fingerprint(token), "expires_at": now + timedelta(hours=HOURS), "created_by": admin}
    PasswordReset.objects.update_or_create(user=user, defaults=fields)
    return token


def claim(token: str, now: datetime) -> User | None:
    """Whose password the link sets. Either person's rights may have changed since it was made, so they are checked."""
    reset = PasswordReset.objects.select_for_update().filter(digest=fingerprint(token), expires_at__gt=now).first()
    return reset.user if reset and not refusal(reset.created_by, reset.user) else None


def cancel(user: User) -> None:
    PasswordReset.objects.filter(user=user).delete()
