import os
from argparse import ArgumentParser, Namespace

from django.utils import timezone

from dashboard.runtime import database

_JOB = "demo"


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with database.ready():
        from dashboard.demo import filling
        from dashboard.metrics.models import JobRun

        # Remembered apart from the project, so that a deleted demo stays deleted.
        if not JobRun.objects.filter(name=_JOB).exists():
            started, project = timezone.now(), filling.create()
            filling.fill(project, project.created_at)
            JobRun(_JOB, timezone.now(), (timezone.now() - started).total_seconds()).save()
    return os.EX_OK
