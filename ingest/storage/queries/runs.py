"""Stores and loads runs."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from ingest.attempt import Attempt
from ingest.runs import keys
from ingest.runs.run import Execution, Run
from ingest.runs.summary import summarise
from ingest.storage import sql
from ingest.storage.queries import chains, executions, links, structs
from ingest.storage.queries.structs import as_json, listed
from ingest.storage.sql import IN_PROJECT

_UPDATE = "ON CONFLICT (project_id, id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in Run.__struct_fields__[1:]
)


def holding(project_id: int, attempt_ids: Collection[str], report_ids: Collection[str] = ()) -> list[Run]:
    """The stored runs that these belong to."""
    if not (attempt_ids or report_ids):
        return []
    run_ids = " UNION ".join(
        f"""SELECT run_id FROM {listed(ids)}, LATERAL (
            SELECT run_id FROM run_member WHERE {IN_PROJECT} AND id = wanted.id AND is_report = {is_report} OFFSET 0
        ) member"""
        for ids, is_report in (("attempts", False), ("reports", True))
    )
    return structs.load(
        Run,
        f"""SELECT run.* FROM ({run_ids}) held,
            LATERAL (SELECT * FROM run WHERE {IN_PROJECT} AND id = held.run_id OFFSET 0) run""",
        {"project": project_id, "attempts": as_json(attempt_ids), "reports": as_json(report_ids)},
    )


def _members(runs: Collection[Run]) -> set[tuple[str, bool, str]]:
    attempts = {(id, False, run.id) for run in runs for id in run.attempt_ids}
    return attempts | {(id, True, run.id) for run in runs for id in run.report_ids or ()}


def replace(project_id: int, stored: Mapping[str, Run], current: Mapping[str, Run]) -> None:
    """Writes only what differs."""
    changed = [run for id, run in current.items() if stored.get(id) != run]
    before = _members([run for id, run in stored.items() if current.get(id) != run])
    after = _members(changed)
    if gone := [{"name": id, "kind": is_report} for id, is_report, _ in before - after]:
        sql.run(
            f"""DELETE FROM run_member WHERE ctid = ANY(ARRAY(
                    SELECT member.ctid FROM json_to_recordset(%(gone)s) AS gone (name text, kind bool), LATERAL (
                        SELECT ctid FROM run_member WHERE {IN_PROJECT} AND id = name AND is_report = kind OFFSET 0
                    ) member));
                DELETE FROM run WHERE {IN_PROJECT} AND id = ANY(%(runs)s::text[])""",
            {"project": project_id, "gone": as_json(gone), "runs": list(stored.keys() - current.keys())},
        )
    if new := [{"id": id, "is_report": is_report, "run_id": run} for id, is_report, run in after - before]:
        sql.run(
            """INSERT INTO run_member (project_id, id, is_report, run_id) SELECT %(project)s, id, is_report, run_id
               FROM json_populate_recordset(NULL::run_member, %(new)s)""",
            {"project": project_id, "new": as_json(new)},
        )
    structs.insert("run", project_id, changed, _UPDATE)


class RunRows(NamedTuple):
    run: Run
    # In order. A faulty call with no execution was refused, if its attempt has the flag ANSWERED.
    attempts: list[Attempt]
    executions: list[Execution]


def newest_step(project_id: int, name: str) -> str | None:
    """The id of the newest attempt that has this `run_id`."""
    return links.newest_seeker(project_id, keys.of_run(name))


def timeline(project_id: int, name: str) -> RunRows | None:
    """The run that has this `run_id`, or else the one that holds the attempt with this id."""
    attempt_id = newest_step(project_id, name) or name
    run = next(iter(holding(project_id, [attempt_id])), None)
    found = {one.id: one for one in chains.with_ids(project_id, run.attempt_ids if run else [attempt_id], whole=True)}
    if not run:
        return RunRows(alone(found[attempt_id]), [found[attempt_id]], []) if found else None
    ran = sorted(executions.owned_by(project_id, {run.id: None}), key=lambda one: (one.at, one.id))
    return RunRows(run, [found[id] for id in run.attempt_ids if id in found], ran)


def alone(attempt: Attempt) -> Run:
    """Its duration is not rounded, so that a cursor can be compared with the stored latency."""
    return msgspec.structs.replace(summarise([attempt]), duration_ms=attempt.latency_ms or 0)
