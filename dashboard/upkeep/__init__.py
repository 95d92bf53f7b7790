"""The slow periodic job: repricing, retention and pruning."""

from datetime import datetime, timedelta

from django.contrib.sessions.models import Session

from dashboard.metrics import rollups
from dashboard.metrics.models import Arrival
from ingest.models import Loss, Project
from ingest.storage.repricing import reprice

_LOGS_KEPT = timedelta(days=7)
# Time for requests that began under the old prices to commit.
_PRICES_SETTLE = timedelta(seconds=5)


def run(now: datetime) -> None:
    for project in Project.objects.filter(reprice_due=True, changed_at__lt=now - _PRICES_SETTLE):
        reprice(project)
        Project.objects.filter(pk=project.pk, prices=project.prices).update(reprice_due=False)
    rollups.prune_minutes(now)
    Arrival.objects.filter(minute__lt=now - _LOGS_KEPT).delete()
    Loss.objects.filter(last_at__lt=now - _LOGS_KEPT).delete()
    Session.objects.filter(expire_date__lt=now).delete()
