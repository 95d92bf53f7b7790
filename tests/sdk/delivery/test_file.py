"""Records written to a file, and a test suite gated on it with no server."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

import toolvitals
from ingest import imports
from ingest.sources.files import logs
from tests.dashboard.cli.commands import blocks, run
from tests.dashboard.trials.provider import provider as chat_provider
from tests.records import BROKEN, GOOD, chat
from toolvitals.delivery import sender


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new folder" / "calls.jsonl"


def records(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_record_is_in_the_file_at_once_and_only_its_owner_can_read_it(file, caplog):
    toolvitals.init(file=file, release="v2")
    toolvitals.record(**chat("a"))
    [record] = records(file)
    assert (record["id"], record["release"], record["request"]) == ("a", "v2", chat("a")["request"])
    assert (file.stat().st_mode & 0o777, toolvitals.flush(), caplog.text) == (0o600, True, "")


def test_a_relative_path_in_the_environment_stays_put_when_the_app_changes_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLVITALS_FILE", "calls.jsonl")
    toolvitals.init()
    (tmp_path / "other").mkdir()
    monkeypatch.chdir("other")
    toolvitals.record(**chat("a"))
    assert len(records(tmp_path / "calls.jsonl")) == 1


def test_the_privacy_options_hold_and_the_hooks_own_calls_are_not_recorded(file, provider):
    def before_send(record):
        requests.post(f"{provider.url}/v1/chat/completions", json=chat("hook")["request"])
        return None if record["id"] == "private" else record

    toolvitals.init(file=file, send_prompts=False, before_send=before_send)
    toolvitals.record(**chat("private"))
    toolvitals.record(**chat("a", prompt="Paper for the third floor"))
    assert ([record["id"] for record in records(file)], "third floor" in file.read_text()) == (["a"], False)


def test_with_a_server_too_both_get_the_record_as_it_was_edited_once(file, collector):
    seen = []
    toolvitals.init(collector.url, "k", file=file, before_send=lambda record: seen.append(1) or record)
    toolvitals.record(**chat("a"))
    assert toolvitals.flush()
    assert (records(file), len(seen)) == (list(collector.stored), 1)


def test_a_wrong_server_setting_does_not_stop_the_file(file, caplog):
    toolvitals.init("http://127.0.0.1:1", file=file)
    toolvitals.record(**chat("a"))
    assert (len(records(file)), "there is no key" in caplog.text) == (1, True)


def test_a_file_that_cannot_be_written_is_reported_once_and_the_app_goes_on(tmp_path, caplog):
    toolvitals.init(file=tmp_path)
    assert [toolvitals.record(**chat(name)) for name in "ab"] == ["a", "b"]
    assert caplog.text.count("cannot write to") == 1


def test_the_apps_later_verdict_replaces_the_record_in_a_check(file, capsys):
    toolvitals.init(file=file)
    with toolvitals.chain() as chain:
        toolvitals.record(**chat("a"))
        chain.reject("No such product")
    total = json.loads(run(capsys, "check", file, "--json")[1])["total"]
    assert (total["attempts"], total["failures"]) == (1, 1)


def test_executions_reach_the_file_and_every_command_that_reads_it(file, capsys, api):
    @toolvitals.tool
    def create_order(total):
        if total != 399:
            raise TimeoutError("The warehouse did not answer")

    toolvitals.init(file=file)
    with chat_provider(lambda request: GOOD if "Order a" in str(request) else '{"total": 1}') as mock:
        for name in "ab":
            reply = requests.post(f"{mock.url}/chat/completions", json=chat(name)["request"]).json()
            with suppress(TimeoutError):
                create_order(**json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]))
        sender.configure(None)  # The trial runs in this process, and its calls would be recorded too.
        assert run(capsys, "trial", file, "--model=m", "--base-url", mock.url)[0] == 0
    status, out, err = run(capsys, "check", file, "--json", "--fail-above=execution_error_rate=10%")
    assert (status, "execution_error_rate is 50.0%" in err) == (1, True), err
    imported = imports.load(api.project, logs.read([logs.Log("file", lambda: file.open("rb"))], None, ""), print)
    assert (imported.accepted, imported.rejected) == (4, 0)
    for total in (json.loads(out)["total"], api.total()):
        assert (total["attempts"], total["executions"], total["execution_errors"]) == (2, 2, 1)


def test_forks_that_write_long_records_together_and_are_killed_lose_none(file):
    program = """if True:
        import os, signal, sys, toolvitals
        toolvitals.init(file=sys.argv[1])
        toolvitals.record(id="parent", response={})
        for child in range(4):
            if not os.fork():
                for n in range(20):
                    toolvitals.record(id=f"{child}-{n}", response={"text": "a b " * 20_000})
                os.kill(os.getpid(), signal.SIGKILL)
        for child in range(4):
            os.wait()
    """
    subprocess.run([sys.executable, "-c", program, file], check=True, timeout=60)
    ids = [record["id"] for record in records(file)]
    assert len(ids) == len(set(ids)) == 81


SUITE = """
import json, os, pytest, urllib3

@pytest.mark.parametrize("request_body", json.loads(os.environ["REQUESTS"]))
def test_the_agent(request_body):
    assert urllib3.request("POST", os.environ["PROVIDER"] + "/chat/completions", json=request_body).status == 200
"""


def test_the_recipe_for_ci_fails_a_passing_suite_whose_calls_are_broken(tmp_path):
    (tmp_path / "conftest.py").write_text(next(b for b in blocks("fixing.md", "python") if "conftest" in b))
    (tmp_path / "test_agent.py").write_text(SUITE)
    (tmp_path / "calls.jsonl").write_text("left by an earlier run\n")
    recipe = next(block for block in blocks("fixing.md", "sh") if "TOOLVITALS_FILE" in block)
    with chat_provider(lambda request: BROKEN if "Order 0" in str(request) else GOOD) as mock:
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PROVIDER": mock.url,
            "REQUESTS": json.dumps([chat(str(n))["request"] for n in range(4)]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "xdist.plugin",
        }
        done = subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "4 passed" in done.stdout) == (1, True), done.stdout + done.stderr
    assert "failure_rate is 25.0% for the whole log" in done.stderr
