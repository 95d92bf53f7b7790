import os
from argparse import ArgumentParser, Namespace

from django.db import connection

from dashboard.runtime import database


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with database.for_service():
        from dashboard.config.celery import app

        connection.close()
        app.Beat(quiet=True).run()
    return os.EX_OK
