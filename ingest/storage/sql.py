"""Plain SQL on Django's connection."""

from collections.abc import Mapping
from typing import Any

import psycopg
from django.db import connection

Params = Mapping[str, Any] | None

# For the big tables. Shown a project that its statistics do not know yet, Postgres expects it to be empty and will
# scan all of it for each lookup. The subquery hides which project it is.
IN_PROJECT = "project_id = (SELECT %(project)s::int8)"
# For a query that must use some other index than those that begin with the project.
IN_PROJECT_UNINDEXED = "project_id + 0 = %(project)s"
TRACE_ID = "coalesce(trace_text, replace(trace_hex::text, '-', ''))"


def _rounded(time: str) -> str:
    return f"date_bin('0.1 s', {time}, timestamptz 'epoch')"


def at_is(operator: str, time: str) -> str:
    """Compares an attempt's time, in the words of the indexes of time, which hold it rounded."""
    return f"{_rounded('at')} {operator[0]}= {_rounded(f'({time})::timestamptz')} AND at {operator} {time}"


def by_time(order: str = "ASC") -> str:
    """For ORDER BY, in the same words."""
    return f"{_rounded('at')} {order}, at {order}"


def has_id(value: str) -> str:
    """A test for the project's attempt with this id, in the words of the index, which holds only hashes of ids."""
    # Naming all of the index's columns tells the planner that one row matches, even before it has statistics.
    return f"""hashtextextended(attempt.id, 1) = hashtextextended({value}, 1)
        AND hashtext(attempt.id) = hashtext({value}) AND attempt.{IN_PROJECT}
        AND attempt.id = {value}"""


def has_any_id(values: str) -> str:
    """As `has_id`, for an array."""
    hashes = f"ARRAY(SELECT hashtextextended(one, 1) FROM unnest({values}) one)"
    return f"hashtextextended(id, 1) = ANY({hashes}) AND id = ANY({values}) AND {IN_PROJECT_UNINDEXED}"


def rows(query: str, params: Params = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        return cursor.fetchall()


def dicts(query: str, params: Params = None) -> list[dict[str, Any]]:
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def run(query: str, params: Params = None) -> int:
    """The number of rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(query, params)
        return cursor.rowcount


def bound(query: str, params: Params) -> list[tuple[Any, ...]]:
    """As `rows`, with the values sent apart from a prepared statement, which is quicker for ingest's hot ones."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(query.encode(), params).fetchall()
