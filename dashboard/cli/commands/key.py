import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from dashboard.runtime import database
from ingest.core.limits import LABEL_LENGTH
from ingest.scopes import SCOPES


def project_name(text: str) -> str:
    if not (text.strip() and text.isprintable() and len(text) <= LABEL_LENGTH):
        raise ArgumentTypeError(f"a project's name is 1 to {LABEL_LENGTH} printable characters")
    return text.strip()


def _scopes(text: str) -> list[str]:
    chosen = {scope.strip().lower() for scope in text.split(",")} - {""}
    if not chosen or chosen - set(SCOPES):
        raise ArgumentTypeError(f"choose from {', '.join(SCOPES)}, with commas between them")
    return [scope for scope in SCOPES if scope in chosen]


def configure(parser: ArgumentParser) -> None:
    create = parser.add_subparsers(required=True, metavar="ACTION").add_parser("create", help="print a new key")
    create.add_argument("--project", required=True, type=project_name, metavar="NAME", help="created if needed")
    create.add_argument("--scopes", type=_scopes, default=["ingest"], help=f"{','.join(SCOPES)} (default: ingest)")
    create.add_argument("--name", default="Command line", help="a label for the list of keys")


def run(args: Namespace) -> int:
    with database.ready():
        from ingest.models import ApiKey, Project

        print(ApiKey.issue(Project.named(args.project), args.name[:100], args.scopes))
    return os.EX_OK
