"""The roles that someone's groups and domain give. They are worked out again at every login."""

import logging
from collections.abc import Sequence
from datetime import datetime

from django.contrib.auth.models import User

from dashboard.accounts import departure
from dashboard.accounts.models import Identity, Membership, Role, highest
from dashboard.accounts.sign_on.person import Person
from dashboard.config.sign_on import EVERY_PROJECT, SUPERUSER, RoleMapping, SignOn
from ingest.models import Project

logger = logging.getLogger(__name__)


def matching(config: SignOn, person: Person) -> list[RoleMapping]:
    held = {"group": person.groups, "domain": {person.domain} - {""}}
    matched = [mapping for mapping in config.mappings if mapping.name in held[mapping.source]]
    slugs = {EVERY_PROJECT, *Project.objects.values_list("slug", flat=True)}
    for missing in {mapping.project for mapping in matched} - slugs:
        logger.warning("TOOLVITALS_OIDC_ROLES gives a role in %r, but there is no such project.", missing)
    return [mapping for mapping in matched if mapping.project in slugs]


def _managed_by(user: User) -> set[Project]:
    projects = Project.objects.all()
    return set(projects if user.is_superuser else projects.filter(memberships__user=user, memberships__role=Role.ADMIN))


def apply(identity: Identity, mappings: Sequence[RoleMapping], now: datetime) -> None:
    user = identity.user
    managed = _managed_by(user)
    _set_superuser(identity, any(mapping.role == SUPERUSER for mapping in mappings))
    memberships = {membership.project_id: membership for membership in user.memberships.all()}
    of_projects = [mapping for mapping in mappings if mapping.role != SUPERUSER]
    for project in Project.objects.all():
        role = highest(*(mapping.role for mapping in of_projects if mapping.project in (project.slug, EVERY_PROJECT)))
        _set_role(memberships.get(project.pk) or Membership(user=user, project=project), role)
    for project in managed - _managed_by(user):
        # No admin is there to choose, so only the keys that are known to be theirs are touched.
        former = Membership(user=user, project=project, role=Role.ADMIN)
        keys = departure.keys_of(former).filter(created_by=user)
        departure.withdraw(former, {key: departure.actions_for(former, key)[0] for key in keys}, now)


def _set_superuser(identity: Identity, wanted: bool) -> None:
    user = identity.user
    if wanted != user.is_superuser and (wanted or identity.made_superuser):
        user.is_superuser = identity.made_superuser = wanted
        user.save(update_fields=["is_superuser"])
        identity.save()


def _set_role(membership: Membership, given: str) -> None:
    own = membership.own_role
    membership.role, membership.provider_role, membership.fallback_role = highest(own, given), given, own
    if membership.role:
        membership.save()
    elif membership.pk:
        membership.delete()
