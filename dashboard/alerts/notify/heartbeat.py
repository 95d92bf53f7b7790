"""Calls the operator's heartbeat URL each minute while alerts work, so that its monitor notices when they stop."""

import logging
from datetime import datetime, timedelta
from http.client import HTTPException

from django.conf import settings

from dashboard import jobs
from dashboard.alerts import background
from dashboard.alerts.channels import network, posting

logger = logging.getLogger(__name__)

_last_sent: dict[str, datetime] = {}


def _call() -> None:
    try:
        if not 200 <= (status := posting.post(settings.HEARTBEAT_URL, b"{}").status) < 300:
            logger.warning("The heartbeat URL answered HTTP %s", status)
    except (OSError, HTTPException, network.ForbiddenAddress) as error:
        logger.warning("The heartbeat was not sent: %s", error)


def send_if_due(now: datetime) -> None:
    """The evaluation job calls this, so only the other two jobs that alerts depend on need checking."""
    url = settings.HEARTBEAT_URL
    if not url or (url in _last_sent and now - _last_sent[url] < timedelta(minutes=1)):
        return
    finished = (job.finished_at() for job in (jobs.ROLLUPS, jobs.DELIVERY))
    if all(at and now - at <= jobs.STALLED_AFTER for at in finished):
        _last_sent[url] = now
        background.start("Sending the heartbeat", _call)
