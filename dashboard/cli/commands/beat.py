import os
from argparse import ArgumentParser, Namespace

from dashboard.runtime import database


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with database.for_service():
        database.connection.close()
        schedule()
    return os.EX_OK


def schedule() -> None:
    from dashboard.config.celery import app

    app.Beat(quiet=True).run()
