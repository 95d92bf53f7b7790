import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from ingest.models import Project, fingerprint

INVITATION_DAYS = 7


class Role(models.TextChoices):
    VIEWER = "viewer"
    ADMIN = "admin"


class Membership(models.Model):
    """A user's place in a project. A superuser is an admin of every project without one."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_each")]


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    @classmethod
    def issue(cls, project: Project, role: str) -> str:
        """The token for the link. Only its hash is stored."""
        token = secrets.token_urlsafe(24)
        expiry = timezone.now() + timedelta(days=INVITATION_DAYS)
        cls.objects.create(project=project, role=role, digest=fingerprint(token), expires_at=expiry)
        return token


class LoginTry(models.Model):
    """A recent login that failed, or is still being checked."""

    username = models.CharField(max_length=150)
    address = models.CharField(max_length=64)
    at = models.DateTimeField(db_index=True)


class SecretKeyMark(models.Model):
    """One row, by which a machine can tell whether it has this database's secret key."""

    digest = models.CharField(max_length=64)
