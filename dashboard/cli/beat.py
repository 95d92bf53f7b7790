import os
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext

from django.db import connection

from dashboard.runtime import database
from dashboard.runtime.supervisor import is_supervised


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with nullcontext() if is_supervised() else database.for_service():
        connection.close()
        # The settings are loaded by now. If Celery saw this, it would load every model and page too.
        del os.environ["DJANGO_SETTINGS_MODULE"]
        from dashboard.config.celery import app

        app.Beat(quiet=True).run()
    return os.EX_OK
