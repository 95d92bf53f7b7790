import os
from argparse import ArgumentParser, Namespace

from dashboard.runtime import database


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--new-secret-key",
        action="store_true",
        help="go on with this machine's secret key: logins end, and alert channels need their settings again",
    )


def run(args: Namespace) -> int:
    with database.ready():
        from dashboard.accounts import secret_key

        if args.new_secret_key:
            secret_key.adopt()
        print("The database is up to date.")
    return os.EX_OK
