"""Stores rows whose ids are hashes of their names, and remembers which are stored."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ingest.encoding import to_json
from ingest.models import Named
from ingest.storage import sql

# A failover can lose the newest rows, and upkeep deletes some, so what is remembered is checked again this often.
TRUSTED_SECONDS = 1.0
# An id is forgotten once it has gone unused for this many checks.
_CHECKS_REMEMBERED = 8


class Registry:
    """A batch with nothing new costs no query. Only the ids in recent use are remembered, which bounds the memory."""

    def __init__(self, model: type[Named], whole: str = "true") -> None:
        """`whole` is SQL that tests a row. One that fails it is written again when its name is next seen."""
        self.table, self._whole = model._meta.db_table, whole
        self._known: set[int] = set()
        # The ids that were used between each check and the next.
        self._used = deque([set[int]()], _CHECKS_REMEMBERED)
        self._checked_at = 0.0

    def knows(self, id: int) -> bool:
        """Needs no query, so False may only mean that it is time to ask `missing`."""
        self._used[-1].add(id)
        return id in self._known and not self._is_stale()

    def _is_stale(self) -> bool:
        return time.monotonic() - self._checked_at >= TRUSTED_SECONDS

    def missing(self, ids: Collection[int]) -> list[int]:
        """Those that are not stored whole, in the order given."""
        if not ids:
            return []
        if self._is_stale():
            asked, now = set(ids).union(*self._used), time.monotonic()
            known = self._stored(asked, self._whole)
            self._known, self._checked_at = known, now
            self._used.append(set(ids))
            return [id for id in ids if id not in known]
        self._used[-1].update(ids)
        known = self._known
        if unknown := [id for id in ids if id not in known]:
            known |= self._stored(unknown, self._whole)
        return [id for id in unknown if id not in known]

    def _stored(self, ids: Iterable[int], test: str) -> set[int]:
        query = f"SELECT ARRAY(SELECT id FROM {self.table} WHERE id = ANY(%(ids)b::int8[]) AND {test})"
        return set(sql.bound(query, {"ids": list(ids)})[0][0])

    def within(self, project_id: int, missing: list[int], most_a_day: int) -> list[int]:
        """Those that find room. A row that only needs writing again has its room already."""
        if not missing:
            return []
        [(today,)] = sql.rows(f"SELECT count(*) FROM {self.today()}", {"project": project_id})
        room = max(most_a_day - today, 0)
        if room >= len(missing):
            return missing
        present = self._stored(missing, "true")
        return [*present, *[id for id in missing if id not in present][:room]]

    def today(self) -> str:
        """SQL for the rows that count toward the project's daily limit, to follow FROM."""
        return f"{self.table} WHERE project_id = %(project)s AND created_at > now() - interval '1 day'"

    def store(self, project_id: int, rows: Mapping[int, dict[str, Any]]) -> None:
        if not rows:
            return
        names = list(next(iter(rows.values())))
        sql.run(
            f"""INSERT INTO {self.table} (id, project_id, {", ".join(names)})
                SELECT id, %(project)s, {", ".join(names)} FROM json_populate_recordset(NULL::{self.table}, %(rows)s)
                ORDER BY id ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in names)}
                WHERE NOT ({self._whole})""",
            {"project": project_id, "rows": to_json([{"id": id, **row} for id, row in rows.items()]).decode()},
        )
