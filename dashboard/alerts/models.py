"""Rules, the incidents they open, and the channels and deliveries that tell people."""

import uuid
from datetime import datetime, timedelta

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ingest.models import Project

WEEK_MINUTES = 7 * 24 * 60
_WITHIN_A_WEEK = [MinValueValidator(1), MaxValueValidator(WEEK_MINUTES)]


class Severity(models.TextChoices):
    WARNING = "warning"
    CRITICAL = "critical"


class Channel(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="channels")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20)
    # The address and secrets, encrypted.
    sealed = models.TextField()
    host = models.TextField()
    critical_only = models.BooleanField(default=False)
    # A sender's lease, or the pause that the receiver's rate limit asks for.
    busy_until = models.DateTimeField(default=timezone.now)
    failing_since = models.DateTimeField(null=True)
    last_error = models.TextField(default="")
    # The receiver said that this address no longer exists.
    gone = models.BooleanField(default=False)

    class Meta:
        db_table = "channel"
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    def retry_undelivered(self, now: datetime) -> None:
        """For when it works again: what is waiting goes at once, and so do refused alerts that are still open."""
        refused = Q(state=Delivery.State.FAILED, message__event="firing", incident__state__in=OPEN)
        self.deliveries.filter(refused | Q(state=Delivery.State.WAITING)).update(
            state=Delivery.State.WAITING, due_at=now
        )


class Rule(models.Model):
    class Baseline(models.TextChoices):
        BOTH = "both", _("Its own past and its predecessor")
        PAST = "past", _("Its own past")
        PREDECESSOR = "predecessor", _("The version or release before it")

    project = models.ForeignKey(Project, models.CASCADE, related_name="rules")
    name = models.CharField(max_length=100)
    # A key of `conditions.kinds.CONDITIONS`.
    kind = models.CharField(max_length=20, default="threshold")
    metric = models.CharField(max_length=60, blank=True)
    above = models.FloatField(null=True, blank=True)
    below = models.FloatField(null=True, blank=True)
    clear_at = models.FloatField(null=True, blank=True)
    baseline = models.CharField(max_length=20, choices=Baseline, default=Baseline.BOTH)
    # The dimensions whose values are judged apart.
    per = ArrayField(models.TextField(), default=list, blank=True)
    filters = models.JSONField(default=dict, blank=True)
    window_minutes = models.PositiveIntegerField(default=15, validators=_WITHIN_A_WEEK)
    min_attempts = models.PositiveIntegerField(default=20)
    hold_minutes = models.PositiveIntegerField(default=0, validators=[MaxValueValidator(WEEK_MINUTES)])
    remind_minutes = models.PositiveIntegerField(null=True, blank=True, validators=_WITHIN_A_WEEK)
    severity = models.CharField(max_length=10, choices=Severity, default=Severity.WARNING)
    every_channel = models.BooleanField(default=True)
    channels = models.ManyToManyField(Channel, blank=True, db_table="rule_channel")
    enabled = models.BooleanField(default=True)
    # The project started with it, and no one has changed when it fires.
    is_default = models.BooleanField(default=False)

    class Meta:
        db_table = "rule"
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def window(self) -> timedelta:
        return timedelta(minutes=self.window_minutes)


