import gc
import os
import warnings
from argparse import ArgumentParser, Namespace
from importlib import import_module

from celery.exceptions import SecurityWarning
from django.db import connection
from django.utils.module_loading import import_string

from dashboard.runtime import database

_CELERY_MODULES = ("celery.bin.celery", "celery.apps.worker", "celery.apps.beat", "celery.concurrency.prefork")


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with database.for_service():
        connection.close()
        load()
        work()
    return os.EX_OK


def load() -> None:
    """Imports Celery and the jobs once, for the processes that are forked later."""
    from dashboard.jobs import JOBS

    for job in JOBS.values():
        import_string(job.function)
    for name in _CELERY_MODULES:
        import_module(name)
    gc.freeze()


def work() -> None:
    from dashboard.config.celery import app

    # Its warning about root concerns pickled messages, and we accept only JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    # A job never runs twice at once, so while delivery and upkeep are both slow, a third process does the rest.
    options = ["--concurrency=3", "--without-gossip", "--without-mingle"]
    app.worker_main(["--quiet", "worker", "--pool=prefork", "--without-heartbeat", *options])
