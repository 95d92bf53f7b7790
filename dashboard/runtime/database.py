"""Gets a command to the point where Django is set up on a database with the right schema."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
import psycopg
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from pgmq import install_pgmq_from_sql

from dashboard.config import environment
from dashboard.config.environment import SetupError
from dashboard.runtime.postgres import EmbeddedPostgres, try_lock

_OLDEST_POSTGRES = 15


@contextmanager
def reach(*, alone: bool = False) -> Iterator[EmbeddedPostgres | None]:
    """Sets Django up on the outside database, else the embedded one, which runs for this block if no one else runs it.

    Yields the embedded server if it was started here. With `alone`, the data folder must not be in use.
    """
    environment.validate()
    os.environ["TOOLVITALS_SECRET_KEY"] = environment.secret_key()
    with ExitStack() as stack:
        started = None
        if not environment.database_url():
            postgres = EmbeddedPostgres()
            if try_lock(stack.enter_context((postgres.folder / "lock").open("w"))):
                stack.callback(postgres.stop)
                postgres.start()
                started = postgres
            elif alone or not postgres.wait_until_ready(60):
                raise SetupError(
                    f"Another Toolvitals is using {postgres.folder}. Stop it, or set TOOLVITALS_DATA_DIR to another folder."
                )
            os.environ["TOOLVITALS_DATABASE_URL"] = postgres.url
        os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.config.settings"
        try:
            django.setup()
            connection.ensure_connection()
        except (OperationalError, psycopg.ProgrammingError) as error:
            reason = str(error).splitlines()[0]
            raise SetupError(f"Cannot reach the database ({reason}). Check TOOLVITALS_DATABASE_URL.") from error
        stack.callback(connection.close)
        if connection.get_database_version() < (_OLDEST_POSTGRES,):
            raise SetupError(f"Toolvitals needs Postgres {_OLDEST_POSTGRES} or later. Check TOOLVITALS_DATABASE_URL.")
        yield started


@contextmanager
def ready(*, alone: bool = False) -> Iterator[EmbeddedPostgres | None]:
    """As `reach`, with the schema brought up to date."""
    with reach(alone=alone) as started:
        migrate()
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
            call_command("migrate", verbosity=0, skip_checks=True)
        cursor.execute("SELECT to_regnamespace('pgmq') IS NULL")
        if cursor.fetchone()[0] and not environment.broker_url():
            install_pgmq_from_sql(dsn=environment.database_url())
        cursor.execute("SELECT pg_advisory_unlock(hashtext('toolvitals.migrate'))")
