"""Finds stored attempts by id."""

from collections.abc import Iterable
from typing import Any

from ingest.storage import sql


def by_id(project_id: int, ids: Iterable[str], columns: str) -> list[tuple[Any, ...]]:
    """Each id that is stored, followed by its columns, at the cost of one index probe for each."""
    return sql.rows(
        f"""SELECT sent.id, stored.* FROM unnest(%(ids)s::text[]) AS sent (id), LATERAL (
                SELECT {columns} FROM attempt WHERE {sql.IN_PROJECT} AND id = sent.id LIMIT 1
            ) stored""",
        {"project": project_id, "ids": list(ids)},
    )
