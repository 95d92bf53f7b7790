"""Which attempts are one run, what is stored of it, and how it is found."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from django.utils import timezone

from dashboard.rollups import folding
from dashboard.upkeep import erasure
from ingest import limits
from ingest.models import Project
from ingest.series import tool_id
from ingest.storage import sql
from ingest.storage.queries import run_search, runs
from tests.dashboard.rollups.test_rebuilding import add_again
from tests.dashboard.upkeep.test_erasure import rows_of
from tests.dashboard.upkeep.test_retention import run_until_settled
from tests.ingest.runs.steps import CRASH, T, after, report, run, step
from tests.records import BROKEN, GOOD, STRING, chat

COUNTS = ("runs", "executions", "execution_errors", "handled", "retries", "lost_chains")
TABLES = ("run", "run_member", "link", "execution", "report")


def counts(api):
    total = api.total()
    return tuple(total[name] for name in COUNTS)


def send_shuffled(api, records, batch):
    records = Random(len(records)).sample(records, len(records))
    for start in range(0, len(records), batch):
        api.send(records[start : start + batch + 1])
        folding.fold()


def listed(project, order="at", limit=10, after=None, **filters):
    folding.catch_up()
    wanted = run_search.RunFilter(project.pk, datetime.fromtimestamp(T - 1, UTC), timezone.now(), **filters)
    return [found.id for found in run_search.find(wanted, order, limit, after)]


@pytest.mark.parametrize("id", ["call_0", "functions.create_order:0", "call_always_the_same_one"])
def test_overlapping_runs_with_one_prompt_and_one_call_id_stay_apart(api, id):
    alike = [run(f"r{n}", "Done", CRASH, at=T + n / 7, prompt="Order a lamp", ids=[id]) for n in range(30)]
    send_shuffled(api, [record for records in alike for record in records], 25)
    assert counts(api) == (30, 60, 30, 0, 0, 0)


def test_a_run_survives_a_new_system_prompt_and_trimmed_history(api):
    records = run("a", "Done", "Done")
    messages = records[-1]["request"]["messages"]
    records[-1]["request"]["messages"] = [{"role": "system", "content": "You are another agent"}, *messages[-2:]]
    send_shuffled(api, records, 1)
    assert counts(api) == (1, 2, 0, 0, 0, 0)


def test_a_healthy_run_in_order_updates_no_attempt(api):
    def versions():
        return set(sql.rows("SELECT id, ctid::text FROM attempt"))

    for record in run("a", "Done", CRASH, "Done"):
        api.send(record)
        stored = versions()
        folding.fold()
        assert versions() == stored
    assert counts(api) == (1, 3, 1, 0, 0, 0)


def test_a_handled_failure_loses_no_money_and_its_group_says_so(api):
    send_shuffled(api, run("a", "Done", "Done", arguments=STRING, cost_usd=1), 1)
    total = api.total()
    assert counts(api) == (1, 2, 0, 2, 0, 0)
    assert (total["failures"], total["unhandled_failure_rate"], total["failed_cost_usd"]) == (2, 0, 0)
    assert sql.rows("SELECT sum(handled) FROM groups_by_day") == [(2,)]


def test_examples_in_a_prompt_are_no_executions(api):
    example = after(step("example", [{"role": "user", "content": "Order a chair"}], T), "Done")
    api.send([chat(str(n), prompt=[*example, {"role": "user", "content": f"Order {n}"}]) for n in range(3)])
    assert counts(api) == (3, 0, 0, 0, 0, 0)


def test_a_run_id_joins_and_parts_attempts_up_to_a_limit(api, project, monkeypatch):
    monkeypatch.setattr(limits, "STEPS_PER_NAMED_RUN", 4)
    first, second = run("b", "Done")
    for n in range(9):
        api.send(chat(str(n), timestamp=T + n, run_id="nightly"))
        folding.fold()
    api.send([first | {"run_id": "one"}, second | {"run_id": "other"}])
    assert api.total()["runs"] == 3 + 2
    assert runs.timeline(project.pk, "one").run.attempt_ids == ["b-0"]


def test_overlapping_runs_with_one_run_id_stay_within_the_limit(api, monkeypatch):
    monkeypatch.setattr(limits, "STEPS_PER_NAMED_RUN", 6)
    api.send([step for n in range(6) for step in run(f"part{n}", "ok", "ok", at=T + n, run_id="always")])
    folding.catch_up()
    assert sql.rows("SELECT id, cardinality(attempt_ids) FROM run ORDER BY id") == [
        (f"part{n}-0", 6) for n in (0, 2, 4)
    ]


def test_a_timeline_needs_no_bodies_and_is_found_from_any_step(api, project):
    api.send(run("a", CRASH, "Done", cost_usd=1))
    api.post("/api/v1/executions", report("1", attempt_id="a-0"))
    folding.catch_up()
    sql.run("DELETE FROM body")
    found, attempts, executions = runs.timeline(project.pk, "a-1")
    assert (found.id, found.ending, found.cost, found.duration_ms) == ("a-0", "answered", 3e9, 4500)
    assert [attempt.id for attempt in attempts] == ["a-0", "a-1", "a-end"]
    shown = [(one.attempt_id, one.call, one.duration_ms, bool(one.error_id)) for one in executions]
    assert shown == [("a-0", 0, 200, True), ("a-1", 0, None, False)]
    assert runs.timeline(project.pk, "unknown") is None


def test_runs_are_listed_in_each_order_and_by_each_filter(api, project):
    api.send(run("long", "One", "Two", cost_usd=1, session_id="s") + run("costly", CRASH, at=T + 10, cost_usd=9))
    api.send([chat("lone", timestamp=T + 20), chat("broken", BROKEN, timestamp=T + 30, session_id="s")])
    assert listed(project) == ["broken", "lone", "costly-0", "long-0"]
    assert listed(project, limit=2, after=(datetime.fromtimestamp(T + 20, UTC), "lone")) == ["costly-0", "long-0"]
    assert listed(project, "cost", limit=2) == listed(project, "duration_ms", limit=2)[::-1] == ["costly-0", "long-0"]
    assert listed(project, "cost", limit=1, after=(18e9, "costly-0")) == ["long-0"]
    assert listed(project, failed=True) == ["broken"]
    assert listed(project, failed_tool_id=tool_id(project.pk, "create_order")) == ["costly-0"]
    assert listed(project, lookups={"session_id": ["s"]}) == ["broken", "long-0"]
    assert listed(project, tool_id=1) == listed(project, looping=True) == []


@pytest.mark.parametrize("order", ["cost", "duration_ms"])
@pytest.mark.parametrize("page", [1, 3, 50])
def test_single_calls_are_ranked_with_longer_runs_on_every_page(api, project, order, page):
    sizes = {"huge": 9, "twin-b": 3.0000005, "twin-a": 3.0000005, "small": 1}
    api.send([chat(id, timestamp=T, cost_usd=size, latency_ms=size * 1000) for id, size in sizes.items()])
    api.send([*run("run", "Done", cost_usd=1.25), chat("unknown", timestamp=T, asked="own", served="own")])
    folding.catch_up()
    wanted, found = run_search.RunFilter(project.pk, datetime.fromtimestamp(T - 1, UTC), timezone.now()), []
    while more := run_search.find(wanted, order, page, (getattr(found[-1], order), found[-1].id) if found else None):
        found += more
    assert [one.id for one in found] == ["huge", "twin-b", "twin-a", "run-0", "small", "unknown"]


def test_retention_deletes_old_runs_and_keeps_their_figures(api, project):
    api.send(run("old", CRASH, at=T - 10 * 86_400))
    api.post("/api/v1/executions", report("1", attempt_id="old-0", trace_id="t", timestamp=T - 10 * 86_400 + 1))
    before = counts(api)
    assert all(rows_of(project.pk).get(table) for table in TABLES)
    Project.objects.update(attempt_days=3)
    run_until_settled(timezone.now() + timedelta(hours=1))
    assert rows_of(project.pk).keys().isdisjoint(TABLES)
    assert counts(api) == before == (1, 1, 1, 0, 0, 0)


def test_retention_leaves_no_link_of_an_attempt_that_was_replaced(api, project):
    for detail in (1, 2):
        api.send(run("old", CRASH, at=T - 10 * 86_400 + detail, detail=detail))
        assert counts(api) == (1, 1, 1, 0, 0, 0)
    Project.objects.update(attempt_days=3)
    run_until_settled(timezone.now() + timedelta(hours=1))
    assert rows_of(project.pk).keys().isdisjoint(TABLES)


def test_deleting_a_project_deletes_its_runs(api, project):
    api.send(run("a", CRASH))
    api.post("/api/v1/executions", report("1", attempt_id="a-0"))
    folding.catch_up()
    erasure.delete_project(project, float("inf"))
    assert rows_of(project.pk) == {}


def test_counts_are_null_for_attempts_from_before_runs_were_followed(api):
    api.send(run("a", CRASH))
    folding.catch_up()
    add_again("runs", rebuild=False)
    total = api.total()
    assert (total["runs"], total["executions"], total["execution_error_rate"]) == (None, None, 1)


NEW_RULES = {"role": "system", "content": "Be brief"}


@pytest.mark.parametrize(
    ("reword", "wait", "retries"),
    [
        (lambda messages: [NEW_RULES | {"content": "Be exact"}, *messages[1:]], 2, 1),
        (lambda messages: messages[1:], 2, 1),
        (lambda messages: messages[1:], 200, 0),
        (lambda messages: [*messages, {"role": "user", "content": "Hello?"}], 2, 0),
    ],
)
def test_results_that_are_soon_sent_again_in_another_prompt_are_a_retry(api, reword, wait, retries):
    first = step("first", [NEW_RULES, {"role": "user", "content": "Order a lamp"}], T)
    messages = after(first, "Done")
    failed = step("failed", messages, T + 2, error={"status": 400})
    del failed["response"]
    send_shuffled(api, [first, failed, step("again", reword(messages), T + 2 + wait, ids=[])], 1)
    assert counts(api) == (1, 1, 0, 0, retries, 1 - retries)


def test_a_reply_that_only_looks_like_a_quoted_call_makes_no_execution(api):
    reply = {"role": "assistant", "content": '{"id": "call_with_the_customer_today"}'}
    api.send([step("next", [{"role": "user", "content": "Log it"}, reply, {"role": "user", "content": "Thanks"}], T)])
    assert counts(api) == (1, 0, 0, 0, 0, 0)


def test_a_tool_that_returns_its_arguments_in_the_middle_of_a_run_is_executed(api):
    api.send(run("a", GOOD))
    assert counts(api) == (1, 1, 0, 0, 0, 0)


def answering(record):
    """The same record, with its tool renamed to the one by which pydantic-ai takes a run's answer."""
    return json.loads(json.dumps(record).replace("create_order", "final_result"))


