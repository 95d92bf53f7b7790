import ast
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ingest.attempt import Attempt
from ingest.storage import sql
from ingest.storage.queries import chains, deletion, kept, lookup, search, writes
from ingest.storage.queries.changes import ATTEMPTS
from tests.ingest.storage.plans import scans

ROOT = Path(__file__).parents[3]
START = datetime(2025, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
SOON, REACH = START + MINUTE, chains.Reach(MINUTE, MINUTE)
FILL = """
    INSERT INTO attempt (project_id, series_id, flags, id, at, prompt_key, session_id, trace_text, tags, chain_id, root,
        ended_at, group_ids)
    SELECT 1 + n %% 2, 1, 0, n, at, n, n, n, jsonb_build_object('n', n::text), n, n,
        CASE WHEN n %% 20 = 0 THEN at END, CASE WHEN n %% 20 = 0 THEN ARRAY[1] END
    FROM generate_series(1, 6000) n, LATERAL (SELECT %(start)s + n * interval '10 s' AS at) time"""


def found(**fields):
    return lambda: search.find(search.AttemptFilter(1, **fields), [(START, START + 999 * MINUTE)], 5, newer=False)


QUERIES = {
    "one": (lambda: lookup.one(1, "2"), "by_id by_other_id"),
    "by_id": (lambda: lookup.by_id(1, ["2", "4"], "at"), "by_id by_other_id"),
    "sharing_an_id": (
        lambda: lookup.sharing_an_id(1, [Attempt("2", START, 1, 0, reply_hash=2)], MINUTE),
        "by_id by_other_id by_reply by_repeated_reply",
    ),
    "update": (lambda: writes.update(1, [Attempt("2", START, 1, 0)], ["cost"], 1), "by_id"),
    "find": (found(), "by_time"),
    "find with findings": (found(with_findings=True), "with_findings"),
    "find an id": (found(lookups={"id": ["2"]}), "by_id by_other_id"),
    "find a chain": (found(lookups={"chain_id": ["2"]}), "by_chain by_root by_id"),
    "find a session": (found(lookups={"session_id": ["2", "4"]}), "by_session by_masked_session by_id"),
    "find a trace": (found(lookups={"trace_id": ["2"]}), "by_trace by_id"),
    "find a tag": (found(lookups={"tag": ['{"n": "2"}']}), "by_time by_tag by_masked_tag by_id"),
    "ids_and_traces": (
        lambda: search.ids_and_traces(search.AttemptFilter(1, lookups={"session_id": ["2"]})),
        "by_session by_masked_session by_id",
    ),
    "count_levels": (lambda: search.count_levels(search.AttemptFilter(1), [START], MINUTE, ["''"], {}), "by_time"),
    "tally": (lambda: search.tally(search.AttemptFilter(1), (START, SOON), 10, ["count(*)"]), "by_time"),
    "repeated_tags": (lambda: search.repeated_tags(search.AttemptFilter(1), [START], MINUTE, 10), "by_time"),
    "changed_failures": (lambda: chains.changed_failures(1), ""),
    "changed_after_a_failure": (lambda: chains.changed_after_a_failure(1, REACH), "to_retry"),
    "changed_chains": (lambda: chains.changed_chains(1), "by_root"),
    "sharing_a_name": (lambda: chains.sharing_a_name(1, MINUTE, 10), "by_chain by_id"),
    "open_failures": (lambda: chains.open_failures(1, [(20, START, SOON, 10)], REACH), "to_retry"),
    "continuing": (lambda: chains.continuing(1, [2], [(START, SOON)], []), "by_time"),
    "with_ids": (lambda: chains.with_ids(1, ["2"]), "by_id"),
    "following": (lambda: chains.following(1, ["2"]), "by_id by_time"),
    "of_roots": (lambda: chains.of_roots(1, ["2"]), "by_root"),
    "around": (lambda: chains.around(1, "2", 1, 10), "by_root"),
    "lost_with_a_recent_retry": (
        lambda: chains.lost_with_a_recent_retry(1, START + 990 * MINUTE, START, 10),
        "with_findings by_root",
    ),
    "between": (lambda: sql.rows(ATTEMPTS.between(1, START, SOON)), "by_time"),
    "counted_between": (lambda: sql.rows(ATTEMPTS.counted_between(1, START, SOON)), "by_time"),
    "latest_before": (lambda: ATTEMPTS.latest_before(1, SOON), "by_time"),
    "thinning_order": (lambda: sql.rows(kept.thinning_order("false", 3), {"project": 1}), "by_id"),
    "toolsets_of_bodies": (lambda: kept.toolsets_of_bodies(1, [1]), "by_id"),
    "delete_old": (lambda: deletion.delete_old(1, SOON, MINUTE, 10), "by_time by_root"),
    "deleted_projects_in": (lambda: deletion.deleted_projects_in("attempt"), "by_time"),
}


@pytest.mark.django_db
def test_each_query_reads_attempts_through_its_index():
    sql.run(FILL, {"start": START})
    sql.run("SELECT gin_clean_pending_list('attempt_by_tag'); ANALYZE attempt")
    ATTEMPTS.take([1], 10)
    used = {name: scans(query, "attempt") for name, (query, _) in QUERIES.items()}
    assert used == {name: {f"attempt_{one}" for one in indexes.split()} for name, (_, indexes) in QUERIES.items()}


def test_no_other_module_queries_attempts():
    names_it = re.compile(r"\b(FROM|JOIN|UPDATE|INTO|TABLE|USING)\s+(attempt|change)\b")
    modules = [path for package in ("ingest", "dashboard") for path in (ROOT / package).rglob("*.py")]
    querying = {
        path.parent.relative_to(ROOT).as_posix()
        for path in modules
        if path.parent.name != "migrations"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and names_it.search(str(node.value))
    }
    assert querying == {"ingest/storage/queries"}
