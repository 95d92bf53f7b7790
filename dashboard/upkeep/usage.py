"""How much room the data takes."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from dashboard.rollups.tables import ROLLUPS
from ingest.models import Project
from ingest.storage import sql
from ingest.storage.queries.changes import SOURCES

_SIZES = """
    SELECT relname, pg_total_relation_size(oid) FROM pg_class
    WHERE relnamespace = current_schema()::text::regnamespace AND relkind = 'r'"""
_KEPT_ATTEMPTS = """
    SELECT coalesce(sum(attempts) FILTER (WHERE project_id = %(project)s), 0)::int8, coalesce(sum(attempts), 0)::int8
    FROM totals_by_overall_day JOIN project ON project.id = project_id
    WHERE retained_since IS NULL OR bucket > retained_since - interval '1 day'"""
_QUEUES = _("Changes for the rollup job")
_PARTS = {
    "attempt": _("Attempts"),
    **dict.fromkeys(("run", "run_member", "link", "execution", "report"), _("Runs and executions")),
    **dict.fromkeys(("body", "part", "toolset"), _("Bodies")),
    **{source.queue: _QUEUES for source in SOURCES},
    **{rollup.name: _("Rollups") for rollup in ROLLUPS},
}


@dataclass(frozen=True)
class DatabaseSize:
    # Bytes, for the whole database, indexes included.
    parts: dict[Any, int]
    total: int
    # The project's attempts, counted to the day, and their share of the bytes.
    attempts: int
    share: int


def of(project: Project) -> DatabaseSize:
    parts = dict.fromkeys(_PARTS.values(), 0)
    for table, size in sql.rows(_SIZES):
        if part := _PARTS.get(table.partition("_by_")[0]):
            parts[part] += size
    [(own, everyone)] = sql.rows(_KEPT_ATTEMPTS, {"project": project.pk})
    [(total,)] = sql.rows("SELECT pg_database_size(current_database())")
    share = (sum(parts.values()) - parts[_QUEUES]) * own // max(everyone, 1)
    return DatabaseSize(parts | {_("Everything else"): max(total - sum(parts.values()), 0)}, total, own, share)
