"""Celery wakes the jobs. Their work is in Postgres, so a lost or doubled message does no harm."""

import gc
import os

from celery import Celery
from django.conf import settings

from dashboard import jobs
from ingest.overload import heap

# Django's checks would load every page.
os.environ["CELERY_SKIP_CHECKS"] = "1"

app = Celery("toolvitals")
app.conf.update(
    broker_url=settings.BROKER_URL or "pgmq://database",
    broker_transport_options={"visibility_timeout": 600, "polling_interval": 1},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        name: {
            "task": "wake",
            "args": [name],
            "schedule": job.seconds_between_runs,
            "options": {"expires": 3 * job.seconds_between_runs},
        }
        for name, job in jobs.JOBS.items()
    },
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    # Celery would connect anew for each job. Reconnecting now and then frees the memory that a burst took in Postgres.
    CELERY_DB_REUSE_MAX=10,
)
if not settings.BROKER_URL:
    app.conf.broker_transport_options |= {
        "conn_string": settings.DATABASE_URL,
        "init_extension": False,
        "use_notify": True,
        "wait_time_seconds": 0,
        "pool_size": 4,
        "pool_timeout": 5,
    }


@app.task(name="wake")
def wake(name: str) -> None:
    if name in jobs.JOBS:
        jobs.run_alone(jobs.JOBS[name])
        # A full collection also empties Python's free lists, which keep a large round's memory in use.
        gc.collect()
        heap.trim()
