"""Projects, their keys, and the names that attempts refer to. The attempts themselves are in `ingest.storage`."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo

from django.contrib.postgres.fields import ArrayField
from django.db import IntegrityError, models, transaction
from django.db.models.functions import Now
from django.utils.text import slugify

from ingest import releases
from ingest.assess import Profile
from ingest.core.limits import LABEL_LENGTH
from ingest.core.verdict import Policy
from ingest.error_patterns import ErrorPatterns
from ingest.limits import BODY_BUDGET_BYTES
from ingest.masking import Masker
from ingest.pricing import own_price
from ingest.series import storable


class Project(models.Model):
    name = models.CharField(max_length=LABEL_LENGTH, unique=True)
    slug = models.SlugField(max_length=60, unique=True, allow_unicode=True)
    time_zone = models.CharField(max_length=60, default="UTC")
    is_demo = models.BooleanField(default=False)
    sensitive_tools = ArrayField(models.TextField(), default=list, blank=True)
    confidence_floor = models.FloatField(default=Policy().confidence_floor)
    error_patterns = ArrayField(models.TextField(), default=list, blank=True)
    data_tools = ArrayField(models.TextField(), default=list, blank=True)
    mask_patterns = ArrayField(models.TextField(), default=list, blank=True)
    # The address of a trace in the team's own tracer, with `{trace_id}` in it.
    trace_url = models.TextField(db_default="", default="", blank=True)
    # Dollars per million tokens by model or version: {"name": {"input": 1, "output": 2, "cache_read": 0.1}}.
    prices = models.JSONField(default=dict, blank=True)
    reprice_due = models.BooleanField(default=False)
    body_days = models.PositiveIntegerField(default=30)
    attempt_days = models.PositiveIntegerField(null=True, blank=True)
    # Attempts before this have been deleted or are about to be, leaving only their rollups. Ingest refuses older ones.
    retained_since = models.DateTimeField(null=True)
    # The earliest that `retained_since` can move back to, given what has been deleted.
    deleted_until = models.DateTimeField(null=True)
    # Whether reads must ask what the rollups lack, which saves most projects a query for each figure.
    has_rollup_gaps = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "project"
        ordering = ["is_demo", "name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def named(cls, name: str, **defaults: object) -> "Project":
        """The project with this name in any letter case, created if there is none."""
        if found := cls.objects.filter(name__iexact=name).first():
            return found
        base = slugify(name, allow_unicode=True)[:50] or "project"
        for number in count(1):
            slug = base if number == 1 else f"{base}-{number}"
            try:
                with transaction.atomic():
                    return cls.objects.get_or_create(name=name, defaults={"slug": slug, **defaults})[0]
            except IntegrityError:
                if not cls.objects.filter(slug=slug).exists():
                    raise
        raise AssertionError

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @cached_property
    def profile(self) -> Profile:
        matches = ErrorPatterns(self.error_patterns).match if self.error_patterns else None
        return Profile(
            self.pk,
            Policy(frozenset(self.sensitive_tools), self.confidence_floor, matches, frozenset(self.data_tools)),
            Masker(self.mask_patterns),
            {name.lower(): own_price(**price) for name, price in self.prices.items()},
        )


def fingerprint(token: str) -> str:
    """Tokens are long and random, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class ApiKey(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    scopes = ArrayField(models.CharField(max_length=10))
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)
    requests_per_second = models.PositiveIntegerField(default=5_000)
    created_at = models.DateTimeField(auto_now_add=True)
    # None for a key made on the command line, or before makers were recorded.
    created_by = models.ForeignKey("auth.User", models.SET_NULL, null=True, related_name="+")
    # A revoked key opens nothing. Its row stays, so that a refusal can name it.
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "api_key"
        ordering = ["created_at"]

    @classmethod
    def issue(cls, project: Project, name: str, scopes: Sequence[str], **fields: object) -> str:
        """The new key. Only its hash is stored."""
        token = f"tv_{secrets.token_hex(20)}"
        cls.objects.create(
            project=project, name=name, scopes=list(scopes), digest=fingerprint(token), hint=token[:7], **fields
        )
        return token


class Named(models.Model):
    """A row whose id is a hash of its name. A project gets only so many new ones a day."""

    id = models.BigIntegerField(primary_key=True)
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["project", "created_at"], name="%(class)s_by_project")]


class Seen(Named):
    first_seen = models.DateTimeField(null=True)
    last_seen = models.DateTimeField(null=True)

    class Meta(Named.Meta):
        abstract = True


class Series(Seen):
    provider = models.TextField()
    model = models.TextField()
    version = models.TextField()
    environment = models.TextField()
    release = models.TextField()
    region = models.TextField()
    # For rows of a log that gave no time. They are stamped on arrival but are not live, so alerts pass over them.
    undated = models.BooleanField(db_default=False)
    # Stands in for a row that was lost, until an attempt names the series again.
    placeholder = models.BooleanField(db_default=False)

    class Meta(Seen.Meta):
        db_table = "series"


