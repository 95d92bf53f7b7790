"""A change tried beside the original."""

import json
import random
from collections import Counter

import pytest

from dashboard.metrics.statistics import paired_p_value
from dashboard.trials import endpoint
from dashboard.trials.changes import ProposedChange
from dashboard.trials.strict import strictly
from tests.dashboard.cli.commands import run, write
from tests.dashboard.trials.provider import provider
from tests.records import BROKEN, GOOD, ORDER, STRING, chat

DESCRIBED = {"name": "create_order", "description": "Give the total as a number", "parameters": ORDER}


def text(content):
    return {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]}


def has_system(request):
    return request["messages"][0] == {"role": "system", "content": "Use numbers"}


@pytest.fixture
def system(tmp_path):
    (tmp_path / "system.txt").write_bytes(b"\xef\xbb\xbfUse numbers\r\n")
    return f"--system={tmp_path / 'system.txt'}"


@pytest.fixture
def trial(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(endpoint, "pause", lambda *_: 0)

    def run_trial(answer, *options, cases=8, model="m", request=None, **fields):
        rows = [chat(str(n), **fields) for n in range(cases)]
        file = write(tmp_path / "cases", [row | {"request": row["request"] | (request or {})} for row in rows])
        with provider(answer) as mock:
            status, out, err = run(capsys, "trial", file, "--model", model, "--base-url", mock.url, *options)
        return status, json.loads(out) if "--json" in options else out, err, mock.requests

    return run_trial


def test_a_new_system_prompt_runs_beside_the_original_and_only_it_is_gated(trial, system):
    status, out, _, requests = trial(lambda r: GOOD if has_system(r) else STRING, system, "--fail-above=failure_rate=0")
    assert [line.split()[:6] for line in out.splitlines()[1:3]] == [
        ["m", "as-written", "8", "24", "16", "8"],
        ["m", "changed", "8", "8", "0", "0"],
    ]
    assert "m: The change is better (p = 0.0078). On the first reply it fixed 8 cases and broke 0;" in out
    assert (status, sum(map(has_system, requests))) == (0, 8)


def test_five_cases_are_too_few_for_a_verdict(trial, system):
    assert "No verdict" in trial(lambda r: GOOD if has_system(r) else STRING, system, cases=5)[1]


def test_a_change_for_the_worse_fails_the_trial(trial, system):
    def answer(request):
        return STRING if has_system(request) and "Order 0" not in str(request) else GOOD

    status, _, err, _ = trial(answer, system)
    assert (status, "Failed: the change is worse for m" in err) == (1, True)


def test_a_trial_that_loses_every_case_or_passes_a_gates_limit_fails(trial):
    assert trial(lambda request: BROKEN)[0] == 1
    status, _, err, _ = trial(lambda r: BROKEN if "Order 0" in str(r) else GOOD, "--fail-below=first_try_rate=90%")
    assert (status, "first_try_rate is 87.5% for m, below 90.0%" in err) == (1, True)


def test_rate_limits_are_no_evidence(trial, system):
    tries = Counter()

    def busy_once(request):
        tries[str(request)] += 1
        return 429 if tries[str(request)] == 1 and not has_system(request) else GOOD

    assert trial(busy_once, system, "--json")[1]["comparisons"][0]["both_passed"] == 8
    [paired] = trial(lambda r: GOOD if has_system(r) else 503, system, "--json")[1]["comparisons"]
    assert (paired["unanswered"], paired["verdict"]) == (8, "unclear")


def test_a_model_that_stops_calling_is_not_fixed_unless_no_call_is_expected(trial, system):
    def answer(request):
        return text("Which paper do you want?") if has_system(request) else STRING

    [paired] = trial(answer, system, "--json")[1]["comparisons"]
    assert (paired["call_avoided"], paired["verdict"]) == (8, "unclear")
    assert trial(answer, system, "--json", expected=[])[1]["comparisons"][0]["verdict"] == "better"


@pytest.mark.parametrize(
    "written",
    [
        json.dumps([{"type": "function", "function": DESCRIBED}], indent=2),
        json.dumps(DESCRIBED),
        json.dumps({"functionDeclarations": [DESCRIBED]})
        .replace('"object"', '"OBJECT"')
        .replace('"number"', '"NUMBER"'),
        json.dumps(
            {"tools": [{"name": "create_order", "description": DESCRIBED["description"], "inputSchema": ORDER}]}
        ),
    ],
)
def test_new_tools_are_read_in_any_shape(trial, tmp_path, written):
    def answer(request):
        return GOOD if request["tools"] == [{"type": "function", "function": DESCRIBED}] else STRING

    out = trial(answer, "--tools", write(tmp_path / "tools", [written]), "--json", "--retries=0")[1]
    assert out["comparisons"][0]["fixed"] == 8


def test_a_change_leaves_the_other_tools_and_later_system_messages_alone():
    def tool(name, **more):
        return {"type": "function", "function": {"name": name} | more}

    later = [{"role": "user", "content": "Hi"}, {"role": "system", "content": "Later"}]
    request = {"messages": [{"role": "developer", "content": "Old"}, *later], "tools": [*map(tool, "abc")]}
    change = ProposedChange({"b": tool("b", strict=True), "d": tool("d"), "e": tool("e")}, ["d"], ["c"], "New")
    assert change.applied_to(request) == {
        "messages": [{"role": "developer", "content": "New"}, *later],
        "tools": [tool("a"), tool("b", strict=True), tool("d")],
    }


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("--tools", b"[]", "holds no tools"),
        ("--tools", b'{"name": "a",', "line 1: Not valid JSON"),
        ("--tools", b'["create_order"]', "a tool is"),
        ("--tools", b'{"name": "a", "params": {}}', "needs its schema"),
        ("--tools", b'{"name": "a", "parameters": {"minimum": "x"}}', "the schema of a cannot be used"),
        ("--tools", b'{"name": "a", "parameters": {}}\n' * 2, "line 2: a is defined twice"),
        ("--system", b" \n", "is empty"),
        ("--system", "Hi".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_before_any_request(trial, tmp_path, option, content, cause):
    (tmp_path / "bad").write_bytes(content)
    status, _, err, requests = trial(lambda request: GOOD, option, tmp_path / "bad")
    assert (status, cause in err, requests) == (1, True, []), err


def test_repair_is_tried_on_the_same_replies_and_its_calls_are_graded(trial):
    def answer(request):
        return '{"total": "1"}' if "Order 0" in str(request) else STRING

    expected = {"name": "create_order", "arguments": {"total": 399}}
    status, out, _, requests = trial(answer, "--repair", "--json", expected=expected)
    assert [(row["attempts"], row["lost_chains"], row["pass_rate"]) for row in out["rows"]] == [
        (24, 8, None),
        (8, 0, 7 / 8),
    ]
    assert (status, len(requests), out["comparisons"][0]["fixed"]) == (0, 24, 7)


def test_calls_in_text_are_rescued_only_if_asked(trial):
    reply = text('<tool_call>{"name": "create_order", "arguments": {"total": 399}}</tool_call>')
    runs = (trial(lambda request: reply, option, "--json")[1] for option in ("--repair", "--rescue-text-calls"))
    assert [out["comparisons"][0]["fixed"] for out in runs] == [0, 8]


def test_strict_mode_can_run_beside_the_original(trial):
    out = trial(lambda request: GOOD if "strict" in str(request) else BROKEN, "--strict", "--paired")[1]
    assert "The change is better" in out


@pytest.mark.parametrize(
    "a_map",
    [
        {"type": "object"},
        {"type": ["object", "null"], "properties": {}},
        {"type": "object", "additionalProperties": {"type": "string"}},
        {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": True},
        {"type": "array", "items": {"type": "object", "patternProperties": {"^x": {"type": "string"}}}},
    ],
)
def test_strict_mode_leaves_a_tool_with_a_map_as_it_is(a_map):
    request = chat("a", schema={"type": "object", "properties": {"labels": a_map}})["request"]
    assert strictly(request) == request


@pytest.mark.parametrize(
    "schema", [{"additionalProperties": {"type": "number"}}, {"properties": {"total": {"not": {"const": 0}}}}]
)
def test_a_tool_that_cannot_be_strict_is_named_once(trial, schema):
    assert trial(lambda request: GOOD, "--strict", schema=schema)[2].count("--strict leaves create_order") == 1


@pytest.mark.parametrize(
    ("model", "written", "accepted", "refusals"),
    [
        ("o3-mini", "max_tokens", "max_completion_tokens", 0),
        ("openai/gpt-5", "max_tokens", "max_completion_tokens", 0),
        ("llama3", "max_completion_tokens", "max_tokens", 0),
        ("my-deployment", "max_tokens", "max_completion_tokens", 1),
    ],
)
def test_the_token_limit_goes_under_the_name_that_the_model_accepts(trial, model, written, accepted, refusals):
    def answer(request):
        others = [name for name in request if name.startswith("max_") and name != accepted]
        return (400, {"error": {"message": f"Unsupported parameter: '{others[0]}'"}}) if others else GOOD

    _, out, _, requests = trial(answer, "--json", "--concurrency=1", model=model, request={written: 50}, cases=3)
    assert (out["rows"][0]["attempts"], out["rows"][0]["first_try_rate"]) == (3, 1)
    assert [request.get(accepted) for request in requests] == [None] * refusals + [50] * 3


def test_the_paired_test_agrees_with_statsmodels():
    # Imported here, so that only the worker that runs this test loads SciPy.
    from statsmodels.stats.contingency_tables import mcnemar

    chance = random.Random(1)
    for gained, lost in [(0, 0), (5000, 5200), *((chance.randrange(40), chance.randrange(40)) for _ in range(50))]:
        assert paired_p_value(gained, lost) == pytest.approx(mcnemar([[0, gained], [lost, 0]]).pvalue)


def test_a_stored_pair_links_to_the_comparison_of_its_two_sides(server, tmp_path):
    file, trials = write(tmp_path / "cases", [chat("a"), chat("b")]), server.project("Paired trials")
    with provider(lambda request: STRING) as mock:
        done = server.run("trial", file, "--model=m", "--repair", "--base-url", mock.url, "--project=Paired trials")
    assert "compare?by=release&baseline=as-written&candidate=changed" in done.stderr
    rows = trials.metrics(group_by="release")
    assert {row["release"]: (row["attempts"], row["lost_chains"]) for row in rows} == {
        "as-written": (6, 2),
        "changed": (2, 0),
    }
