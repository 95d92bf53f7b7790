"""Moves small structs to and from the tables whose columns are their fields, as JSON."""

from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar

import msgspec

from ingest.storage import sql

Row = TypeVar("Row", bound=msgspec.Struct)


def as_json(values: Collection[Any]) -> str:
    return msgspec.json.encode(values).decode()


def listed(parameter: str) -> str:
    """SQL for a table `wanted (id)`, from a parameter made by `as_json`."""
    return f'(SELECT json_array_elements_text(%({parameter})s) COLLATE "C" AS id) wanted'


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(list[kind])


def load(kind: type[Row], query: str, params: sql.Params) -> list[Row]:
    """The query's rows, in its order."""
    [(text,)] = sql.rows(f"SELECT coalesce(json_agg(found), '[]')::text FROM ({query}) found", params)
    rows: list[Row] = _decoder(kind).decode(text)
    return rows


def insert(table: str, project_id: int, rows: Collection[msgspec.Struct], on_conflict: str = "") -> int:
    """The number of rows written."""
    if not rows:
        return 0
    columns = ", ".join(next(iter(rows)).__struct_fields__)
    [(count,)] = sql.bound(
        f"""WITH written AS (
                INSERT INTO {table} (project_id, {columns}) SELECT %(project)s::int8, {columns}
                FROM json_populate_recordset(NULL::{table}, %(rows)b::json) {on_conflict} RETURNING 1
            ) SELECT count(*) FROM written""",
        {"project": project_id, "rows": as_json(rows)},
    )
    return int(count)