class Evaluation(models.Model):
    """When a worker last began on a project's rules. Workers share out the projects by it."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    started_at = models.DateTimeField()

    class Meta:
        db_table = "evaluation"


class State(models.TextChoices):
    # The condition holds, but not yet for the rule's hold time. No one sees such an incident.
    PENDING = "pending"
    FIRING = "firing"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


OPEN = (State.FIRING, State.ACKNOWLEDGED)


class Ending(models.TextChoices):
    RECOVERED = "recovered"
    ROLLED_BACK = "rolled_back"
    BY_HAND = "by_hand"
    ACCEPTED = "accepted"
    # An upgrade gave two providers one name.
    MERGED = "merged"
    RULE_CHANGED = "rule_changed"
    RULE_OFF = "rule_off"
    RULE_DELETED = "rule_deleted"


class Incident(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="incidents", db_index=False)
    rule = models.ForeignKey(Rule, models.SET_NULL, null=True, related_name="incidents")
    rule_name = models.TextField()
    kind = models.CharField(max_length=20)
    # Tells the rule's segments apart. Emptied when the rule comes to watch something else.
    key = models.TextField()
    labels = models.JSONField(default=dict)
    filters = models.JSONField(default=dict)
    state = models.CharField(max_length=20, choices=State)
    severity = models.CharField(max_length=10, choices=Severity)
    # A `Reading` and a `Diagnosis`, as they were when it fired.
    reading = models.JSONField(default=dict)
    diagnosis = models.JSONField(default=dict)
    # An open incident's newest `Figure`.
    latest = models.JSONField(null=True)
    measured_at = models.DateTimeField(null=True)
    final_value = models.FloatField(null=True)
    # When the trouble itself began and ended, which is before it fired and resolved.
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    noticed_at = models.DateTimeField()
    fired_at = models.DateTimeField(null=True)
    reminded_at = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)
    # An `Ending`, once it is resolved.
    ending = models.CharField(max_length=20, default="")
    # The first incident with the same cause. People hear of them as one.
    leader = models.ForeignKey("self", models.SET_NULL, null=True, related_name="followers")
    # A `routing.Notified` for each channel, by id, that has heard of it and has yet to hear the end of its thread.
    notified = models.JSONField(default=dict)
    # Its name at receivers, which must be unique across installations.
    token = models.UUIDField(default=uuid.uuid4)

    class Meta:
        db_table = "incident"
        indexes = [models.Index(fields=["project", "state"], name="incident_by_state")]
        constraints = [
            models.UniqueConstraint(fields=["rule", "key"], condition=~Q(state="resolved"), name="incident_once")
        ]

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def place(self) -> dict[str, str]:
        """Its own labels, and those that nearly all of the trouble shared when it fired."""
        return self.diagnosis.get("where", {}) | self.labels

    @property
    def cause_id(self) -> int:
        return self.leader_id or self.pk

    def with_same_cause(self) -> "models.QuerySet[Incident]":
        """Itself included."""
        return Incident.objects.filter(Q(pk=self.cause_id) | Q(leader=self.cause_id)).order_by("pk")


class Event(models.Model):
    """A line in an incident's timeline. `wording.event_text` makes the sentence."""

    class Code(models.TextChoices):
        FIRED = "fired"
        SEVERITY = "severity"
        ACKNOWLEDGED = "acknowledged"
        REMINDED = "reminded"
        SILENCED = "silenced"
        UNSILENCED = "unsilenced"
        RESOLVED = "resolved"
        # A sentence that the first release stored.
        TEXT = "text"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="events")
    at = models.DateTimeField()
    code = models.CharField(max_length=20, default="text")
    params = models.JSONField(default=dict)

    class Meta:
        db_table = "incident_event"
        ordering = ["at", "pk"]


class Silence(models.Model):
    """Holds back alerts and reminders. Incidents still open and close, and the end of an announced one is sent."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="silences")
    rule = models.ForeignKey(Rule, models.CASCADE, null=True, blank=True)
    # With an incident, it covers only that one and later ones of the same segment.
    incident = models.ForeignKey(Incident, models.CASCADE, null=True)
    labels = models.JSONField(default=dict, blank=True)
    until = models.DateTimeField()
    reason = models.CharField(max_length=200, blank=True)
    author = models.TextField()

    class Meta:
        db_table = "silence"
        ordering = ["until"]

    def covers(self, incident: Incident) -> bool:
        if self.incident and self.incident.key != incident.key:
            return False
        return self.rule_id in (None, incident.rule_id) and self.labels.items() <= incident.place.items()


class Delivery(models.Model):
    """One message to one channel: the outbox, and afterwards the log."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DELIVERED = "delivered"
        FAILED = "failed"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    # The first of its thread. A test or a notice has none.
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="deliveries")
    token = models.UUIDField(default=uuid.uuid4)
    # A `Message` as it was last sent, and the `Announcement` from which a later try makes it again.
    message = models.JSONField()
    announcement = models.JSONField(null=True)
    state = models.CharField(max_length=20, choices=State, default=State.WAITING)
    queued_at = models.DateTimeField()
    due_at = models.DateTimeField()
    tries = models.PositiveIntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    answer = models.TextField(default="")

    class Meta:
        db_table = "delivery"
        indexes = [models.Index(fields=["channel", "due_at"], condition=Q(state="waiting"), name="delivery_waiting")]
