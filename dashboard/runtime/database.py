"""Gets a command to the point where Django is set up on a database with the right schema."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
import psycopg
from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from pgmq import install_pgmq_from_sql

from dashboard.audit import origins
from dashboard.config import environment
from dashboard.config.environment import SetupError
from dashboard.runtime.bootstrap import locate_database
from ingest.storage import sql

_OLDEST_POSTGRES = 15
MIGRATION_LOCK = "hashtext('toolvitals.migrate')"


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def connected(*, exclusive: bool = False, long_running: bool = False) -> Iterator[None]:
    """Sets Django up on the database that `locate_database` finds."""
    with locate_database(exclusive=exclusive, long_running=long_running), ExitStack() as stack:
        django.setup()
        try:
            connection.ensure_connection()
        except DatabaseError as error:
            raise SetupError(
                f"Cannot reach the database ({first_line(error)}). Check TOOLVITALS_DATABASE_URL."
            ) from error
        stack.callback(connection.close)
        if not long_running:
            stack.enter_context(origins.acting(origins.command_line()))
        if connection.get_database_version() < (_OLDEST_POSTGRES,):
            raise SetupError(f"Toolvitals needs Postgres {_OLDEST_POSTGRES} or later. Check TOOLVITALS_DATABASE_URL.")
        if connection.connection.info.parameter_status("server_encoding") != "UTF8":
            raise SetupError("The database is not in UTF-8. Make one with `createdb -E UTF8 -T template0`.")
        try:
            yield
        except OperationalError as error:
            raise SetupError(f"The database failed ({first_line(error)}). Run the command again.") from error


@contextmanager
def ready() -> Iterator[None]:
    """As `connected`, with the schema brought up to date."""
    with connected():
        migrate()
        yield


@contextmanager
def for_service() -> Iterator[None]:
    """As `ready`, for a long-running process, which must also have the right secret key."""
    with connected(long_running=True):
        from dashboard.accounts import secret_key

        migrate()
        secret_key.check()
        yield


def migrate() -> None:
    # Several machines may start at once.
    sql.run(f"SELECT pg_advisory_lock({MIGRATION_LOCK})")
    executor = MigrationExecutor(connection)
    if unknown := executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        raise SetupError(
            f"The database is newer than this Toolvitals (it has {'.'.join(max(unknown))}). Upgrade Toolvitals."
        )
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        require_right_to_create()
        # A new database takes a second, but a large one can take minutes, so each migration is named as it starts.
        if is_upgrade := bool(executor.loader.applied_migrations):
            print("Upgrading the database. A large one takes a while.", file=sys.stderr)
        call_command("migrate", verbosity=int(is_upgrade), stdout=sys.stderr, skip_checks=True)
    [(lacks_queue,)] = sql.rows("SELECT to_regnamespace('pgmq') IS NULL")
    if lacks_queue and not environment.broker_url():
        require_right_to_create()
        with psycopg.connect(environment.database_url()) as own:
            install_pgmq_from_sql(conn=own)
    sql.run(f"SELECT pg_advisory_unlock({MIGRATION_LOCK})")


def require_right_to_create() -> None:
    [rights] = sql.rows(
        "SELECT has_schema_privilege(current_schema(), 'CREATE'), has_database_privilege(current_database(), 'CREATE')"
    )
    if not all(rights):
        raise SetupError("The user in TOOLVITALS_DATABASE_URL may not create tables. Make it the database's owner.")
