"""Plain SQL on Django's connection."""

from collections.abc import Mapping
from typing import Any

import psycopg
from django.db import connection
from psycopg.types.datetime import TimestamptzLoader

Params = Mapping[str, Any] | None

# For the big tables. Shown a project that its statistics do not know yet, Postgres expects it to be empty and will
# scan all of it for each lookup. The subquery hides which project it is.
IN_PROJECT = "project_id = (SELECT %(project)s::int8)"


def in_project(project_id: int) -> str:
    """As IN_PROJECT, with no parameter."""
    return IN_PROJECT % {"project": project_id}


def rows(query: str, params: Params = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        # Django's loader is ten times slower, and only sets the zone that the session has anyway.
        cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
        cursor.execute(query, params)
        return cursor.fetchall()


def columns(table: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} LIMIT 0")
        return [column.name for column in cursor.description]


def run(query: str, params: Params = None) -> int:
    """The number of rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        return cursor.rowcount


def bound(query: str, params: Params) -> list[tuple[Any, ...]]:
    """As `rows`, with the values sent apart from a prepared statement, which is quicker for the hot ones."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(query.encode(), params)
        return cursor.fetchall() if cursor.description else []
