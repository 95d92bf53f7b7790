"""A backup: a zip file with a manifest, and every table as Postgres' COPY text, all from one snapshot.

It holds no schema. A restore builds that by migrating to where the backup was made, so a backup opens on any version
of Postgres and in any later release.
"""

import io
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg.sql import SQL, Composed, Identifier

from dashboard.config.environment import SetupError
from dashboard.runtime.database import MIGRATION_LOCK
from ingest.storage import sql

_MANIFEST = "toolvitals.json"
_PIECE = 2**20
# Every table is found in the catalogue. Sessions are left out, since one would let whoever reads the backup log in.
_TABLES = """
    SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::text::regnamespace AND relkind = 'r'
        AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        AND relowner IN (SELECT relowner FROM pg_class WHERE oid = 'django_migrations'::regclass)
        AND relname NOT IN ('django_migrations', 'django_session')
    GROUP BY relname ORDER BY relname"""


@dataclass(frozen=True)
class SavedTable:
    columns: list[str]
    rows: int


@dataclass(frozen=True)
class Manifest:
    release: str
    made_at: datetime
    migrations: list[tuple[str, str]]
    tables: dict[str, SavedTable]
    sequences: dict[str, int]
    # None if the operator keeps it in the environment.
    secret_key: str | None


def _copy(table: str, columns: list[str], direction: str) -> Composed:
    return SQL("COPY {} ({}) {}").format(Identifier(table), SQL(", ").join(map(Identifier, columns)), SQL(direction))


def write(file: IO[bytes], secret_key: str | None) -> Manifest:
    tables = {}
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive, transaction.atomic():
        sql.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        sql.run("SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0")
        [(made_at,)] = sql.rows("SELECT now()")
        migrations = sql.rows("SELECT app, name FROM django_migrations ORDER BY id")
        for name, columns in sql.rows(_TABLES):
            member = archive.open(f"tables/{name}", "w", force_zip64=True)
            with (
                io.BufferedWriter(member, _PIECE) as out,
                connection.cursor() as cursor,
                connection.wrap_database_errors,
            ):
                with cursor.copy(_copy(name, columns, "TO STDOUT")) as copy:
                    out.writelines(copy)
                tables[name] = SavedTable(columns, cursor.rowcount)
        sequences = sql.rows(
            """SELECT sequencename, last_value FROM pg_sequences
               WHERE schemaname = current_schema() AND last_value IS NOT NULL
                   AND sequencename !~ '^django_migrations'"""
        )
        manifest = Manifest(version("toolvitals"), made_at, migrations, tables, dict(sequences), secret_key)
        archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
    return manifest


def read_manifest(archive: ZipFile) -> Manifest:
    return msgspec.json.decode(archive.read(_MANIFEST), type=Manifest)


def load(archive: ZipFile, manifest: Manifest) -> None:
    """Fills a database that has no projects or accounts. Call it in a transaction, and migrate afterwards."""
    sql.run(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
    _build_schema(manifest)
    tables = [connection.ops.quote_name(name) for name, _ in sql.rows(_TABLES)]
    sql.run(f"TRUNCATE {', '.join(tables)}")
    # The triggers would count each attempt again, though the backup's rollups and changes already include it.
    sql.run("; ".join(f"ALTER TABLE {table} DISABLE TRIGGER USER" for table in tables))
    for name, table in manifest.tables.items():
        with (
            archive.open(f"tables/{name}") as member,
            connection.cursor() as cursor,
            connection.wrap_database_errors,
            cursor.copy(_copy(name, table.columns, "FROM STDIN")) as copy,
        ):
            while piece := member.read(_PIECE):
                copy.write(piece)
    sql.run("SET CONSTRAINTS ALL IMMEDIATE")
    sql.run("; ".join(f"ALTER TABLE {table} ENABLE TRIGGER USER" for table in tables))
    for name, value in manifest.sequences.items():
        sql.run("SELECT setval(quote_ident(%(name)s), %(value)s)", {"name": name, "value": value})
    sql.run(f"ANALYZE {', '.join(tables)}")


def _build_schema(manifest: Manifest) -> None:
    executor, wanted = MigrationExecutor(connection), set(manifest.migrations)
    if wanted - executor.loader.disk_migrations.keys():
        raise SetupError(f"The backup is from a newer Toolvitals ({manifest.release}). Upgrade Toolvitals.")
    present = connection.introspection.table_names()
    if executor.loader.applied_migrations.keys() - wanted or any(
        table in present and sql.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in ("project", "auth_user")
    ):
        raise SetupError(
            "The database is already in use, and a restore overwrites nothing. "
            "Set TOOLVITALS_DATA_DIR to a new folder, or TOOLVITALS_DATABASE_URL to an empty database."
        )
    # Migrating to each app's last migration applies the earlier ones too.
    executor.migrate(
        [key for key in dict(manifest.migrations).items() if key not in executor.loader.applied_migrations]
    )
    sql.run("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
