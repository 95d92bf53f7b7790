"""Finds or makes the account of an identity: an issuer and a subject. An e-mail address never finds one."""

import re
from itertools import count

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from dashboard.accounts.models import Identity
from dashboard.accounts.sign_on.person import LoginRefused, Person
from dashboard.config.sign_on import SignOn
from ingest.storage import sql


def find(config: SignOn, person: Person) -> Identity | None:
    """Call it in a transaction. Two logins of one person then run one after the other."""
    sql.run("SELECT pg_advisory_xact_lock(hashtext(%(name)s))", {"name": f"toolvitals.identity.{person.subject}"})
    return Identity.objects.filter(issuer=config.issuer, subject=person.subject).select_related("user").first()


def username(config: SignOn, person: Person) -> str:
    """Empty if they have no account."""
    accounts = User.objects.filter(identities__issuer=config.issuer, identities__subject=person.subject)
    return accounts.values_list("username", flat=True).first() or ""


def create(config: SignOn, person: Person) -> Identity:
    user = User.objects.create_user(_free_username(person.name))
    return Identity.objects.create(user=user, issuer=config.issuer, subject=person.subject)


def connect(config: SignOn, person: Person, user: User) -> Identity:
    """From now on the account logs in this way only."""
    if find(config, person) or user.identities.filter(issuer=config.issuer).exists():
        raise LoginRefused(
            _("That login already has an account here. Ask an admin to invite that account to your projects.")
        )
    user.set_unusable_password()
    user.save(update_fields=["password"])
    return Identity.objects.create(user=user, issuer=config.issuer, subject=person.subject)


def _free_username(wanted: str) -> str:
    base = re.sub(r"[^\w.@+-]", "", User.normalize_username(wanted))[:140] or "user"
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
