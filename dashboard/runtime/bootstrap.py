"""Puts the database's address and the secret key in the environment. Django reads them from there."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from dashboard.config import environment, sign_on
from dashboard.config.environment import SetupError
from dashboard.runtime.postgres import EmbeddedPostgres, try_lock, wait_until


@contextmanager
def locate_database(*, exclusive: bool = False, long_running: bool = False) -> Iterator[EmbeddedPostgres | None]:
    """Uses the outside database if one is set. Otherwise starts the embedded one for this block, unless it is running.

    Yields the embedded server if it was started here. With `exclusive`, the data folder must not be in use. A command
    that is not `long_running` waits for other short commands before it stops Postgres.
    """
    environment.validate()
    sign_on.validate()
    os.environ["TOOLVITALS_SECRET_KEY"] = environment.secret_key()
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.config.settings"
    with nullcontext() if environment.database_url() else _embedded(exclusive, long_running) as started:
        yield started


@contextmanager
def _embedded(exclusive: bool, long_running: bool) -> Iterator[EmbeddedPostgres | None]:
    postgres = EmbeddedPostgres()
    with (postgres.folder / "lock").open("w") as owner, (postgres.folder / "guests.lock").open("w") as short_commands:
        if not long_running:
            fcntl.flock(short_commands, fcntl.LOCK_SH)
        found = wait_until(lambda: try_lock(owner) or (not exclusive and postgres.is_ready()), 0 if exclusive else 60)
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
            if owned and not long_running:
                # Another short command, such as a second import, may still be using our Postgres.
                fcntl.flock(short_commands, fcntl.LOCK_EX)
        finally:
            postgres.stop()
