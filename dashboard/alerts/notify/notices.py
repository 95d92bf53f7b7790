"""Messages about Toolvitals itself, such as a disk that is filling. No silence holds them back."""

import uuid
from collections.abc import Sequence
from datetime import datetime

from django.conf import settings
from django.utils.translation import gettext as _

from dashboard.alerts.channels.base import Message
from dashboard.alerts.models import Severity
from dashboard.alerts.notify import outbox
from dashboard.text.links import page_url
from ingest.models import Project


def send(
    project: Project,
    topic: str,
    title: str,
    facts: Sequence[tuple[str, str]],
    now: datetime,
    *,
    critical: bool = False,
    over: bool = False,
) -> None:
    """Queues one message per call, so call it when something changes. `over` ends the topic's earlier notices.

    Give the ending the same `critical` as the worst notice, so that it reaches the same channels.
    """
    url = settings.PUBLIC_URL + page_url(project, "system")
    severity = Severity.CRITICAL if critical else Severity.WARNING
    message = Message(
        event="notice_resolved" if over else "notice",
        key=uuid.uuid5(uuid.NAMESPACE_URL, f"{url}#{topic}").hex,
        at=now,
        severity=severity,
        title=title,
        facts=[(_("Where"), project.name), *facts],
        links=[(_("System"), url)],
        data={"project": project.name, "topic": topic, "severity": severity, "summary": title, "url": url},
    )
    for channel in project.channels.all():
        if critical or not channel.critical_only:
            outbox.queue(channel, message, now)
