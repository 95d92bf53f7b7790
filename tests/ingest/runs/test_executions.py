"""An execution counts once, whichever of a result, a span and the SDK tell of it, and in whatever order."""

from collections import Counter
from itertools import permutations
from random import Random

import pytest

from dashboard.diagnosis import executions
from dashboard.metrics import query
from dashboard.rollups import folding, latency
from dashboard.rollups.tables import DURATIONS, EXECUTION_ERRORS
from ingest import limits
from ingest.models import ErrorGroup
from ingest.series import OTHER, tool_id
from ingest.storage.queries import run_search
from tests.dashboard.rollups.test_rollups import ever
from tests.ingest.runs.steps import CRASH, T, after, call_id, report, run, step
from tests.records import BROKEN, GOOD, STRING

DOWN = {"type": "ConnectionError", "message": "shard 7 is down"}
ASK = [{"role": "user", "content": "Order two"}]
PAIR = step("pair", ASK, T, ids=[call_id("x"), call_id("y")], trace_id="t")
SPAN = {"trace_id": "t", "may_be_refusal": True}
VAGUE = "An error occurred while running the tool."

# The attempts, the reports, and the executions, errors, handled failures and lost chains that they make.
CASES = {
    "by the call's id": (run("a", "Done"), [report("1", tool_call_id=call_id("a-0"))], (1, 0, 0, 0)),
    "by the attempt's id": (run("a", "Done"), [report("1", attempt_id="a-0")], (1, 0, 0, 0)),
    "by the run's name": (run("a", "Done", run_id="r"), [report("1", run_id="r")], (1, 0, 0, 0)),
    "by the trace, from two sources": (
        run("a", CRASH, trace_id="t"),
        [report("1", source="client", error=DOWN, **SPAN), report("2", source="server", error=DOWN, **SPAN)],
        (1, 1, 0, 0),
    ),
    "an error that the result does not mark": (
        run("a", "shard 7 is down"),
        [report("1", attempt_id="a-0", error=DOWN)],
        (1, 1, 0, 0),
    ),
    "an error that the span does not mark": (run("a", CRASH, trace_id="t"), [report("1", **SPAN)], (1, 1, 0, 0)),
    "a crash that ends the run": (run("a", "")[:1], [report("1", attempt_id="a-0", error=DOWN)], (1, 1, 0, 0)),
    "a tool that the framework ran twice": (
        run("a", "Done"),
        [report("1", attempt_id="a-0", error=DOWN), report("2", attempt_id="a-0", timestamp=T + 1.5)],
        (2, 1, 0, 0),
    ),
    "parallel calls of one tool, reported with no ids": (
        [PAIR, step("end", after(PAIR, "Done", CRASH), T + 2, ids=[], trace_id="t")],
        [report("1", error=DOWN, **SPAN), report("2", timestamp=T + 1.1, **SPAN)],
        (2, 1, 0, 0),
    ),
    "a faulty call that ran and crashed": (
        run("a", VAGUE, arguments=BROKEN),
        [report("1", attempt_id="a-0", error=DOWN)],
        (1, 1, 1, 0),
    ),
    "a faulty call whose refusal has a span": (
        run("a", VAGUE, arguments=BROKEN, trace_id="t"),
        [report("1", error="Error running tool", **SPAN)],
        (0, 0, 0, 1),
    ),
    "results that blame the tool by its name, and one that blames something else": (
        run("a", "create_order failed: no stock", "Error in create_order: no stock", "Build failed: 3 tests"),
        [],
        (3, 2, 0, 0),
    ),
    "a vague error after a quoted number": (run("a", VAGUE, arguments=STRING), [], (1, 1, 1, 0)),
    "the same, if it asks for another try": (
        run("a", f"{VAGUE} Please try again.", arguments=STRING),
        [],
        (0, 0, 0, 1),
    ),
    "a crash after a quoted number, of a type that a check may raise": (
        run("a", "", arguments=STRING, trace_id="t")[:1],
        [report("1", error={"type": "KeyError", "message": "'lamp-01'"}, **SPAN)],
        (1, 1, 1, 0),
    ),
    "a vague span of a quoted number that the result refuses": (
        run("a", "Error: total must be a number", arguments=STRING, trace_id="t"),
        [report("1", error="Error running tool", **SPAN)],
        (0, 0, 0, 1),
    ),
    "an error in another script after a quoted number": (
        run("a", "错误：参数不对", arguments=STRING),
        [],
        (0, 0, 0, 1),
    ),
    "a withheld error after a quoted number": (
        run("a", '{"error": "[withheld:0a1b]"}', arguments=STRING),
        [],
        (0, 0, 0, 1),
    ),
    "a vague error after a quoted list, which frameworks refuse": (
        run("a", VAGUE, arguments='{"skus": "[1]"}', schema={"properties": {"skus": {"type": "array"}}}),
        [],
        (0, 0, 0, 1),
    ),
    "two spans with no attempt": (
        [],
        [report("1", source="client", **SPAN), report("2", source="server", **SPAN)],
        (1, 0, 0, 0),
    ),
}


def post(api, reports):
    response = api.post("/api/v1/executions", reports)
    assert response.status_code == 200, response.content
    return response.json()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", CASES)
