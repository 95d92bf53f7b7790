import os
from argparse import ArgumentParser, Namespace

from dashboard.runtime import database


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    with database.ready():
        print("The database is up to date.")
    return os.EX_OK