class Group(Seen):
    """Findings of one kind, on one tool and field, or with one cause."""

    kind = models.TextField()
    tool = models.TextField()
    path = models.TextField()
    cause = models.TextField()
    resolved_at = models.DateTimeField(null=True)
    # If set, older releases cannot bring the group back, and `returned_at` says when this one or a later one did.
    resolved_release = models.TextField(db_default="")
    returned_at = models.DateTimeField(null=True)
    muted = models.BooleanField(db_default=False)

    class Meta(Seen.Meta):
        db_table = "finding_group"
        indexes = [
            *Seen.Meta.indexes,
            models.Index(fields=["id"], condition=~models.Q(resolved_release=""), name="group_resolved_in_release"),
        ]

    @property
    def state(self) -> str:
        if self.muted:
            return "muted"
        if not self.resolved_at:
            return "open"
        if self.resolved_release:
            return "returned" if self.returned_at else "resolved"
        return "returned" if self.last_seen and self.last_seen > self.resolved_at else "resolved"

    def set_state(self, state: Literal["open", "resolved", "muted"], now: datetime, release: str = "") -> None:
        self.muted, self.returned_at = state == "muted", None
        self.resolved_at, self.resolved_release = (
            (now, storable(release.strip())) if state == "resolved" else (None, "")
        )
        self.save(update_fields=["muted", "resolved_at", "resolved_release", "returned_at"])

    @cached_property
    def release_starts(self) -> dict[str, datetime]:
        """When each of the project's releases was first seen. Traffic with none is under the empty name."""
        seen = Series.objects.filter(project_id=self.project_id, first_seen__isnull=False)
        return dict(seen.values_list("release").annotate(first=models.Min("first_seen")))

    @cached_property
    def fixed_releases(self) -> frozenset[str] | None:
        """The release in which the group was resolved and those after it, or None if no release was named."""
        if not (self.resolved_release and self.resolved_at):
            return None
        return releases.from_on(self.resolved_release, self.release_starts, self.resolved_at)


class ErrorGroup(Named):
    """Execution errors of one type, whose messages are the same once masked and folded."""

    # In place of a message that retention or a session's deletion has removed.
    DELETED = "(deleted)"

    type = models.TextField()
    message = models.TextField()

    class Meta(Named.Meta):
        db_table = "error_group"


class Tool(Named):
    name = models.TextField()

    class Meta(Named.Meta):
        db_table = "tool"


class Toolset(Seen):
    """The tools offered in a request, stored once for all the attempts that offered them."""

    # One entry for each tool: its id, the estimated tokens of its definition, and a hash of that definition.
    tool_ids = ArrayField(models.BigIntegerField())
    tokens = ArrayField(models.IntegerField())
    digests = ArrayField(models.BigIntegerField(), null=True)
    # The definitions, as `ingest.storage.parts` stores them. They and the digests go when no longer needed.
    part_ids = ArrayField(models.BigIntegerField(), null=True)
    data = models.BinaryField(null=True)
    # When upkeep gave the definitions up. It deletes them a little later, unless ingest has taken them back.
    released_at = models.DateTimeField(null=True)

    class Meta(Seen.Meta):
        db_table = "toolset"


class DiskUse(models.Model):
    """The bytes that a project's bodies and tool definitions may take, and what upkeep last measured."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    budget = models.BigIntegerField(default=BODY_BUDGET_BYTES)
    used = models.BigIntegerField(default=0)
    # When `used` was last brought up to date, and when last counted in full.
    measured_at = models.DateTimeField(null=True)
    counted_at = models.DateTimeField(null=True)
    thinned_at = models.DateTimeField(null=True)
    # What was left when thinning ran out of bodies that it may take, if that was over the budget.
    unthinnable = models.BigIntegerField(default=0)
    # The free bytes on the database's disk, while they are few.
    disk_left = models.BigIntegerField(null=True)
    disk_critical = models.BooleanField(default=False)
    warned_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "disk_use"


class Loss(models.Model):
    """Records that never became attempts: rejected here, or dropped by an SDK before it could send them."""

    SDK = "sdk"
    # Refused calls that carried no record to store.
    OTHER_CALLS = "Other API calls"

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    source = models.TextField()
    key_name = models.TextField(db_default="")
    # For an SDK, its sender's id.
    reason = models.TextField()
    day = models.DateField()
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        db_table = "loss"
        constraints = [
            models.UniqueConstraint(fields=["project", "source", "key_name", "reason", "day"], name="loss_once")
        ]

    @classmethod
    def of_records(cls, project: Project) -> "models.QuerySet[Loss]":
        return cls.objects.filter(project=project).exclude(source=cls.OTHER_CALLS)


class ClockOffset(models.Model):
    """How far a sender's clock, or the times of its records, have lately been from our clock."""

    project = models.ForeignKey(Project, models.CASCADE)
    source = models.TextField()
    key_name = models.TextField()
    # Negative for a clock that is ahead.
    behind = models.DurationField()
    # The sender stated its time, so its records were moved by this much.
    corrected = models.BooleanField()
    # Its records look like live traffic, even if they came in one request.
    is_burst = models.BooleanField(default=True)
    records = models.BigIntegerField(default=0)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()

    class Meta:
        db_table = "clock_offset"

    @property
    def is_ahead(self) -> bool:
        return self.behind.total_seconds() < 0
