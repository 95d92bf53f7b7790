"""The queries behind `ingest.chains`. Those that speak of changed attempts read the rollup job's `taken` table."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ingest import flags
from ingest.attempt import Attempt
from ingest.storage import sql
from ingest.storage.queries import rows
from ingest.storage.queries.indexes import CHAIN_NAME, HAS_FINDINGS, IN_PROJECT_UNINDEXED, at_is, by_time, has_id
from ingest.storage.queries.structs import as_json
from ingest.storage.sql import IN_PROJECT

_CHANGED = "(SELECT * FROM taken WHERE project_id = %(project)s AND sign > 0) changed"

# Linking reads none of these, and a row costs as much to load as it has fields.
_NOT_FOR_LINKING = {
    *("input_cost", "cached_tokens", "extra_usage", "service_tier", "replaced_estimate", "group_ids"),
    *("tools_offered", "temperature", "fingerprint", "finish_reason", "tags", "detail", "untimed", "clock_correction"),
    *("routes", "other_ids", "reply_hash"),
}
_FOR_LINKING = [name for name in Attempt.__struct_fields__ if name not in _NOT_FOR_LINKING]


class Reach(NamedTuple):
    """How long before and after a failure's end its retry may start."""

    before: timedelta
    after: timedelta


def _load(project_id: int, query: str, **params: Any) -> list[Attempt]:
    return rows.load(query, {"project": project_id, **params}, _FOR_LINKING)


def _ids(project_id: int, query: str, **params: Any) -> set[str]:
    """For attempts that linking is likely to have loaded already."""
    return {id for (id,) in sql.rows(query, {"project": project_id, **params})}


def _with_ids(ids: str) -> str:
    return f"""SELECT attempt.* FROM (SELECT DISTINCT id FROM ({ids}) listed) wanted,
        LATERAL (SELECT * FROM attempt WHERE {has_id("wanted.id")} OFFSET 0) attempt"""


def _with_roots(roots: str) -> str:
    return f"""SELECT attempt.* FROM ({roots}) roots (root),
        LATERAL (
            SELECT * FROM attempt WHERE {IN_PROJECT_UNINDEXED} AND root = roots.root COLLATE "C" OFFSET 0
        ) attempt"""


def _is_open_failure(first: str, last: str) -> str:
    """A failure that an attempt which starts between these times could retry, and that no earlier one has."""
    return f"""{IN_PROJECT_UNINDEXED} AND attempt.ended_at BETWEEN {first} - %(after)s AND {last} + %(before)s
        AND coalesce(attempt.followed_at, 'infinity') >= {first}"""


def with_ids(project_id: int, ids: Collection[str], *, whole: bool = False) -> list[Attempt]:
    """In order of time. Without `whole`, they have only the fields that linking reads."""
    query = f"{_with_ids('SELECT json_array_elements_text(%(ids)s) AS id')} ORDER BY at"
    params = {"project": project_id, "ids": as_json(list(ids))}
    return rows.load(query, params, Attempt.__struct_fields__ if whole else _FOR_LINKING) if ids else []


def deployments_of_changes(project_id: int) -> dict[int, tuple[str, str]]:
    """The environment and release of each series that has a changed attempt."""
    query = (
        f"SELECT id, environment, release FROM series WHERE id = ANY(ARRAY(SELECT DISTINCT series_id FROM {_CHANGED}))"
    )
    return {id: (environment, release) for id, environment, release in sql.rows(query, {"project": project_id})}


def deployment_of(series_id: int) -> tuple[str, str]:
    found = sql.rows("SELECT environment, release FROM series WHERE id = %(id)s", {"id": series_id})
    return found[0] if found else ("", "")


def changed_failures(project_id: int) -> set[str]:
    return _ids(project_id, f"SELECT id FROM {_CHANGED} WHERE ended_at IS NOT NULL AND prompt_key IS NOT NULL")


def changed_after_a_failure(project_id: int, reach: Reach) -> set[str]:
    """The changed attempts that may be retries."""
    # One probe for each prompt, as a storm of one prompt has thousands of failures in reach of each attempt.
    ids = f"""SELECT unnest(ids) AS id FROM (
            SELECT key, min(at) AS first, max(at) AS last, array_agg(id) AS ids
            FROM (SELECT unnest(ARRAY[prompt_key, feedback_key, nudge_key]) AS key, at, id FROM {_CHANGED}) keyed
            WHERE key IS NOT NULL GROUP BY key, date_bin('1 minute', at, 'epoch')
        ) asked, LATERAL (
            SELECT FROM attempt WHERE prompt_key = key AND {_is_open_failure("first", "last")}
                AND ARRAY[attempt.id] <> ids LIMIT 1
        ) failed"""
    return _ids(project_id, ids, **reach._asdict())


def changed_chains(project_id: int) -> list[Attempt]:
    """All attempts of the linked chains in which one has changed."""
    return _load(project_id, _with_roots(f"SELECT DISTINCT root FROM {_CHANGED} WHERE root IS NOT NULL"))


