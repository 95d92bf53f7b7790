"""Runs, executions and handled failures, on the pages and in the API."""

import csv
import html
import io
import re
import time
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from ingest import limits
from ingest.models import Project
from ingest.series import tool_id
from tests.agent_runs import CRASH, two_steps
from tests.ingest.runs import steps
from tests.records import BROKEN, GOOD, STRING, chat, error

REFUSAL = "1 validation error for create_order"


def words(client, path):
    response = client.get(path if path.startswith("/") else f"/p/shop/{path}")
    assert response.status_code == 200
    return " ".join(html.unescape(strip_tags(response.text)).split())


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def ids(api, **query):
    return [run["id"] for run in api.read("runs", **query)["items"]]


@pytest.fixture
def traffic(api):
    at = time.time() - 600
    api.send(two_steps("fine", at=at, session_id="chat-1", cost_usd=0.5, release="1"))
    api.send(two_steps("erred", result=CRASH, at=at + 10, session_id="chat-1", cost_usd=0.1))
    api.send(two_steps("refused", BROKEN, REFUSAL, at=at + 20, cost_usd=0.2))
    api.send(error("limited", timestamp=at + 29, latency_ms=10, call_id="c"))
    api.send(chat("crashed", timestamp=at + 30, latency_ms=500, cost_usd=0.3, call_id="c"))
    api.send(chat("alone", None, timestamp=at + 40))
    crash = {"error": {"type": "KeyError", "message": "<b>lamp</b>"}, "duration_ms": 9000, "timestamp": at + 31}
    reports = [crash | {"attempt_id": "crashed"}, {"attempt_id": "fine", "duration_ms": 40, "timestamp": at + 0.6}]
    api.post("/api/v1/executions", [report | {"tool": "create_order"} for report in reports])
    api.total()


def test_runs_are_listed_sorted_filtered_and_paged(api, traffic):
    assert ids(api) == ["alone", "limited", "refused", "erred", "fine"]
    assert ids(api, sort="cost") == ["fine", "refused", "limited", "erred", "alone"]
    assert ids(api, sort="duration")[0] == "limited"
    assert ids(api, show="failed") == ["alone", "limited", "refused"]
    assert ids(api, show="tool_errors", tool="create_order") == ["limited", "erred"]
    assert ids(api, tool="another") == ids(api, show="looping") == []
    assert ids(api, session_id="chat-1") == ["erred", "fine"]
    assert ids(api, release="1") == ["fine"]
    for sort in ("newest", "cost", "duration"):
        first = api.read("runs", sort=sort, limit=2)
        assert [run["id"] for run in first["items"]] + ids(api, sort=sort, cursor=first["next"]) == ids(api, sort=sort)
    assert api.get("/api/v1/runs", cursor="nonsense").status_code == 400
    assert api.get("/api/v1/runs/nothing").status_code == 404


def test_the_page_says_when_older_single_calls_are_not_ranked(api, viewer, traffic, monkeypatch):
    api.send(chat("early", timestamp=time.time() - 900, cost_usd=7))
    api.total()
    assert ids(api, sort="cost")[0] == "early" and "ranked only" not in words(viewer, "runs?sort=cost")
    monkeypatch.setattr(limits, "RANKED_ROWS", 5)
    assert ids(api, sort="cost") == ["fine", "refused", "limited", "erred", "alone"]
    assert "ranked only among the newest 5 attempts" in words(viewer, "runs?sort=cost")


def test_a_timeline_shows_retries_calls_and_errors_without_any_bodies(api, viewer, traffic):
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM body")
    run = api.read("runs/crashed")
    assert (run["id"], run["ending"], run["steps"], run["cost_usd"]) == ("limited", "crashed", 2, 0.3)
    assert run["duration_ms"] == pytest.approx(11_000, abs=1)
    assert [step["retry"] for step in run["timeline"]] == [False, True]
    [call] = run["timeline"][1]["calls"]
    assert (call["tool"], call["result"], call["duration_ms"]) == ("create_order", "error", 9000)
    assert "create_order failed in step 2: KeyError: <b>lamp</b>" in words(viewer, "run?id=crashed")
    assert "create_order was refused by the app" in words(viewer, "run?id=refused")
    assert "create_order ran with no error 40 ms" in words(viewer, "run?id=fine-answer")
    assert "Step 1 gave the app nothing usable: empty reply" in words(viewer, "run?id=alone")


