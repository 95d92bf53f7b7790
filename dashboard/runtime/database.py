"""Gets a command to the point where Django is set up on a database with the right schema."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
import psycopg
from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from pgmq import install_pgmq_from_sql

from dashboard.config import environment
from dashboard.config.environment import SetupError
from dashboard.runtime.postgres import EmbeddedPostgres, try_lock, wait_until

_OLDEST_POSTGRES = 15


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def reach(*, alone: bool = False, lasting: bool = False) -> Iterator[EmbeddedPostgres | None]:
    """Sets Django up on the outside database, else the embedded one, which runs for this block if no one else runs it.

    Yields the embedded server if it was started here. With `alone`, the data folder must not be in use. A `lasting`
    command runs until it is stopped.
    """
    environment.validate()
    os.environ["TOOLVITALS_SECRET_KEY"] = environment.secret_key()
    with ExitStack() as stack:
        started = None if environment.database_url() else stack.enter_context(_embedded(alone, lasting))
        os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.config.settings"
        django.setup()
        try:
            connection.ensure_connection()
        except DatabaseError as error:
            raise SetupError(
                f"Cannot reach the database ({first_line(error)}). Check TOOLVITALS_DATABASE_URL."
            ) from error
        stack.callback(connection.close)
        if connection.get_database_version() < (_OLDEST_POSTGRES,):
            raise SetupError(f"Toolvitals needs Postgres {_OLDEST_POSTGRES} or later. Check TOOLVITALS_DATABASE_URL.")
        if connection.connection.info.parameter_status("server_encoding") != "UTF8":
            raise SetupError("The database is not in UTF-8. Make one with `createdb -E UTF8 -T template0`.")
        try:
            yield started
        except OperationalError as error:
            raise SetupError(f"The database failed ({first_line(error)}). Run the command again.") from error


@contextmanager
def _embedded(alone: bool, lasting: bool) -> Iterator[EmbeddedPostgres | None]:
    postgres = EmbeddedPostgres()
    with (postgres.folder / "lock").open("w") as owner, (postgres.folder / "guests.lock").open("w") as guests:
        if not lasting:
            fcntl.flock(guests, fcntl.LOCK_SH)
        found = wait_until(lambda: try_lock(owner) or (not alone and postgres.is_ready()), 0 if alone else 60)
        owned = try_lock(owner)
        if not (found or owned):
            raise SetupError(
                f"Another Toolvitals is using {postgres.folder}. Stop it, or set TOOLVITALS_DATA_DIR to another folder."
            )
        try:
            if owned:
                postgres.start()
            os.environ["TOOLVITALS_DATABASE_URL"] = postgres.url
            yield postgres if owned else None
            if owned and not lasting:
                # Another short command, such as a second import, may still be using our Postgres.
                fcntl.flock(guests, fcntl.LOCK_EX)
        finally:
            postgres.stop()


@contextmanager
def ready() -> Iterator[None]:
    """As `reach`, with the schema brought up to date."""
    with reach():
        migrate()
        yield


@contextmanager
def for_service(*, alone: bool = False) -> Iterator[EmbeddedPostgres | None]:
    """As `ready`, for a part of the running product."""
    with reach(alone=alone, lasting=True) as started:
        from dashboard.accounts import secret_key

        migrate()
        secret_key.check()
        yield started


def migrate() -> None:
    with connection.cursor() as cursor:
        # Several machines may start at once.
        cursor.execute("SELECT pg_advisory_lock(hashtext('toolvitals.migrate'))")
        executor = MigrationExecutor(connection)
        if unknown := executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
            raise SetupError(
                f"The database is newer than this Toolvitals (it has {'.'.join(max(unknown))}). Upgrade Toolvitals."
            )
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            require_right_to_create()
            call_command("migrate", verbosity=0, skip_checks=True)
        cursor.execute("SELECT to_regnamespace('pgmq') IS NULL")
        if cursor.fetchone()[0] and not environment.broker_url():
            require_right_to_create()
            with psycopg.connect(environment.database_url()) as own:
                install_pgmq_from_sql(conn=own)
        cursor.execute("SELECT pg_advisory_unlock(hashtext('toolvitals.migrate'))")


def require_right_to_create() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT has_schema_privilege(current_schema(), 'CREATE')
                  AND has_database_privilege(current_database(), 'CREATE')"""
        )
        if not cursor.fetchone()[0]:
            raise SetupError("The user in TOOLVITALS_DATABASE_URL may not create tables. Make it the database's owner.")