def sharing_a_name(project_id: int, gap: timedelta, most: int) -> list[Attempt]:
    """The changed attempts that share a chain id or call id with any within the gap, and `most` of those for each."""
    ids = f"""SELECT unnest(new || ids) AS id FROM (
            SELECT {CHAIN_NAME} AS name, min(at) AS first, max(at) AS last, array_agg(id) AS new
            FROM {_CHANGED} WHERE {CHAIN_NAME} IS NOT NULL GROUP BY 1
        ) named, LATERAL (
            SELECT array_agg(id) AS ids FROM (
                SELECT id FROM attempt WHERE {IN_PROJECT_UNINDEXED} AND {CHAIN_NAME} = named.name
                    AND at BETWEEN first - %(gap)s AND last + %(gap)s ORDER BY at DESC LIMIT cardinality(new) + %(most)s
            ) newest HAVING count(*) > 1
        ) mates"""
    return _load(project_id, _with_ids(ids), gap=gap, most=most)


def open_failures(project_id: int, asked: Iterable[tuple[int, datetime, datetime, int]], reach: Reach) -> set[str]:
    """For each prompt key, period and limit, the newest failures that an attempt which starts in it could retry."""
    windows = [{"key": key, "first": first, "last": last, "most": most} for key, first, last, most in asked]
    query = f"""SELECT attempt.id
        FROM json_to_recordset(%(windows)s) AS asked (key int8, first timestamptz, last timestamptz, most int),
        LATERAL (
            SELECT id FROM attempt WHERE prompt_key = key AND {_is_open_failure("first", "last")}
            ORDER BY ended_at DESC LIMIT most
        ) attempt"""
    return _ids(project_id, query, windows=as_json(windows), **reach._asdict()) if windows else set()


def continuing(
    project_id: int, keys: Collection[int | None], periods: Iterable[tuple[datetime, datetime]], known: Collection[str]
) -> list[Attempt]:
    """The attempts in the periods that repeat or add to one of these prompts, less those with a known id."""
    # Read by time. In live traffic these are the newest rows, so that costs less than three more indexes.
    query = f"""SELECT attempt.* FROM json_to_recordset(%(windows)s) AS asked (first timestamptz, last timestamptz),
        LATERAL (
            SELECT * FROM attempt WHERE {IN_PROJECT} AND {at_is(">=", "first")} AND {at_is("<=", "last")}
                AND (prompt_key = ANY(%(keys)s::int8[]) OR feedback_key = ANY(%(keys)s::int8[])
                    OR nudge_key = ANY(%(keys)s::int8[])) OFFSET 0
        ) attempt WHERE id NOT IN (SELECT json_array_elements_text(%(known)s))"""
    windows = as_json([{"first": first, "last": last} for first, last in periods])
    return _load(project_id, query, windows=windows, keys=list(keys), known=as_json(list(known)))


def of_roots(project_id: int, roots: Collection[str]) -> list[Attempt]:
    query = _with_roots("SELECT json_array_elements_text(%(roots)s)")
    return _load(project_id, query, roots=as_json(list(roots))) if roots else []


def following(project_id: int, ids: Collection[str]) -> list[Attempt]:
    """The attempts that follow these, those that follow them, and so on."""
    path = f"""WITH RECURSIVE path (id, next_at) AS (
            SELECT attempt.* FROM json_array_elements_text(%(ids)s) AS given (id),
                LATERAL (SELECT id, followed_at FROM attempt WHERE {has_id("given.id")} OFFSET 0) attempt
            UNION SELECT attempt.* FROM path, LATERAL (
                SELECT id, followed_at FROM attempt
                WHERE {IN_PROJECT} AND {at_is(">=", "next_at")} AND {at_is("<=", "next_at")}
                    AND follows = path.id OFFSET 0
            ) attempt
        ) SELECT id FROM path"""
    return _load(project_id, _with_ids(path), ids=as_json(list(ids))) if ids else []


def around(project_id: int, root: str, position: int, most: int) -> list[Attempt]:
    """The attempts of a chain that are nearest to this position."""
    return rows.load(
        f"""SELECT * FROM attempt WHERE {IN_PROJECT_UNINDEXED} AND root = %(root)s
            ORDER BY abs(position - %(position)s) LIMIT %(most)s""",
        {"project": project_id, "root": root, "position": position, "most": most},
    )


def lost_with_a_recent_retry(
    project_id: int, started_after: datetime, ended_after: datetime, most: int
) -> list[tuple[datetime, int]]:
    """The time and series at which each such chain counts."""
    roots = f"""SELECT DISTINCT root FROM (
            SELECT root FROM attempt WHERE {IN_PROJECT} AND {HAS_FINDINGS}
                AND {at_is(">", "%(started)s")} AND coalesce(ended_at, at) > %(ended)s
                AND {flags.test(flags.RETRY | flags.LOST)} ORDER BY {by_time("DESC")} LIMIT %(most)s
        ) newest"""
    return sql.rows(
        f"SELECT at, series_id FROM ({_with_roots(roots)}) chained WHERE {flags.test(flags.ANCHOR | flags.LOST)}",
        {"project": project_id, "started": started_after, "ended": ended_after, "most": most},
    )
