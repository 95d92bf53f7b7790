import json

import pytest

from tests.agent_runs import CRASH, two_steps
from tests.dashboard.cli.commands import run, write
from tests.records import BROKEN, GOOD, STRING, chat, error

TIME = "2026-03-01T08:00:0{}Z"
LOG = [
    *(chat(f"a{n}", timestamp=TIME.format(0)) for n in range(6)),
    chat("b0", BROKEN, served="gpt-4o-2024-11-20", prompt="same", timestamp=TIME.format(0)),
    chat("b1", GOOD, served="gpt-4o-2024-11-20", prompt="same", timestamp=TIME.format(1)),
    chat("c", None, served="模型", asked="模型", timestamp=TIME.format(2)),
    error("d", timestamp=TIME.format(3)),
]


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "calls.jsonl", [*LOG, LOG[0]])


def test_the_figures_are_those_that_the_server_gives(api, log, capsys):
    status, out, _ = run(capsys, "check", log, "--json")
    api.send(LOG)
    answer, served = json.loads(out), api.read("metrics", group_by="model,version")["rows"]
    assert (status, answer["total"]["attempts"], answer["total"]["retries"]) == (0, 10, 1)
    by_version = {row["version"]: row for row in answer["rows"]}
    for row in served:
        assert {name: by_version[row["version"]][name] for name in row} == pytest.approx(row)
    assert len(served) == len(by_version) == 4


def test_the_table_has_a_row_for_each_version_and_the_findings(log, capsys):
    lines = run(capsys, "check", log)[1].splitlines()
    assert lines[3].split()[:5] == ["gpt-4o", "gpt-4o-2024-11-20", "2", "50.0%", "0%"]
    assert lines[4].split()[-1] == "–"
    assert any("malformed_json create_order" in line for line in lines)


@pytest.mark.parametrize(
    ("gate", "status", "message"),
    [
        ("--fail-above=parse_failure_rate=0.5", 0, ""),
        ("--fail-above=parse_failure_rate=20%", 1, "parse_failure_rate is 50.0% for gpt-4o gpt-4o-2024-11-20"),
        ("--fail-above=error_rate=0.12", 0, ""),
        ("--fail-above=error_rate=0.105", 1, "error_rate is 11.1% for gpt-4o,"),
        ("--fail-above=lost_chains=1", 1, "lost_chains is 2 for the whole log"),
        ("--fail-below=first_try_rate=0.9", 1, "below 90.0%"),
        ("--fail-below=pass_rate=0.9", 1, "cannot be measured"),
        ("--fail-above=parse_failure_rate=5", 2, "a percentage like 5%"),
        ("--fail-above=parse=0.1", 2, "the rates are parse_failure_rate"),
    ],
)
def test_a_gate_sets_the_exit_status(log, capsys, gate, status, message):
    found, _, err = run(capsys, "check", log, gate)
    assert found == status
    assert message in err


def test_bad_rows_are_named_and_fail_the_check(tmp_path, capsys):
    log = write(tmp_path / "log", [chat("a"), "{oops", chat("b", timestamp=7), {"note": 1}])
    status, out, err = run(capsys, "check", log, "--json")
    assert (status, json.loads(out)["total"]["attempts"]) == (2, 1)
    assert [line.split(":")[1] for line in err.splitlines()[:3]] == ["2", "3", "4"]


def test_no_file_or_no_records_is_no_pass(tmp_path, capsys):
    assert run(capsys, "check", write(tmp_path / "empty", []))[::2] == (2, "No records.\n")
    assert "there is no file" in run(capsys, "check", tmp_path / "missing")[2]


def test_a_name_cannot_send_escapes_to_the_terminal(tmp_path, capsys):
    out = run(capsys, "check", write(tmp_path / "log", [chat("a", served="\x1b[2Jx\ud83d")]))[1]
    assert "\\x1b[2Jx" in out
    assert "\x1b" not in out


def test_tools_that_a_provider_would_refuse_are_listed_and_are_a_gate_when_asked_for(tmp_path, capsys):
    schema = {"type": "object", "properties": {"tags": {"type": "array"}}}
    tools = [{"type": "function", "function": {"name": "plan", "parameters": schema}}]
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}], "tools": tools}
    log = write(tmp_path / "calls.jsonl", [{"id": id, "request": request, "error": {"status": 400}} for id in "ab"])
    status, out, _ = run(capsys, "check", log)
    assert (status, out.count("plan $.tags, at OpenAI\n    An array must have items.")) == (0, 1)
    assert run(capsys, "check", log, "--rules=bedrock")[0] == 0
    status, out, err = run(capsys, "check", log, "--rules=bedrock", "--strict", "--json")
    assert (status, [one["rule"] for one in json.loads(out)["schema_breaches"]]) == (1, ["open_object"])
    assert "a provider would refuse 1 tool" in err


def test_a_tool_field_does_not_make_an_attempt_an_execution_and_a_bad_execution_is_named(tmp_path, capsys):
    log = write(tmp_path / "log", [error("a", tool="search"), {"tool": "search"}, {"tool": "a", "duration_ms": "x"}])
    status, out, err = run(capsys, "check", log, "--json")
    total = json.loads(out)["total"]
    assert (status, total["attempts"], total["executions"]) == (2, 1, 1)
    assert "log:3: " in err and "duration_ms" in err


def test_executions_and_unhandled_failures_are_shown_and_can_be_gates(tmp_path, capsys):
    steps = [*two_steps("coped", STRING, at=1.8e9), *two_steps("erred", result=CRASH, at=1.8e9)]
    log = write(tmp_path / "runs.jsonl", steps)
    status, out, _ = run(capsys, "check", log, "--fail-above=unhandled_failure_rate=0")
    assert status == 0 and "The app handled 1 failure" in out
    assert "2 runs made 2 executions, with 1 error (50.0%)." in out
    assert run(capsys, "check", log, "--fail-above=execution_error_rate=10%")[0] == 1


def test_one_failing_tool_fails_a_gate_that_the_whole_log_passes(tmp_path, capsys):
    reports = [{"tool": "search", "id": n} for n in range(1, 20)] + [{"tool": "pay", "error": "down"}]
    log = write(tmp_path / "runs.jsonl", [*two_steps("fine", at=1.8e9), *reports])
    status, _, err = run(capsys, "check", log, "--fail-above=execution_error_rate=20%")
    assert status == 1 and "execution_error_rate is 100% for the tool pay" in err


def test_an_export_without_most_of_its_bodies_gives_no_figures_for_executions(tmp_path, capsys):
    unkept = [{"id": n, "withheld": "The bodies were not kept."} for n in range(1, 9)]
    log = write(tmp_path / "export.jsonl", [*two_steps("fine", at=1.8e9), *unkept])
    status, out, err = run(capsys, "check", log, "--fail-above=execution_error_rate=1%")
    assert status == 1 and "cannot be measured" in err and "execution" not in out
