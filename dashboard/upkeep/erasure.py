"""Deletes on request: one session's bodies, or a whole project."""

import time

from django.utils import timezone

from dashboard.metrics.scope import Scope
from dashboard.rollups.buckets import PARTITIONS
from dashboard.rollups.tables import ROLLUPS
from dashboard.rollups.writing import exclusive
from dashboard.samples.search import Selection
from dashboard.upkeep import definitions, error_messages
from ingest.models import Project
from ingest.storage import parts, sql
from ingest.storage.queries import deletion, lookup, search
from ingest.storage.queries.changes import SOURCES

BATCH = 20_000
# These have no foreign key to the project. The most private come first.
_TABLES = (
    "body",
    "part",
    "released_parts",
    "otlp_part",
    "otlp_sighting",
    "run",
    "run_member",
    "link",
    *(source.table for source in SOURCES),
    *(f"{rollup.name}_by_{partition}" for rollup in ROLLUPS for partition in PARTITIONS),
)


def delete_session_bodies(project: Project, session: str) -> tuple[int, int]:
    """The number of the session's attempts, which stay, and of the bodies deleted."""
    whenever = Scope(project, project.created_at, project.created_at)
    found = search.ids_and_traces(Selection(whenever, lookups={"session_id": session}).filter)
    ids = [name for name, _ in found]
    params = {"project": project.pk, "ids": ids, "traces": [trace for _, trace in found]}
    sql.run(
        """DELETE FROM otlp_part
           WHERE project_id = %(project)s AND regexp_replace(span, '-[^-]*$', '') = ANY(%(traces)s::text[])""",
        params,
    )
    deleted = sql.run("DELETE FROM body WHERE project_id = %(project)s AND id = ANY(%(ids)s::text[])", params)
    parts.collect(project.pk)
    error_messages.delete_own(project, ids)
    # A tool's description may have been written for the session.
    offered = lookup.by_id(project.pk, ids, "toolset_id")
    definitions.release(project, {toolset_id for _, toolset_id in offered if toolset_id}, timezone.now())
    return len(found), deleted


def delete_project(project: Project, deadline: float) -> None:
    """The project is gone at once. The job deletes any rows that are left at the `time.monotonic` deadline."""
    with exclusive():
        # Locked first, so that ingest cannot add a series between the deletion of the others and the commit.
        for locked in Project.objects.select_for_update().filter(pk=project.pk):
            for source in SOURCES:
                source.discard(locked.pk)
            locked.delete()
    sweep(deadline)


def sweep(deadline: float) -> None:
    """Deletes what deleted projects left, and what requests in flight added.

    Their late changes need no sweeping: the rollup job takes them, and adds them to nothing.
    """
    for table in _TABLES:
        for project_id in deletion.deleted_projects_in(table):
            while _delete_some(table, project_id) == BATCH:
                if time.monotonic() > deadline:
                    return


def _delete_some(table: str, project_id: int) -> int:
    with exclusive():
        return deletion.delete_some(table, project_id, BATCH)
