"""The `link` table, which lists attempts and reports under their keys. The rollup job alone writes it.

A row only says what to load, so one that is out of date or there twice does no harm.
"""

from collections.abc import Iterable, Set
from typing import NamedTuple

import msgspec

from ingest.storage import sql
from ingest.storage.sql import IN_PROJECT

_OFFER, _SEEK, _REPORT = range(3)
# For a row of `attempt` or of its queue, and for one of `report` or of its queue.
KEYS_OF_ATTEMPT = "offer_keys || seek_keys || run_key"
KEYS_OF_REPORT = "ARRAY[call_key, trace_key, run_key]"

# A change alters the rows under its key from `since` on. Only a step's or a report's call can be of any age.
_CHANGED = f"""
    SELECT * FROM (
        SELECT unnest(offer_keys) AS key, at, id, {_OFFER} AS side, sign, at AS since FROM taken
        WHERE project_id = %(project)s
        UNION ALL SELECT key, at, id, {_SEEK}, sign, CASE key WHEN run_key THEN at ELSE '-infinity' END FROM (
            SELECT unnest(seek_keys || run_key) AS key, at, id, sign, run_key FROM taken
            WHERE project_id = %(project)s AND (seek_keys IS NOT NULL OR run_key IS NOT NULL)) steps
        UNION ALL SELECT key, at, id, {_REPORT}, sign, CASE key WHEN call_key THEN '-infinity' ELSE at END
        FROM taken_reports, unnest({KEYS_OF_REPORT}) AS key WHERE project_id = %(project)s
    ) keyed WHERE key IS NOT NULL"""
_TOUCHED = f"key, min(since) AS since, min(side) = {_OFFER} AS offered"
# A step may seem older than the attempt that it answers.
_UNDER_KEY = f"""SELECT id, side, at < since AND NOT (offered AND side = {_SEEK}) AS is_earlier
    FROM link WHERE {IN_PROJECT} AND key = touched.key"""
_IDS = ", ".join(
    f"coalesce(json_agg(id) FILTER (WHERE side {kind} {_REPORT} AND {when} is_earlier), '[]')::text"
    for when in ("NOT", "")
    for kind in ("<>", "=")
)
# Most keys have a row or two, and one probe reads them all. A statement does not see the rows that it adds.
_ADD = f"""
    WITH changed AS MATERIALIZED ({_CHANGED}), added AS (
        INSERT INTO link (project_id, key, at, id, side)
        SELECT %(project)s, key, at, id, side FROM changed WHERE sign > 0
    ), listed AS MATERIALIZED (
        SELECT key, id, side, false AS is_earlier FROM changed UNION ALL SELECT key, stored.*
        FROM (SELECT {_TOUCHED} FROM changed GROUP BY key) touched, LATERAL ({_UNDER_KEY} LIMIT %(most)s + 1) stored
    ), sought AS MATERIALIZED (
        SELECT key, count(*) > %(most)s AS crowded FROM listed
        GROUP BY key HAVING max(side) > {_OFFER} OR count(*) > %(most)s
    )
    SELECT {_IDS}, ARRAY(SELECT key FROM sought WHERE crowded)
    FROM listed WHERE (key IN (SELECT key FROM sought WHERE NOT crowded)) IS TRUE"""
# Retention finds a row by its attempt's present time and keys, so those of a replaced attempt must go now.
_REMOVE = f"""
    DELETE FROM link WHERE ctid = ANY(ARRAY(
        SELECT listed.ctid FROM (
            SELECT key, at, id, side, count(*) FROM ({_CHANGED}) changed WHERE sign < 0 GROUP BY key, at, id, side
        ) old, LATERAL (
            SELECT ctid FROM link
            WHERE {IN_PROJECT} AND (key, at, id, side) = (old.key, old.at, old.id, old.side) LIMIT count
        ) listed))"""
