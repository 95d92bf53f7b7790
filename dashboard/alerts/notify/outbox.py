"""Sends queued messages at least once: a duplicate before a miss.

A sender leases a channel, sends outside any transaction, then records the answer. If it dies, the lease runs out and
the message goes again under the same id. Each channel has a thread of its own, so one that hangs holds up nothing.
"""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

import msgspec
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.alerts import background
from dashboard.alerts.channels import sending
from dashboard.alerts.channels.base import Message, SendResult
from dashboard.alerts.channels.network import DEADLINE_SECONDS
from dashboard.alerts.channels.receivers import RECEIVERS
from dashboard.alerts.models import OPEN, Channel, Delivery, Incident
from dashboard.alerts.notify import messages
from dashboard.alerts.notify.messages import Announcement
from ingest.models import Project

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=2 * DEADLINE_SECONDS)
TRIED_FOR = timedelta(days=1)
LOG_KEPT = timedelta(days=30)
# The last is repeated.
_SECONDS_TO_RETRY = (5, 15, 30, 60, 120, 300, 600)
_LONGEST_PAUSE = 3600
_CURRENT_FOR = timedelta(seconds=30)
_WAITING = Delivery.State.WAITING

_connections = threading.BoundedSemaphore(4)


def queue(channel: Channel, message: Message, now: datetime, about: Announcement | None = None) -> None:
    if not channel.project.is_demo:
        stored = {"message": msgspec.to_builtins(message), "announcement": msgspec.to_builtins(about)}
        channel.deliveries.create(incident_id=about.thread if about else None, queued_at=now, due_at=now, **stored)
        channel.deliveries.filter(queued_at__lt=now - LOG_KEPT).exclude(state=_WAITING).delete()


def queue_test(channel: Channel, now: datetime) -> None:
    Channel.objects.filter(pk=channel.pk).update(gone=False)
    queue(channel, messages.test(channel, uuid.uuid4().hex, now), now)


def resend(delivery: Delivery, now: datetime) -> None:
    """With what followed it about the same incident, so that the receiver ends up in the right state."""
    same = delivery.channel.deliveries.filter(incident=delivery.incident_id, pk__gte=delivery.pk)
    if not delivery.incident_id:
        same = same.filter(pk=delivery.pk)
    Channel.objects.filter(pk=delivery.channel_id).update(gone=False)
    same.update(state=_WAITING, queued_at=now, due_at=now, tries=0)


def counts(project: Project, since: datetime) -> dict[tuple[int, str], int]:
    """By channel and state: the messages queued since then, and all that are waiting."""
    found = Delivery.objects.filter(Q(queued_at__gte=since) | Q(state=_WAITING), channel__project=project)
    return {
        (channel, state): count for channel, state, count in found.values_list("channel", "state").annotate(Count("pk"))
    }


def _ready(now: datetime) -> QuerySet[Delivery]:
    earlier = Delivery.objects.filter(
        state=_WAITING, channel=OuterRef("channel"), message__key=OuterRef("message__key"), pk__lt=OuterRef("pk")
    )
    return Delivery.objects.filter(~Exists(earlier), state=_WAITING, due_at__lte=now)


def claim(channel_id: int, now: datetime) -> Delivery | None:
    with transaction.atomic():
        free = Channel.objects.filter(pk=channel_id, busy_until__lte=now)
        channel = free.select_for_update(skip_locked=True, no_key=True).first()
        delivery = _ready(now).filter(channel=channel).order_by("pk").first() if channel else None
        if not (channel and delivery):
            return None
        channel.busy_until = now + LEASE
        channel.save(update_fields=["busy_until"])
        delivery.channel, delivery.tries, delivery.tried_at = channel, delivery.tries + 1, now
        delivery.save(update_fields=["tries", "tried_at"])
    _bring_up_to_date(delivery, now)
    return delivery


def record(delivery: Delivery, answer: SendResult, now: datetime) -> None:
    channel, delivered = delivery.channel, answer.outcome == "delivered"
    asked = min(answer.pause, _LONGEST_PAUSE)
    backoff = _SECONDS_TO_RETRY[min(delivery.tries, len(_SECONDS_TO_RETRY)) - 1]
    is_open = Incident.objects.filter(pk=delivery.incident_id or 0, state__in=OPEN).exists()
    # Whoever pressed the test button is waiting for an answer.
    is_test = delivery.message["event"] == "test"
    again = answer.outcome == "retry" and not is_test and (now - delivery.queued_at < TRIED_FOR or is_open)
    state = Delivery.State.DELIVERED if delivered else _WAITING if again else Delivery.State.FAILED
    with transaction.atomic():
        # If the lease ran out and another sender took over, the outcome is for that one to record.
        if not Channel.objects.filter(pk=channel.pk, busy_until=channel.busy_until).update(
            busy_until=now + timedelta(seconds=max(asked, RECEIVERS[channel.kind].seconds_apart)),
            failing_since=None if delivered else channel.failing_since or now,
            last_error="" if delivered else answer.text,
            **{"gone": True} if answer.outcome == "gone" else {},
        ):
            return
        due = now + timedelta(seconds=max(asked, backoff))
        Delivery.objects.filter(pk=delivery.pk).update(state=state, due_at=due, answer=answer.text)
        if delivered and channel.failing_since:
            channel.retry_undelivered(now)


def _bring_up_to_date(delivery: Delivery, now: datetime) -> None:
    """A message that has waited is made again, so that it is true when it is sent."""
    queued = msgspec.convert(delivery.message, Message)
    if not delivery.announcement:
        return
    alerts = delivery.channel.deliveries.filter(incident=delivery.incident_id, message__event="firing")
    missed = set(alerts.values_list("state", flat=True)) == {Delivery.State.FAILED}
    if now - queued.at < _CURRENT_FOR and not missed:
        return
    try:
        message = messages.compose(msgspec.convert(delivery.announcement, Announcement), now, missed=missed)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("Delivery %s could not be brought up to date, and goes as it was queued", delivery.pk)
        return
    delivery.message = msgspec.to_builtins(msgspec.structs.replace(message, at=queued.at))
    delivery.save(update_fields=["message"])


def attempt(delivery: Delivery) -> SendResult:
    """Makes no query."""
    channel = delivery.channel
    if channel.gone:
        return SendResult(
            "failed", _("Not sent: the receiver said that this address is gone. Change it, or send a test.")
        )
    return sending.send(channel, msgspec.convert(delivery.message, Message), f"msg_{delivery.token.hex}")


@contextmanager
def _database() -> Iterator[None]:
    """However many senders there are, few have a connection, and none has one while it waits for a receiver."""
    with _connections:
        try:
            yield
        finally:
            connection.close()


def _drain(channel_id: int) -> None:
    """Sends what is due on one channel, until its rate limit asks for a pause."""
    while True:
        with _database():
            delivery = claim(channel_id, timezone.now())
        if not delivery:
            return
        answer = attempt(delivery)
        with _database():
            record(delivery, answer, timezone.now())


def run(now: datetime) -> None:
    """Starts a sender for each channel with something due, and does not wait for it."""
    for channel_id in _ready(now).filter(channel__busy_until__lte=now).values_list("channel", flat=True).distinct():
        background.start(f"Sending to channel {channel_id}", partial(_drain, channel_id))
