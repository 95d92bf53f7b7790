"""Some migrations build their SQL with the product's code. An edit to that code must not change what they do."""

import hashlib
import re

from django.db.migrations import RunPython, RunSQL
from django.db.migrations.loader import MigrationLoader

from dashboard.rollups import schema as rollup_schema
from ingest.storage import schema, sql

BUILDERS = {schema.__name__, rollup_schema.__name__}
# Add a line for each new migration. Never change the line of a released one: write another migration.
DIGESTS = {
    "ingest.0002_attempts": "eca3528579a5",
    "ingest.0003_otlp_staging": "c87d8c8b6cef",
    "ingest.0006_masked_identifiers": "6bdee5e37c22",
    "ingest.0007_named_columns": "d779b4e11fb9",
    "ingest.0008_disk_budget": "deaeb836f29b",
    "ingest.0012_toolsets_with_definitions": "423c92f9cc5b",
    "ingest.0014_twins": "70479a62a1d8",
    "ingest.0019_runs": "5df26dbf6d78",
    "ingest.0020_settled_steps": "b217ce8d3a5f",
    "ingest.0022_errors_by_series": "c968fe41fd56",
    "metrics.0002_rollups": "5b2aacce1c80",
    "rollups.0002_cut_off_of_deleted_only": "2e14eba35c06",
    "rollups.0003_new_findings": "1ef2f278fbe3",
    "rollups.0004_saved_retries": "64888aa81c76",
    "rollups.0005_runs": "69a145836bc7",
    "rollups.0006_unhandled": "10d1cf3fd768",
    "rollups.0007_tools_not_offered": "12b49dd7fc32",
    "rollups.0008_delivered_calls": "f0de382b900a",
}


def is_built(operation):
    return isinstance(operation, RunPython) and operation.code.__module__ in BUILDERS


def digest(migration, monkeypatch):
    statements = []
    monkeypatch.setattr(sql, "run", lambda *statement: statements.append(statement))
    monkeypatch.setattr(sql, "columns", lambda table: [f"columns_of_{table}", "sign", "writer"])
    for operation in migration.operations:
        if is_built(operation):
            operation.code()
        elif isinstance(operation, RunSQL):
            statements.append(operation.sql)
    return statements and hashlib.sha256(re.sub(r"(\s|\\n)+", " ", repr(statements)).encode()).hexdigest()[:12]


def test_each_migration_runs_the_sql_that_it_was_written_with(monkeypatch):
    migrations = MigrationLoader(None).disk_migrations.values()
    own = [one for one in migrations if one.__module__.startswith(("ingest.", "dashboard."))]
    assert {str(one): found for one in own if (found := digest(one, monkeypatch))} == DIGESTS
