"""Fills a database with 90 days of attempts, for the page benchmark.

One day's attempts go through the pipeline and the rollup job. Postgres then copies that day's rows to each earlier day.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from random import Random

from benchmarks import traffic
from dashboard.runtime import database
from ingest.core.execution_record import ExecutionRecord
from ingest.core.formats.reader import read
from ingest.core.record import Record
from ingest.sources.native import to_record

PROJECT = "History"
DAYS = 90
_ATTEMPTS_PER_RUN = 1.58
_COPIED = ("attempt", "body", "run", "run_member", "execution")
_SEEN = ("series", "finding_group", "toolset")
# What a column becomes in the copy that is `days` earlier.
_SHIFTS = {
    "{} - %(days)s * interval '1 day'": ("at", "ended_at", "followed_at", "bucket", "first_seen"),
    "{} || '.' || %(days)s": ("id", "follows", "resumes", "root", "session_id", "run_id", "attempt_id"),
    "(SELECT array_agg(one || '.' || %(days)s) FROM unnest({}) one)": ("attempt_ids",),
    "{} # %(days)s": ("prompt_key", "feedback_key", "nudge_key", "reply_hash"),
}
_SHIFTED = {column: shift.format(column) for shift, columns in _SHIFTS.items() for column in columns}


def _day(attempts: int) -> Iterator[tuple[Record, list[ExecutionRecord]]]:
    """Each attempt, with the reports of its calls if the run goes on."""
    chance, now = Random(2), time.time()
    for number, tries in enumerate(traffic.runs()):
        at, name = (
            now - 86_400 * max(1 - number * _ATTEMPTS_PER_RUN / attempts, chance.random() / 1000) - 20,
            chance.randbytes(12).hex(),
        )
        for index, fields in enumerate(tries):
            id, tags = f"{name}-{index}", {"channel": chance.choice(("web", "app", "api"))}
            record = to_record(fields | {"id": id, "timestamp": at, "session_id": name, "tags": tags})
            at += fields["latency_ms"] / 1000
            duration_ms = round(chance.lognormvariate(4.5, 1))
            goes_on = index + 1 < len(tries) and tries[index + 1]["request"] != fields["request"]
            calls = [call for choice in read(record).choices for call in choice.calls] if goes_on else []
            report = partial(ExecutionRecord, attempt_id=id, timestamp=at, duration_ms=duration_ms)
            yield record, [report(tool=call.name, id=f"{id}-{place}") for place, call in enumerate(calls)]
            at += duration_ms / 1000 + 0.1


def fill(attempts: int) -> None:
    from dashboard.rollups import folding, writing
    from dashboard.rollups.tables import ROLLUPS
    from ingest import pipeline
    from ingest.models import Project
    from ingest.storage import sql

    def earlier(table: str, chosen: str = "*") -> str:
        columns = ", ".join(f"{_SHIFTED.get(name, name)} AS {name}" for name in sql.columns(table))
        return f"SELECT {chosen} FROM (SELECT {columns} FROM today_{table}) shifted"

    project, a_day = Project.named(PROJECT), -(-attempts // DAYS)
    records = islice(_day(a_day), a_day)
    while batch := list(islice(records, 2_000)):
        pipeline.ingest(project, [record for record, _ in batch], "benchmark")
        pipeline.ingest_executions(project, [report for _, reports in batch for report in reports], "benchmark")
    folding.catch_up()
    # The rollups are copied too, so the triggers that feed them are turned off.
    sql.run("SET session_replication_role = replica; SET synchronous_commit = off")
    for table in (*_COPIED, *(rollup.name for rollup in ROLLUPS)):
        order = "ORDER BY at" if "at" in sql.columns(table) else ""
        sql.run(f"CREATE TEMP TABLE today_{table} AS SELECT * FROM {table} {order}")
    for table in _COPIED:
        for days in range(DAYS - 1, 0, -1):
            sql.run(f"INSERT INTO {table} {earlier(table)}", {"days": days})
    for rollup in ROLLUPS:
        sums = list(rollup.columns)
        columns = ", ".join(("grain", "bucket", rollup.key_list, *sums))
        rows = f"{earlier(rollup.name, columns)} WHERE grain <> 'week' AND {writing.is_kept(rollup, 'bucket')}"
        for days in range(DAYS - 1, 0, -1):
            writing.add(rollup, rows % {"days": days}, sums)
        sql.run(f"TRUNCATE {rollup.name}_by_week")
        by_day = f"SELECT bucket, {rollup.key_list}, {', '.join(sums)} FROM {rollup.name}_by_day"
        writing.add(rollup, writing.coarsened(rollup, by_day, sums, ["week"]), sums)
    for table in _SEEN:
        sql.run(f"UPDATE {table} SET first_seen = {_SHIFTED['first_seen']}", {"days": DAYS - 1})
    sql.run("VACUUM ANALYZE")


if __name__ == "__main__":
    with database.ready():
        fill(int(sys.argv[1]))
