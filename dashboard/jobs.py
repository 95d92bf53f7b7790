"""The periodic jobs: their one table, running each in one place at a time, and whether the figures are current."""

import logging
import os
import socket
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext_noop

from ingest.storage import sql
from ingest.storage.queries.changes import SOURCES

if TYPE_CHECKING:
    from ingest.models import Project

logger = logging.getLogger(__name__)

STALLED_AFTER = timedelta(seconds=60)


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    seconds_between_runs: int
    # A dotted path, since the jobs' own modules read this one. The function is given the time, and may return
    # seconds to rest before any worker runs it again.
    function: str
    # The job shares out its own work, so each worker may run it once at a time.
    in_each_worker: bool = False

    def finished_at(self) -> datetime | None:
        return next((run.finished_at for run in last_runs() if run.name == self.name), None)


ROLLUPS = Job("rollups", gettext_noop("Rollups"), 2, "dashboard.rollups.folding.run", in_each_worker=True)
EVALUATION = Job(
    "evaluation", gettext_noop("Checking alert rules"), 2, "dashboard.alerts.evaluate.job.run", in_each_worker=True
)
DELIVERY = Job("delivery", gettext_noop("Sending alerts"), 2, "dashboard.alerts.notify.outbox.run")
UPKEEP = Job("upkeep", gettext_noop("Retention, repricing and rebuilds"), 30, "dashboard.upkeep.job.run")
JOBS = {job.name: job for job in (ROLLUPS, EVALUATION, DELIVERY, UPKEEP)}


class LastRun(NamedTuple):
    name: str
    finished_at: datetime
    seconds: float


def last_runs() -> list[LastRun]:
    """Of the jobs above. The table may also name jobs of an older release."""
    rows = sql.rows("SELECT name, finished_at, seconds FROM job_run ORDER BY name")
    return [LastRun(*row) for row in rows if row[0] in JOBS]


def run_alone(job: Job) -> None:
    """Runs the job, unless some worker is already in it."""
    # The processes of a worker have one parent.
    lock = {"job": f"{job.name} {socket.gethostname()} {os.getppid()}" if job.in_each_worker else job.name}
    try:
        connection.close_if_unusable_or_obsolete()
        if not sql.rows("SELECT pg_try_advisory_lock(hashtext(%(job)s))", lock)[0][0]:
            return
        try:
            started = timezone.now()
            rest = import_string(job.function)(started)
            finished = timezone.now()
            sql.run(
                """INSERT INTO job_run (name, finished_at, seconds) VALUES (%(name)s, %(finished_at)s, %(seconds)s)
                   ON CONFLICT (name) DO UPDATE SET finished_at = excluded.finished_at, seconds = excluded.seconds""",
                LastRun(job.name, finished, (finished - started).total_seconds())._asdict(),
            )
            time.sleep(rest or 0)
        finally:
            sql.run("SELECT pg_advisory_unlock(hashtext(%(job)s))", lock)
    except (OperationalError, InterfaceError) as error:
        logger.warning("%s will run again: %s", job.title, str(error).partition("\n")[0])
        connection.close()


@dataclass(frozen=True)
class RollupStatus:
    project_id: int
    rolled_up_at: datetime | None
    stalled: bool

    @cached_property
    def pending(self) -> int:
        """Changes that are committed and not yet in the rollups."""
        return sum(source.pending(self.project_id) for source in SOURCES)


def status(project: "Project", now: datetime) -> RollupStatus:
    finished = ROLLUPS.finished_at()
    return RollupStatus(project.pk, finished, now - (finished or project.created_at) > STALLED_AFTER)