@pytest.mark.parametrize(
    ("arguments", "expected"), [(STRING, (1, 0, 0, 1, 0, 0)), (BROKEN, (1, 0, 0, 0, 0, 1)), ("{}", (1, 0, 0, 0, 0, 1))]
)
def test_an_answer_that_only_quotes_a_number_is_handled(api, arguments, expected):
    api.send(answering(chat("a", arguments)))
    assert counts(api) == expected


@pytest.mark.parametrize(("again", "lost"), [(GOOD, 0), (STRING, 1)])
def test_an_answer_that_quotes_a_number_and_is_refused_is_retried(api, again, lost):
    first = step("first", [{"role": "user", "content": "Add it up"}], T, STRING)
    second = step("second", after(first, "1 validation error for Total"), T + 2, again)
    send_shuffled(api, [answering(first), answering(second)], 1)
    assert counts(api) == (1, 0, 0, 0, 1, lost)


def test_a_reported_crash_stands_though_the_next_turn_says_that_the_call_never_ran(api):
    ids = ["call_found_of_the_orders", "call_crashed_of_the_orders"]
    first = step("first", [{"role": "user", "content": "Order it"}], T, ids=ids)
    closed = "Tool call create_order with id x did not complete - no result was recorded."
    api.send(
        [first, step("next", [*after(first, "Done", closed), {"role": "user", "content": "Well?"}], T + 9, ids=[])]
    )
    api.post("/api/v1/executions", report("1", tool_call_id=ids[1], error={"type": "ConnectionError"}))
    assert counts(api)[1:3] == (2, 1)


@pytest.mark.parametrize(("arguments", "expected"), [(GOOD, (2, 0, 0, 0, 0, 0)), (STRING, (1, 1, 0, 1, 0, 0))])
def test_an_answer_that_the_framework_took_ends_its_turn_or_shows_that_it_was_handled(api, arguments, expected):
    first = step("first", [{"role": "user", "content": "Order it"}], T, arguments)
    history = [*after(first, "Returning structured response: total=399"), {"role": "user", "content": "Thanks"}]
    api.send([first, step("second", history, T + 5, ids=[])])
    assert counts(api) == expected


@pytest.mark.parametrize("batch", [1, 10])
def test_a_run_that_died_does_not_take_the_step_of_the_next_with_its_prompt(api, project, batch):
    first, died = run("a", "Done", prompt="Order a lamp")
    del died["response"]
    records = [first, died | {"error": {"status": 429}}, *run("b", "Done", prompt="Order a lamp", at=T + 10)]
    send_shuffled(api, records, batch)
    assert counts(api) == (2, 2, 0, 0, 0, 1)
    assert listed(project, failed=True) == ["a-0"]
