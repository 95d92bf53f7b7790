"""What the rollups read: signed rows, from a table or from the queue in which its writers leave their changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ingest.storage import sql
from ingest.storage.queries.indexes import at_is, by_time

_FEW = 500


@dataclass(frozen=True)
class Source:
    """A table that is rolled up. It has `project_id`, `series_id` and `at`, and an index like `attempt_by_time`."""

    table: str
    queue: str
    # The temporary table that holds a round's changes.
    taken: str

    def between(self, project_id: int, start: datetime, end: datetime) -> str:
        """SQL for the rows of a period."""
        return f"SELECT *, 1 AS sign FROM {self.table} WHERE {_within(project_id, start, end)}"

    def counted_between(self, project_id: int, start: datetime, end: datetime) -> str:
        """As `between`, less the changes that are not yet in the rollups."""
        columns, within = ", ".join(self.queued_columns()), _within(project_id, start, end)
        return f"""SELECT {columns}, 1 AS sign FROM {self.table} WHERE {within}
            UNION ALL SELECT {columns}, -sign FROM {self.queue} WHERE {within}"""

    def waiting(self) -> dict[int, int]:
        """The number of changes that each project has in the queue."""
        return dict(sql.rows(f"SELECT project_id, count(*) FROM {self.queue} GROUP BY 1"))

    def take(self, project_ids: Sequence[int], most: int) -> int:
        """Moves changes to the `taken` table, which empties at the commit."""
        sql.run(f"CREATE TEMP TABLE IF NOT EXISTS {self.taken} (LIKE {self.queue}) ON COMMIT DELETE ROWS")
        theirs = f"SELECT ctid FROM {self.queue} WHERE project_id IN ({', '.join(map(str, project_ids))})"
        return self._take(f"ctid = ANY(ARRAY({theirs} LIMIT {most}))")

    def take_own(self) -> int:
        """Moves the changes that this transaction made."""
        return self._take("writer = pg_current_xact_id()")

    def _take(self, test: str) -> int:
        columns = ", ".join(sql.columns(self.taken))
        return sql.run(
            f"""WITH gone AS (DELETE FROM {self.queue} WHERE {test} RETURNING {columns})
                INSERT INTO {self.taken} ({columns}) SELECT * FROM gone"""
        )

    def queued_columns(self) -> list[str]:
        return [name for name in sql.columns(self.queue) if name not in ("sign", "writer")]

    def latest_before(self, project_id: int, end: datetime) -> datetime | None:
        within = f"{sql.in_project(project_id)} AND {at_is('<', '%(end)s')}"
        found = sql.rows(f"SELECT at FROM {self.table} WHERE {within} ORDER BY {by_time('DESC')} LIMIT 1", {"end": end})
        return found[0][0] if found else None

    def pending(self, project_id: int) -> int:
        return sql.rows(f"SELECT count(*) FROM {self.queue} WHERE project_id = {project_id}")[0][0]

    def pending_hours(self, project_id: int) -> list[datetime]:
        query = f"SELECT DISTINCT date_bin('1 hour', at, 'epoch') FROM {self.queue} WHERE project_id = {project_id}"
        return [hour for (hour,) in sql.rows(query)]

    def discard(self, project_id: int) -> None:
        sql.run(f"DELETE FROM {self.queue} WHERE project_id = {project_id}")

    def vacuum(self) -> None:
        sql.run(f"VACUUM (SKIP_LOCKED) {self.queue}")

    def shrink(self) -> None:
        """Gives back the disk that a burst took. That locks writers out for a moment, so it waits for a lull."""
        if sql.rows(
            f"""SELECT 1 WHERE pg_relation_size('{self.queue}') > 2^20
                AND NOT EXISTS (SELECT FROM {self.queue} OFFSET {_FEW})"""
        ):
            sql.run(f"VACUUM (SKIP_LOCKED, TRUNCATE) {self.queue}")


def _within(project_id: int, start: datetime, end: datetime) -> str:
    first, last = f"'{start}'", f"'{end}'"
    return f"{sql.in_project(project_id)} AND {at_is('>=', first)} AND {at_is('<', last)}"


ATTEMPTS = Source("attempt", "change", "taken")
# These have no rollups. The job makes executions of them.
REPORTS = Source("report", "report_change", "taken_reports")
EXECUTIONS = Source("execution", "execution_change", "taken_executions")
SOURCES = (ATTEMPTS, REPORTS, EXECUTIONS)
