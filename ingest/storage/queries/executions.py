"""Stores and finds executions, and the reports that tell of them."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from ingest import limits
from ingest.runs.run import Execution, Report
from ingest.storage import sql
from ingest.storage.queries import structs
from ingest.storage.queries.changes import EXECUTIONS
from ingest.storage.queries.indexes import at_is, by_time
from ingest.storage.queries.structs import as_json, listed
from ingest.storage.sql import IN_PROJECT

# An execution is replaced with the others of its run. One in no run is named after its first report.
OWNER = "coalesce(run_id, id)"


def store_reports(project_id: int, sent: Collection[Report]) -> int:
    """The number that were new."""
    # In the order of the ids, as overlapping batches in different orders would deadlock.
    return structs.insert("report", project_id, sent, "ORDER BY id ON CONFLICT DO NOTHING")


def reports(project_id: int, ids: Collection[str]) -> list[Report]:
    query = f"""SELECT report.* FROM {listed("ids")},
        LATERAL (SELECT * FROM report WHERE {IN_PROJECT} AND id = wanted.id OFFSET 0) report"""
    return structs.load(Report, query, {"project": project_id, "ids": as_json(ids)}) if ids else []


def owned_by(project_id: int, owners: Mapping[str, Sequence[str] | None]) -> list[Execution]:
    """Each owner has the ids of the attempts whose executions are wanted, or None for all."""
    query = f"""SELECT execution.* FROM json_to_recordset(%(owners)s) AS wanted (name text, attempts text[]), LATERAL (
        SELECT * FROM execution WHERE {OWNER} = name COLLATE "C" AND project_id + 0 = %(project)s
            AND (attempts IS NULL OR attempt_id = ANY(attempts)) OFFSET 0) execution"""
    wanted = [{"name": name, "attempts": attempt_ids} for name, attempt_ids in owners.items()]
    return structs.load(Execution, query, {"project": project_id, "owners": as_json(wanted)}) if owners else []


def slowest(
    project_id: int, start: datetime, end: datetime, tool_id: int, series_ids: Collection[int] | None, most: int
) -> list[Execution]:
    """Of one tool, among the period's newest executions of any."""
    query = f"""SELECT * FROM (
            SELECT * FROM execution WHERE {IN_PROJECT} AND {at_is(">=", "%(start)s")} AND {at_is("<", "%(end)s")}
            ORDER BY {by_time("DESC")} LIMIT {limits.RANKED_ROWS}
        ) newest WHERE tool_id = %(tool)s AND duration_ms IS NOT NULL
            AND {"true" if series_ids is None else "series_id = ANY(%(series)s::int8[])"}
        ORDER BY duration_ms DESC, id LIMIT {most}"""
    params = {"project": project_id, "start": start, "end": end, "tool": tool_id, "series": list(series_ids or ())}
    return structs.load(Execution, query, params)


def insert(project_id: int, found: Collection[Execution]) -> None:
    structs.insert("execution", project_id, found)


def delete(project_id: int, outdated: Collection[Execution]) -> None:
    """Unlike retention, this takes them out of the figures too."""
    if not outdated:
        return
    columns = ", ".join(EXECUTIONS.queued_columns())
    sql.run(
        f"""WITH gone AS (
                DELETE FROM execution WHERE ctid = ANY(ARRAY(
                    SELECT stored.ctid FROM json_to_recordset(%(rows)s) AS given (owner text, name text), LATERAL (
                        SELECT ctid FROM execution
                        WHERE {OWNER} = owner AND id = name AND project_id + 0 = %(project)s OFFSET 0
                    ) stored
                )) RETURNING {columns}
            ) INSERT INTO {EXECUTIONS.queue} ({columns}, sign) SELECT *, -1 FROM gone""",
        {"project": project_id, "rows": as_json([{"owner": one.run_id or one.id, "name": one.id} for one in outdated])},
    )
