"""The operations for migrations that add sums and rollups.

Released migrations call these, so the columns that they make must never change.
"""

from django.db.migrations import RunPython, RunSQL

from dashboard.rollups.buckets import PARTITIONS
from ingest.storage import sql


def add_sums(rollup: str, *names: str, rebuild: bool = True) -> RunPython:
    """Adds the columns, and has every project's past filled in from its attempts, in the background.

    Pass `rebuild=False` if old attempts lack what the sums need. Their past then stays null.
    """

    def add(*_: object) -> None:
        sql.run(f"ALTER TABLE {rollup} {', '.join(f'ADD COLUMN {name} float8' for name in names)}")
        sql.run(
            f"""INSERT INTO rebuild (project_id, rollup, new_sums{"" if rebuild else ", before, finished"})
                SELECT id, %(rollup)s, %(names)s{"" if rebuild else ", now(), true"} FROM project""",
            {"rollup": rollup, "names": list(names)},
        )
        sql.run("UPDATE project SET has_rollup_gaps = true, changed_at = now()")

    return RunPython(add)


def add_rollup(name: str, keys: list[str], sums: list[str]) -> RunSQL:
    """For a source that is new too, and so has no past to fill in."""
    columns = [*(f"{key} int8 NOT NULL" for key in keys), *(f"{column} float8" for column in sums)]
    table = f"""CREATE TABLE {name} (
        project_id int8 NOT NULL, bucket timestamptz NOT NULL, series_id int8 NOT NULL, {", ".join(columns)},
        grain text NOT NULL, PRIMARY KEY (project_id, bucket, series_id, {", ".join(keys)}, grain)
    ) PARTITION BY LIST (grain)"""
    part = "CREATE TABLE {0}_by_{1} PARTITION OF {0} FOR VALUES IN ('{1}') WITH (fillfactor = 90)"
    return RunSQL([table, *(part.format(name, partition) for partition in PARTITIONS)])
