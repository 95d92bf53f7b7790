"""What happens to a member's invitations and keys when they are removed, or stop being an admin."""

from collections.abc import Mapping
from datetime import datetime

from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.models import Invitation, Membership, Role
from ingest.models import ApiKey


class KeyAction(models.TextChoices):
    KEEP = "keep", _("Keep it as it is")
    INGEST_ONLY = "ingest_only", _("Keep it for sending records only")
    REVOKE = "revoke", _("Revoke it")


def _possibly_made_by(membership: Membership) -> Q:
    return Q(project=membership.project, created_by=membership.user) | Q(project=membership.project, created_by=None)


def invitations_of(membership: Membership) -> QuerySet[Invitation]:
    """Theirs, and those with no recorded maker."""
    return Invitation.objects.filter(_possibly_made_by(membership))


def keys_of(membership: Membership) -> QuerySet[ApiKey]:
    """Theirs, and those with no recorded maker."""
    return ApiKey.objects.filter(_possibly_made_by(membership), revoked_at=None)


def _may_have_made(membership: Membership, key: ApiKey) -> bool:
    had_the_chance = membership.role == Role.ADMIN and membership.user.date_joined <= key.created_at
    return key.created_by_id is not None or had_the_chance


def actions_for(membership: Membership, key: ApiKey) -> list[KeyAction]:
    """The default comes first. It keeps ingest working, and takes other scopes from any key that they may have made."""
    narrowing = [KeyAction.INGEST_ONLY] if "ingest" in key.scopes and len(key.scopes) > 1 else []
    if not _may_have_made(membership, key) or key.scopes == ["ingest"]:
        return [KeyAction.KEEP, *narrowing, KeyAction.REVOKE]
    return [*narrowing, KeyAction.REVOKE, KeyAction.KEEP]


def withdraw(membership: Membership, actions: Mapping[ApiKey, str], now: datetime) -> None:
    invitations_of(membership).delete()
    for key, action in actions.items():
        if action == KeyAction.REVOKE:
            key.revoked_at = now
            key.save(update_fields=["revoked_at"])
        elif action == KeyAction.INGEST_ONLY:
            key.scopes = ["ingest"]
            key.save(update_fields=["scopes"])


@transaction.atomic
def step_down(membership: Membership, actions: Mapping[ApiKey, str], now: datetime, *, remove: bool) -> None:
    withdraw(membership, actions, now)
    if remove:
        membership.delete()
    else:
        membership.role, membership.fallback_role = Role.VIEWER, membership.own_role and Role.VIEWER
        membership.save()