_NEAR_IN_TIME = f"""
    SELECT {_IDS} FROM (
        SELECT {_TOUCHED}, min(at) AS first, max(at) AS last, count(*) AS changes FROM ({_CHANGED}) changed
        WHERE key = ANY(%(crowded)s::int8[]) GROUP BY key, date_bin('1 minute', at, 'epoch')
    ) touched, LATERAL (
        SELECT array_agg(id) AS ids, array_agg(side) AS sides, array_agg(is_earlier) AS earlier FROM (
            ({_UNDER_KEY} AND at < first ORDER BY at DESC LIMIT %(most)s + 2 * changes)
            UNION ALL ({_UNDER_KEY} AND at BETWEEN first AND last)
            UNION ALL ({_UNDER_KEY} AND at > last ORDER BY at LIMIT %(most)s + 2 * changes)
        ) many HAVING max(side) > {_OFFER}
    ) near, unnest(ids, sides, earlier) AS each_one (id, side, is_earlier)"""
# A replaced or repriced attempt changes its run, and a report may name its attempt.
_WITHOUT_A_KEY = f"""
    SELECT {_IDS} FROM (
        SELECT id, {_SEEK} AS side FROM taken WHERE project_id = %(project)s AND (sign < 0 OR seek_keys = '{{}}')
        UNION ALL SELECT unnest(ARRAY[id, attempt_id]), unnest(ARRAY[{_REPORT}, {_OFFER}]) FROM taken_reports
            WHERE project_id = %(project)s
        UNION ALL SELECT unnest(ARRAY[waiting.id, taken.id]), unnest(ARRAY[{_REPORT}, {_OFFER}]) FROM taken, LATERAL (
            SELECT id FROM report WHERE {IN_PROJECT} AND attempt_id = taken.id OFFSET 0
        ) waiting WHERE project_id = %(project)s AND EXISTS (
            SELECT FROM report WHERE {IN_PROJECT} AND attempt_id IS NOT NULL
        )
    ) affected, (SELECT false AS is_earlier) all_of_them WHERE id IS NOT NULL"""


class Affected(NamedTuple):
    """The attempts and reports whose runs some changes may alter."""

    attempt_ids: set[str]
    report_ids: set[str]
    # These only came before a change in its trace or its named run.
    earlier_attempt_ids: Set[str] = frozenset()
    earlier_report_ids: Set[str] = frozenset()

    def includes(self, attempt_ids: Iterable[str], report_ids: Iterable[str]) -> bool:
        """Whether any of these may itself change."""
        return not (self.attempt_ids.isdisjoint(attempt_ids) and self.report_ids.isdisjoint(report_ids))


def list_changed(project_id: int, most: int) -> Affected:
    """Lists the taken changes under their keys, and gives what is listed with them.

    Under a key with more than `most` rows, only those near a change in time count.
    """
    params = {"project": project_id, "most": most}
    [(*under_keys, crowded)] = sql.rows(_ADD, params)
    sql.run(_REMOVE, params)
    found = [under_keys, *sql.rows(_WITHOUT_A_KEY, params)]
    if crowded:
        found += sql.rows(_NEAR_IN_TIME, params | {"crowded": crowded})
    return Affected(*(set[str]().union(*map(msgspec.json.decode, lists)) for lists in zip(*found, strict=True)))


def newest_seeker(project_id: int, key: int) -> str | None:
    query = f"SELECT id FROM link WHERE {IN_PROJECT} AND key = %(key)s AND side = {_SEEK} ORDER BY at DESC LIMIT 1"
    return next((id for (id,) in sql.rows(query, {"project": project_id, "key": key})), None)


def of_deleted(keys: str) -> str:
    """SQL that deletes the links of the rows in the table `gone`, which has `id`, `at` and the columns of `keys`."""
    return f"""DELETE FROM link WHERE ctid = ANY(ARRAY(
        SELECT listed.ctid FROM gone, unnest({keys}) AS keys (its_key), LATERAL (
            SELECT ctid FROM link WHERE {IN_PROJECT} AND key = its_key AND at = gone.at AND id = gone.id OFFSET 0
        ) listed))"""
