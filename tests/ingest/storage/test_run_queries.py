from datetime import UTC, datetime, timedelta

import pytest

from dashboard.upkeep import error_messages
from ingest.models import Project
from ingest.runs.run import Execution
from ingest.storage import sql
from ingest.storage.queries import deletion, executions, links, run_search, runs
from ingest.storage.queries.changes import ATTEMPTS, EXECUTIONS, REPORTS
from tests.ingest.storage.plans import scans

TABLES = ("run", "run_member", "link", "execution", "report", "errors_by_day")
START = datetime(2025, 1, 1, tzinfo=UTC)
SOON, END = START + timedelta(minutes=1), START + timedelta(days=1)
ROWS = """FROM generate_series(1, 6000) n,
    LATERAL (SELECT 1 + n %% 2 AS project, %(start)s + n * interval '10 s' AS at, n %% 50 = 0 AS rare) its"""
FILL = f"""
    INSERT INTO run (project_id, id, at, series_id, duration_ms, cost, tokens, unpriced, retries, lost_chains,
        executions, execution_errors, failed, looping, ending, tool_ids, failed_tool_ids, error_ids, attempt_ids)
    SELECT project, n, at, n, n, n, 0, 0, 0, 0, 1, rare::int, rare, rare, 'answered', ARRAY[n],
        CASE WHEN rare THEN ARRAY[n] END, CASE WHEN rare THEN ARRAY[n] END, ARRAY[n::text] {ROWS};
    INSERT INTO run_member (project_id, is_report, id, run_id) SELECT project, false, n, n {ROWS};
    INSERT INTO link (project_id, key, at, side, id) SELECT project, n, at, 1, n {ROWS};
    INSERT INTO execution (project_id, id, run_id, at, series_id, tool_id, error_id)
    SELECT project, n, n, at, n, 1, CASE WHEN rare THEN n END {ROWS};
    INSERT INTO report (project_id, id, attempt_id, at, series_id, tool_id, outcome, entered)
    SELECT project, n, CASE WHEN rare THEN n END, at, 1, 1, 0, true {ROWS};
    INSERT INTO errors (project_id, bucket, series_id, tool_id, error_id, execution_errors, grain)
    SELECT project, at, 1, 1, n, 1, 'day' {ROWS};
    SELECT gin_clean_pending_list('run_by_tool'), gin_clean_pending_list('run_by_error');
    ANALYZE {", ".join(TABLES)}"""
HOLDING = "run_member_pkey run_pkey"


def found(order="at", **fields):
    return lambda: run_search.find(run_search.RunFilter(1, START, END, **fields), order, 5)


QUERIES = {
    "holding": (lambda: runs.holding(1, ["2"], ["4"]), HOLDING),
    "replace": (lambda: runs.replace(1, {run.id: run for run in runs.holding(1, ["2"])}, {}), HOLDING),
    "timeline": (lambda: runs.timeline(1, "2"), f"link_by_key {HOLDING} execution_by_owner"),
    "the newest": (found(), "run_by_time run_member_pkey"),
    "the costliest": (found("cost"), "run_by_cost run_member_pkey"),
    "the longest": (found("duration_ms"), "run_by_duration run_member_pkey"),
    "failed": (found(failed=True), "run_failed run_member_pkey"),
    "looping": (found(looping=True), "run_looping run_member_pkey"),
    "with errors": (found(with_errors=True), "run_with_errors execution_by_owner"),
    "with errors in a series": (found(with_errors=True, series_ids=[50]), "execution_error_by_series run_pkey"),
    "slowest": (lambda: executions.slowest(1, START, SOON, 1, None, 5), "execution_by_time"),
    "of a series": (found("cost", series_ids=[2]), "run_by_series run_member_pkey"),
    "with a tool": (found("cost", tool_id=2), "run_by_tool run_member_pkey"),
    "with a failed tool": (found(failed_tool_id=50), "run_by_error execution_by_owner"),
    "with an error": (found(error_id=50), "run_by_error execution_by_owner"),
    "reports": (lambda: executions.reports(1, ["2"]), "report_pkey"),
    "owned_by": (lambda: executions.owned_by(1, {"2": None}), "execution_by_owner"),
    "delete": (
        lambda: executions.delete(1, [Execution("2", START, 1, 1, "2", None, 0, 1, None)]),
        "execution_by_owner",
    ),
    "between": (lambda: sql.rows(EXECUTIONS.counted_between(1, START, SOON)), "execution_by_time"),
    "latest_before": (lambda: EXECUTIONS.latest_before(1, SOON), "execution_by_time"),
    "list_changed": (lambda: links.list_changed(1, 0), "link_by_key report_by_attempt"),
    "delete_old": (lambda: deletion.delete_old(1, SOON, SOON - START, 10), "link_by_key"),
    "delete_old_runs": (
        lambda: deletion.delete_old_runs(1, SOON, 10),
        "run_by_time run_member_pkey execution_by_time report_by_time link_by_key",
    ),
    "delete_own messages": (lambda: error_messages.delete_own(Project(pk=1), ["50"]), f"{HOLDING} run_by_error"),
    "delete_unseen messages": (
        lambda: error_messages.delete_unseen(Project(pk=1), END + timedelta(days=1)),
        "errors_by_day_pkey",
    ),
}


@pytest.mark.django_db
def test_each_query_reads_runs_and_executions_through_its_index():
    sql.run(FILL, {"start": START})
    for source in (ATTEMPTS, REPORTS):
        source.take([1], 10)
    used = {name: scans(query, *TABLES) for name, (query, _) in QUERIES.items()}
    assert used == {name: set(indexes.split()) for name, (_, indexes) in QUERIES.items()}
