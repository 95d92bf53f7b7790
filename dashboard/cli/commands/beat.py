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
    # Django's checks would load every page.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    from dashboard.config.celery import app

    app.Beat(quiet=True).run()