def test_the_runs_page_counts_what_it_lists_and_exports_it(viewer, traffic):
    for query, count in (("", 5), ("show=failed", 3), ("q=chat-1", 2), ("sort=cost", 5), ("show=x&cursor=x", 5)):
        assert f"{count} runs" in words(viewer, f"runs?{query}")
    assert "No such runs" in words(viewer, "runs?error=99999999999999999999")
    assert "/p/shop/run?id=fine-answer" in viewer.get("/p/shop/sample?id=fine-answer").text
    text = b"".join(viewer.get("/p/shop/runs.csv?show=tool_errors").streaming_content).decode("utf-8-sig")
    rows = [(row["id"], row["ending"], row["failed_tools"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("limited", "crashed", "create_order"), ("erred", "answered", "create_order")]


def test_a_tools_figures_and_errors_open_the_runs_behind_them(api, viewer, traffic):
    [tool] = api.read("tools")["items"]
    assert (tool["executions"], tool["execution_errors"]) == (3, 2)
    assert tool["duration_p95_ms"] == pytest.approx(9000, rel=0.15)
    found = api.read(f"tools/{tool['id']}")
    assert {one["type"]: ids(api, error=one["id"]) for one in found["errors"]} == {
        "ConnectionError": ["erred"],
        "KeyError": ["limited"],
    }
    assert sum(point["executions"] for point in found["trend"]) == 3
    for page in ("tools", f"tools/{tool['id']}"):
        link = re.search(r'href="([^"]*)">66.7%', viewer.get(f"/p/shop/{page}").text)[1]
        assert "2 runs" in words(viewer, html.unescape(link))
    assert 'toolvitals_tool_execution_errors{environment="",tool="create_order"} 2.0' in api.get("/metrics").text


def send_runs(api, name, count, ago, *args, **fields):
    at = time.time() - ago
    api.send([step for n in range(count) for step in two_steps(f"{name}{n}", *args, at=at, **fields)])
    api.total()


def test_the_overview_leads_with_a_failing_tool_until_it_recovers(api, viewer):
    send_runs(api, "before", 300, 6 * 3600)
    send_runs(api, "down", 20, 3 * 3600, result=CRASH)
    assert re.search("create_order has failed in 20 of 20 executions since .*ConnectionError", words(viewer, ""))
    send_runs(api, "after", 20, 60)
    assert "create_order failed in 20 of 20 executions from" in words(viewer, "")


@pytest.mark.parametrize("period", ["24h", "30d"])
def test_a_failing_tool_is_counted_from_the_minute_in_which_it_began(api, viewer, period):
    hour = time.time() % 3600 + 2 * 3600
    send_runs(api, "before", 30, hour - 10 * 60)
    send_runs(api, "down", 20, hour - 59 * 60 - 10, result=CRASH)
    assert re.search(r"failed in 20 of 20 executions since [^.]*\d:59\.", words(viewer, f"?range={period}"))


@pytest.mark.parametrize("period", ["24h", "30d"])
def test_a_recovery_within_one_bucket_of_the_chart_is_told_by_the_minute(api, viewer, period):
    hour = time.time() % 3600 + 2 * 3600
    send_runs(api, "down", 20, hour - 60 - 10, result=CRASH)
    send_runs(api, "after", 40, hour - 3 * 60 - 10)
    assert re.search(r"failed in 20 of 20 executions from [^.]*:01 to [^.]*:02\.", words(viewer, f"?range={period}"))


def test_a_few_good_executions_are_no_recovery_of_a_tool_that_fails_half_the_time(api, viewer):
    send_runs(api, "bad", 20, 600, result=CRASH)
    send_runs(api, "good", 20, 600)
    send_runs(api, "lucky", 2, 120)
    assert "create_order has failed in 20 of 42 executions since" in words(viewer, "")


def send_reports(api, tool, minutes_ago, error=None, now=None):
    """One execution in each of these minutes."""
    records = [{"tool": tool, "timestamp": (now or time.time()) - 60 * ago, "error": error} for ago in minutes_ago]
    api.post("/api/v1/executions", records)
    api.total()


def headline_texts(api, now=None):
    period = {"from": iso(now - 86_400), "to": iso(now)} if now else {}
    return [one["text"] for one in api.get("/api/v1/headlines", **period).json()["headlines"]]


@pytest.fixture(params=[1, 5, 20, 45])
def now(request):
    """So many minutes past an hour of yesterday."""
    return time.time() // 3600 * 3600 - 86_400 + 60 * request.param + 30


def test_an_outage_is_told_apart_from_a_tools_usual_errors(api, now):
    send_reports(api, "stock", [ago for ago in range(12, 600) if ago % 7], now=now)
    send_reports(api, "stock", range(14, 600, 7), "KeyError: no such item", now)
    assert re.match(r"stock has failed in .*KeyError", *headline_texts(api, now))
    send_reports(api, "stock", [ago - gap for ago in range(1, 12) for gap in (0, 0.1)], "ConnectionError: refused", now)
    assert re.match(r"stock has failed in 22 of 22 executions since .*ConnectionError", *headline_texts(api, now))


def test_an_outage_is_not_hidden_by_a_larger_one_that_is_over(api, now):
    send_reports(api, "pay", range(200, 260), "ConnectionError: refused", now)
    send_reports(api, "pay", range(30, 200), now=now)
    send_reports(api, "pay", range(1, 30), "PermissionError: the key expired", now)
    assert re.match(r"pay has failed in 29 of 29 executions since .*PermissionError", *headline_texts(api, now))


def test_a_new_outage_comes_before_other_tools_usual_errors(api, now):
    for tool in "abc":
        send_reports(api, tool, [ago for ago in range(1, 600) if ago % 5], now=now)
        send_reports(api, tool, range(5, 600, 5), "KeyError: no such item", now)
    send_reports(api, "pay", range(31, 600), now=now)
    send_reports(api, "pay", range(1, 31), "ConnectionError: refused", now)
    assert headline_texts(api, now)[0].startswith("pay has failed in 30 of 30 executions since")


def test_a_short_outage_over_local_midnight_is_counted_once_in_a_long_period(api):
    Project.objects.filter(pk=api.project.pk).update(time_zone="Asia/Kolkata")
    midnight = (time.time() // 86_400 - 2) * 86_400 + 18.5 * 3600
    send_reports(api, "pay", [*range(-1400, -20, 2), *range(21, 9000, 2)], now=midnight)
    send_reports(api, "pay", range(-20, 21), "ConnectionError: refused", midnight)
    [headline] = api.get("/api/v1/headlines", **{"from": iso(midnight - 30 * 86_400)}).json()["headlines"]
    assert headline["text"].startswith("pay failed in 41 of 41 executions from")


def test_further_failing_tools_are_named_and_one_that_no_longer_runs_says_so(api):
    for size, tool in enumerate("fedcba"):
        send_reports(api, tool, range(60, 70 + size), "ConnectionError: refused")
    first, second = headline_texts(api)
    assert re.match(r"a has failed .* It has not run since .* Also failing: c, d, e and 1 more\.$", first)
    assert second.startswith("b has failed") and "Also" not in second


def test_a_tools_errors_lead_to_their_runs_whatever_the_time_and_model_of_the_first_step(api):
    at = time.time() - 3000
    first, second, last = steps.run("long", "Found", CRASH, at=at)
    second["request"]["model"], last["timestamp"] = "gpt-5", at + 2000
    api.send([first, second, last])
    api.total()
    later, earlier = {"from": iso(at + 1000)}, {"to": iso(at + 1000)}
    assert ids(api, show="tool_errors", model="gpt-5", **later) == ["long-0"]
    assert ids(api, show="tool_errors", model="gpt-4o") == ids(api, show="tool_errors", **earlier) == []


def test_a_run_is_found_and_exported_by_its_run_id(api, viewer):
    send_runs(api, "named", 1, 600, run_id="order-123")
    assert "1 run " in words(viewer, "runs?q=order-123")
    [row] = csv.DictReader(io.StringIO(b"".join(viewer.get("/p/shop/runs.csv").streaming_content).decode("utf-8-sig")))
    assert row["run_id"] == "order-123"


def test_a_tools_page_leads_to_its_slowest_execution(api, viewer, traffic):
    page = viewer.get(f"/p/shop/tools/{tool_id(api.project.pk, 'create_order')}").text
    assert re.findall(r"run\?id=(\w+)", page.partition('id="slowest"')[2]) == ["limited", "limited", "fine", "fine"]


def test_a_worse_version_is_blamed_on_the_fault_that_reached_the_app(api):
    send_runs(api, "old", 200, 3 * 3600, served="gpt-4o-old")
    send_runs(api, "quoted", 100, 600, STRING, served="gpt-4o-new")
    send_runs(api, "missing", 60, 600, "{}", REFUSAL, served="gpt-4o-new")
    assert "Most common cause: Missing" in headline_texts(api)[0] and "Repair" not in headline_texts(api)[0]


def test_compare_does_not_blame_parallel_calls_whose_faults_the_app_handles(api, viewer):
    for served, arguments, ago in (("gpt-4o-old", GOOD, 3 * 3600), ("gpt-4o-new", STRING, 600)):
        for name in (f"{served}-{n}" for n in range(60)):
            asked, at = [{"role": "user", "content": name}], time.time() - ago
            first = steps.step(name, asked, at, arguments, [f"call_{name}_a", f"call_{name}_b"], served=served)
            api.send([first, steps.step(f"{name}-end", steps.after(first, "1", "2"), at + 1, ids=[], served=served)])
    api.total()
    compared = words(viewer, "compare")
    assert "but your app handles them" in compared and "Worse" not in compared


def test_a_version_is_not_blamed_for_giving_up_on_a_failing_tool(api):
    api.send([chat(f"call{n}", timestamp=time.time() - 3 * 3600, served="gpt-4o-old") for n in range(300)])
    send_runs(api, "old", 100, 3 * 3600, served="gpt-4o-old")
    send_runs(api, "new", 200, 600, result=CRASH, served="gpt-4o-new")
    assert [text.split()[0] for text in headline_texts(api)] == ["create_order"]


def test_a_fault_that_the_app_handles_is_no_trouble_on_any_page(api, viewer):
    send_runs(api, "old", 100, 3 * 3600, served="gpt-4o-old")
    send_runs(api, "new", 100, 600, STRING, served="gpt-4o-new")
    [headline] = api.get("/api/v1/headlines").json()["headlines"]
    assert headline["tone"] == "calm" and "your app handles this" in headline["text"]
    [group] = api.read("groups")["items"]
    assert (group["count"], group["handled"], group["failed_cost_usd"]) == (100, 100, 0)
    for page in ("failures", f"failures/{group['id']}", "tools"):
        assert "Your app handles this" in words(viewer, page)
    assert "Your app handled this" in words(viewer, "sample?id=new0")
    compared = words(viewer, "compare")
    assert "but your app handles them" in compared and "Worse" not in compared


def test_a_release_that_starts_to_handle_a_fault_compares_as_better(api, viewer):
    send_runs(api, "old", 60, 3 * 3600, STRING, REFUSAL, release="1")
    send_runs(api, "new", 60, 600, STRING, release="2")
    assert "2 is better than 1 on unhandled-failure rate" in words(viewer, "compare?by=release")


def test_the_pages_of_runs_make_the_same_few_queries_for_20_runs_as_for_200(api, viewer):
    def counts():
        tool, found = api.read("tools")["items"][0]["id"], {}
        for page in ("", "tools", f"tools/{tool}", "runs", "runs?show=tool_errors&tool=create_order", "run?id=few0"):
            with CaptureQueriesContext(connection) as queries:
                words(viewer, page)
            found[page.replace(tool, "N")] = len(queries)
        return found

    send_runs(api, "few", 20, 600, result=CRASH)
    few = counts()
    send_runs(api, "many", 180, 600, result=CRASH)
    assert few == counts()
    assert few == {
        "": 22,
        "tools": 22,
        "tools/N": 21,
        "runs": 11,
        "runs?show=tool_errors&tool=create_order": 13,
        "run?id=few0": 13,
    }


def test_a_field_that_the_app_handles_is_not_the_weakest_while_other_faults_reach_it(api):
    send_runs(api, "coped", 5, 600, STRING)
    api.send(chat("lost", BROKEN))
    assert api.read("tools")["items"][0]["worst_field"] is None
