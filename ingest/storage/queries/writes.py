"""Inserts and updates attempts."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import msgspec
from django.db import OperationalError
from psycopg.errors import DeadlockDetected

from ingest import flags
from ingest.attempt import LINK_FIELDS, Attempt
from ingest.storage import parts, sql
from ingest.storage.bodies import PackedBody
from ingest.storage.queries import rows
from ingest.storage.queries.indexes import has_id
from ingest.storage.queries.structs import as_json

_GIVEN = [name for name in rows.COLUMNS if name not in LINK_FIELDS]
_REPLACE = f"""(hashtextextended(id, 1), hashtext(id), project_id)
    DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _GIVEN[1:])}"""


@cache
def _statement(on_conflict: str) -> str:
    # Insert in a fixed order, as overlapping batches in different orders would deadlock.
    return f"""
        WITH stored AS (
            INSERT INTO attempt (project_id, {", ".join(_GIVEN)})
            SELECT %(project)s::int8, {", ".join(_GIVEN)} FROM json_populate_recordset(NULL::attempt, %(rows)b::json)
            ORDER BY reply_hash, id ON CONFLICT {on_conflict} RETURNING id
        ), kept AS (
            INSERT INTO body (project_id, id, findings, data, part_ids)
            SELECT %(project)s::int8, id, findings, data, (%(part_ids)b::jsonb ->> id)::int8[]
            FROM unnest(%(ids)b::text[], %(findings)b::bytea[], %(data)b::bytea[]) AS sent (id, findings, data)
            WHERE id COLLATE "C" IN (SELECT id FROM stored)
            ON CONFLICT (project_id, id)
                DO UPDATE SET findings = excluded.findings, data = excluded.data, part_ids = excluded.part_ids
        )
        SELECT coalesce(json_agg(id), '[]')::text FROM stored"""


def insert(project_id: int, attempts: Sequence[Attempt], bodies: Mapping[str, PackedBody]) -> list[str]:
    """Stores, with their bodies, the attempts whose id and reply id are both new, and gives their ids."""
    return _write("DO NOTHING", project_id, attempts, bodies)


def replace(project_id: int, attempts: Sequence[Attempt], bodies: Mapping[str, PackedBody | None]) -> None:
    """Each takes the place of the stored attempt with its id. Its body stays, unless `bodies` has another or None."""
    _write(_REPLACE, project_id, attempts, {id: body for id, body in bodies.items() if body})
    if outdated := [id for id, body in bodies.items() if not body]:
        sql.run(
            f"""DELETE FROM body WHERE ctid = ANY(ARRAY(
                    SELECT old.ctid FROM unnest(%(ids)s::text[]) AS outdated (id),
                    LATERAL (SELECT ctid FROM body WHERE {sql.IN_PROJECT} AND id = outdated.id LIMIT 1) old))""",
            {"project": project_id, "ids": outdated},
        )


def _write(
    on_conflict: str, project_id: int, attempts: Sequence[Attempt], bodies: Mapping[str, PackedBody]
) -> list[str]:
    if not attempts:
        return []
    split = {id: body.text for id, body in bodies.items() if body.text.parts}
    params = {
        "project": project_id,
        "rows": rows.encode(attempts),
        "ids": list(bodies),
        "findings": [body.findings for body in bodies.values()],
        "data": [body.text.rest for body in bodies.values()],
        "part_ids": msgspec.json.encode({id: text.part_ids for id, text in split.items()}).decode(),
    }
    with parts.storing(project_id, "body", split):
        return msgspec.json.decode(sql.bound(_statement(on_conflict), params)[0][0])


def again_after_deadlock(commit: Callable[[], list[str]]) -> list[str]:
    """Writers lock rows that the linking job, or another writer, may be taking in another order."""
    try:
        return commit()
    except OperationalError as error:
        if not isinstance(error.__cause__, DeadlockDetected):
            raise
        return commit()


def update(project_id: int, attempts: Sequence[Attempt], fields: Sequence[str], flag_mask: int) -> None:
    """Writes these fields, and the flags within the mask. The rest may have been changed by someone else."""
    if not attempts:
        return
    mask, more_mask = (bits or 0 for bits in flags.columns(flag_mask).values())
    given = [{name: getattr(one, name) for name in ("id", *fields)} | flags.columns(one.flags) for one in attempts]
    sql.run(
        f"""UPDATE attempt SET {", ".join(f"{name} = given.{name}" for name in fields)},
                flags = (attempt.flags & {~mask}) | (given.flags & {mask}),
                more_flags = nullif(
                    (coalesce(attempt.more_flags, 0) & {~more_mask}) | (coalesce(given.more_flags, 0) & {more_mask}), 0)
            FROM json_populate_recordset(NULL::attempt, %(rows)s) given
            WHERE {has_id("given.id")}""",
        {"project": project_id, "rows": as_json(given)},
    )