def test_results_and_reports_of_one_execution_count_once(api, name, order):
    attempts, reports, expected = CASES[name]
    for record in [*attempts[:1], *reports, *attempts[1:], *reports[:1]][::order]:
        post(api, record) if "tool" in record else api.send(record)
        folding.fold()
    total = api.total()
    assert (total["executions"], total["execution_errors"], total["handled"], total["lost_chains"]) == expected


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_execution_counts_in_its_callers_series_however_often_its_result_is_sent(api, order):
    first, answer = run("a", CRASH)
    answer["request"]["model"] = "fallback"
    records = [first, answer, answer | {"id": "again", "timestamp": T + 9}]
    for place in order:
        api.send(records[place])
        folding.fold()
    rows = api.read("metrics", group_by="model")["rows"]
    assert {row["model"]: (row["runs"], row["execution_errors"]) for row in rows} == {
        "gpt-4o": (1, 1),
        "fallback": (0, 0),
    }


def test_errors_group_by_type_and_masked_message_and_durations_give_percentiles(api, project):
    message = "shard {} refused someone@example.com"
    errors = [DOWN | {"message": message.format(n)} for n in range(3)]
    post(api, [report(str(n), duration_ms=40 + n, error=error) for n, error in enumerate(errors)])
    folding.catch_up()
    [group] = ErrorGroup.objects.all()
    assert group.type == "ConnectionError" and group.message.startswith("shard <n> refused")
    assert "someone" not in group.message
    [row] = query.sums(EXECUTION_ERRORS, ever(project), ["execution_errors"], ["error_id"])
    assert (row.ids["error_id"], row["execution_errors"]) == (group.pk, 3)
    [row] = query.sums(DURATIONS, ever(project), latency.OF_EXECUTIONS.columns)
    assert latency.OF_EXECUTIONS.percentile(row.numbers, 0.5) == pytest.approx(41, rel=0.1)


def test_errors_of_tools_past_the_days_limit_are_listed_under_other_and_count_once(api, project, monkeypatch):
    monkeypatch.setattr(limits, "NEW_TOOLS_PER_DAY", 1)
    post(api, report("first", tool="lookup", error=DOWN))
    post(api, [report("alone", tool="refund", error=DOWN), report("tied", attempt_id="a-0", error=DOWN)])
    api.send([*run("a", CRASH), *run("b", CRASH)])
    folding.catch_up()
    scope, listed = ever(project), Counter()
    for one in executions.errors(scope):
        listed[one.tool.name] += one.count
    assert listed == {"lookup": 1, OTHER: 3}
    assert api.total()["executions"] == 4
    failing = run_search.RunFilter(project.pk, scope.start, scope.end, failed_tool_id=tool_id(project.pk, OTHER))
    assert {one.id for one in run_search.find(failing, "at", 10)} == {"a-0", "b-0"}


def test_a_bad_record_fails_alone_and_a_repeated_one_is_a_duplicate(api):
    bad = [{"duration_ms": 1}, report("2", timestamp="yesterday"), report("3", duration_ms=-1)]
    receipt = post(api, [report("1"), *bad, report("1"), report("\0", tool="a\0b", error={"message": "\0"})])
    assert (receipt["accepted"], receipt["duplicates"]) == (2, 1)
    assert [rejection["index"] for rejection in receipt["rejected"]] == [1, 2, 3]
    assert api.total()["executions"] == 2


def test_a_report_that_has_the_id_of_a_run_leaves_that_run_alone(api):
    api.send(run("a", CRASH))
    folding.catch_up()
    post(api, report("a-0"))
    assert api.total()["executions"] == 2


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_attempts_and_reports_gives_what_the_tools_did(api, seed):
    chance, records, truth = Random(seed), [], Counter()
    for name in map(str, range(25)):
        results = chance.choices(("Done", CRASH), k=chance.randint(1, 3))
        arguments, ids = chance.choice((GOOD, STRING)), chance.choice((None, ["call_0"]))
        records += run(name, *results, arguments=arguments, ids=ids, trace_id=name, prompt="Order a lamp")
        truth.update(runs=1, executions=len(results), execution_errors=results.count(CRASH))
        truth.update(handled=len(results) * (arguments == STRING))
        for number, result in enumerate(results):
            ties = {"sdk": {"attempt_id": f"{name}-{number}"}, "span": {"trace_id": name, "may_be_refusal": True}}
            told = {"timestamp": T + 2 * number + 1, "error": DOWN if result == CRASH else None}
            for source in chance.sample(sorted(ties), chance.randint(0, 2)):
                records.append(report(f"{name}-{number}-{source}", source=source, **told, **ties[source]))
    records = chance.sample(records, len(records)) + chance.sample(records, 20)
    for start in range(0, len(records), 15):
        batch = records[start : start + 15]
        post(api, [record for record in batch if "tool" in record])
        api.send([record for record in batch if "tool" not in record])
        folding.fold(most=chance.choice((5, 1000)))
    total = api.total()
    assert {name: total[name] for name in truth} == truth
    assert total["retries"] == total["lost_chains"] == 0
