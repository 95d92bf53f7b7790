"""Rules per tool, and default rules that know what the app handles."""

import html
import re

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from dashboard.alerts.evaluate.replay import preview
from dashboard.alerts.incidents import diagnosis
from dashboard.alerts.readings import reading_of
from tests.agent_runs import CRASH, two_steps
from tests.dashboard.alerts.timeline import NEWER
from tests.dashboard.rollups.test_rebuilding import add_again
from tests.records import GOOD, STRING, chat


@pytest.fixture
def wait_for_next_steps():
    """The real one."""


def runs(timeline, count, arguments=GOOD, result="Order placed", ago=0, **fields):
    at = timeline.now.timestamp() - 60 * ago - 5
    return [two_steps(next(timeline.names), arguments, result, at=at, **fields) for _ in range(count)]


def play(timeline, *args, **fields):
    timeline.api.send([step for run in runs(timeline, *args, **fields) for step in run])


def report(timeline, tool, count, **fields):
    record = {"tool": tool, "timestamp": timeline.now.timestamp() - 5, **fields}
    timeline.post("executions", [record | {"id": next(timeline.names)} for _ in range(count)])


def test_a_crashing_tool_pages_once_with_its_error_and_runs_and_clears(timeline, viewer):
    timeline.channel("slack")
    play(timeline, 100, ago=120)
    play(timeline, 30, result=CRASH)
    report(timeline, "track_parcel", 200)
    leader, follower = timeline.look()
    assert follower.leader == leader
    assert timeline.titles() == ["Critical: Tool-error rate is 100% on create_order, above 50.0%"]
    facts = timeline.facts(0)
    assert facts["Now"] == "100% (30 of 30 executions)"
    assert re.fullmatch("create_order, “ConnectionError.*warehouse refused order.*”, 30 times", facts["Top error"])
    told = timeline.api.read(f"incidents/{leader.pk}")
    assert (told["tool"], told["top_error"]["type"]) == ("create_order", "ConnectionError")
    assert "30 runs" in viewer.get(told["samples_url"]).text
    for incident in (leader, follower):
        link = re.search(r'href="([^"]*error=[^"]*)"', viewer.get(f"/p/shop/alerts/{incident.pk}").text)[1]
        assert "30 runs" in viewer.get(html.unescape(link)).text

    for _ in range(4):
        timeline.wait(5)
        play(timeline, 40)
        still_open = timeline.look()
    assert still_open == []


@pytest.mark.parametrize(
    ("most", "told", "shown"),
    [
        (500, "30, of which 8 crashed and 4 have not gone on yet", "Runs hit 30 12 of 30 crashed"),
        (20, "More than 20. 8 of the newest 20 crashed and 4 have not gone on yet", "Runs hit 20+ 12 of 20 crashed"),
    ],
)
def test_a_tools_alert_counts_the_runs_that_it_hit_and_ended(timeline, viewer, monkeypatch, most, told, shown):
    monkeypatch.setattr(diagnosis, "_MOST_RUNS", most)
    timeline.channel("slack")
    play(timeline, 18, result=CRASH, ago=5)
    play(timeline, 5, ago=5)
    crash = {"duration_ms": 900, "error": {"type": "KeyError"}}
    for call, _ in (*runs(timeline, 8, ago=4), *runs(timeline, 4)):
        timeline.api.send(call)
        report(timeline, "create_order", 1, attempt_id=call["id"], timestamp=call["timestamp"] + 1, **crash)
    [incident] = timeline.look()
    assert timeline.facts(0)["Runs hit"] == told
    assert shown in " ".join(strip_tags(viewer.get(f"/p/shop/alerts/{incident.pk}").text).split())


def test_a_tools_incident_says_where_it_fails_and_ends_with_a_rollback_to_a_release_that_does_not_call_it(timeline):
    timeline.keep_rules("A tool is failing")
    timeline.channel("slack")
    play(timeline, 30, result=CRASH, environment="staging", release="v2")
    [incident] = timeline.look()
    assert timeline.facts(0)["Where"] == "Shop: environment staging, release v2, tool create_order"
    for _ in range(4):
        timeline.wait(3)
        timeline.send(good=90, environment="staging", release="v1")
        timeline.look()
    assert "release v2 gets no more traffic" in timeline.events(incident)[-1]


def test_an_outage_in_thin_traffic_is_dated_from_before_the_window_that_fired(timeline):
    timeline.keep_rules("A tool is failing")
    play(timeline, 10, result=CRASH, ago=300)
    play(timeline, 10, ago=200)
    for ago in (90, 60, 30):
        play(timeline, 3, result=CRASH, ago=ago)
    play(timeline, 1, ago=45)
    play(timeline, 20, result=CRASH)
    [incident] = timeline.look()
    assert incident.started_at == timeline.minute(ago=90)
    assert diagnosis.diagnose(incident).runs.count == 29


def test_a_level_of_zero_does_not_date_an_incident_from_an_old_failure(timeline):
    timeline.only_rule(name="any", metric="parse_failure_rate", above=0)
    timeline.send(bad=1, ago=600)
    timeline.send(good=200, ago=300)
    timeline.send(good=20, bad=5)
    [incident] = timeline.look()
    assert incident.started_at == timeline.minute()


def test_each_tool_of_one_outage_is_on_the_overview_with_its_incident(timeline, viewer):
    timeline.now = timezone.now()
    timeline.send(good=1)
    for tool in ("pay", "search", "track"):
        report(timeline, tool, 30, error="ConnectionError: the database is down")
    assert len({incident.cause_id for incident in timeline.look()}) == 1
    page = strip_tags(viewer.get("/p/shop/").text)
    assert page.count("Open the incident") == page.count("has failed in 30 of 30") == 2 and "Also failing" in page


@pytest.mark.parametrize("other", [{"release": "web"}, {"release": "rc", "environment": "staging"}])
def test_a_tools_incident_stays_open_when_its_service_is_only_idle(timeline, other):
    timeline.keep_rules("A tool is failing")
    other = {"environment": "production"} | other
    timeline.send(good=30, **other)
    play(timeline, 30, result=CRASH, environment="production", release="billing")
    [incident] = timeline.look()
    for _ in range(12):
        timeline.wait(1)
        timeline.send(good=30 if other["environment"] == "staging" else 10, **other)
        assert timeline.look() == [incident]


def test_one_good_execution_after_a_deploy_is_no_rollback(timeline):
    timeline.only_rule(name="rare", metric="execution_error_rate", above=0.5, window_minutes=120, min_attempts=5)
    play(timeline, 8, result=CRASH, release="v1")
    [incident] = timeline.look()
    for minute in range(5):
        timeline.wait(3)
        timeline.send(good=30, release="v2")
        if minute == 2:
            play(timeline, 1, release="v2")
        assert timeline.look() == [incident]


def test_a_new_release_that_still_fails_leaves_a_tools_incident_open(timeline):
    timeline.keep_rules("A tool is failing")
    play(timeline, 30, result=CRASH, release="v2")
    [incident] = timeline.look()
    for _ in range(5):
        timeline.wait(3)
        play(timeline, 10, result=CRASH, release="v3")
        assert timeline.look() == [incident]


def test_a_model_that_gives_up_on_a_failing_tool_is_not_blamed_for_fewer_calls(timeline):
    timeline.send(good=1000, ago=180)
    play(timeline, 200, ago=180)
    play(timeline, 200, result=CRASH)
    assert {incident.rule_name for incident in timeline.look()} == {"A tool is failing", "More tool errors"}


def test_a_tool_that_always_errs_a_little_is_no_news_until_it_errs_more(timeline):
    for ago in (300, 0):
        play(timeline, 190, ago=ago)
        play(timeline, 10, result=CRASH, ago=ago)
    assert timeline.look() == []
    timeline.wait(5)
    play(timeline, 100)
    play(timeline, 60, result=CRASH)
    assert [incident.rule_name for incident in timeline.look()] == ["More tool errors"]


def test_a_young_tools_baseline_does_not_reach_into_its_outage(timeline):
    play(timeline, 70, ago=10)
    for ago in (2, 0):
        play(timeline, 40, result=CRASH, ago=ago)
    [rise] = [incident for incident in timeline.look() if incident.rule_name == "More tool errors"]
    before = reading_of(rise).before
    assert (before.count, before.out_of) == (0, 70)


def test_a_rule_can_watch_the_duration_of_chosen_tools(timeline, admin):
    rule = timeline.only_rule(name="slow", metric="duration_p95_ms", above=2000, filters={"tool": ["search", "pay"]})
    assert rule["per"] == ["tool"]
    timeline.send(good=1)
    for tool, duration in (("search", 4000), ("pay", 50), ("export", 4000)):
        report(timeline, tool, 20, duration_ms=duration)
    [incident] = timeline.look()
    assert incident.labels == {"tool": "search"}
    page = admin.get(f"/p/shop/alerts/{incident.pk}").text
    assert "95% tool duration" in page
    tool = html.unescape(re.search(r'href="(/p/shop/tools/[^"]*)"', page)[1])
    assert "Slowest recent executions" in admin.get(tool).text
    assert 'value="search, pay"' in admin.get(f"/p/shop/alerts/rules/{rule['id']}").text


def test_only_executions_are_judged_per_tool(timeline):
    answer = timeline.api.post("/api/v1/rules", {"name": "r", "metric": "cost_usd", "above": 1, "per": ["tool"]})
    assert answer.status_code == 400 and "execution_error_rate" in answer.text


@pytest.mark.parametrize("is_handled", [True, False])
def test_default_rules_wait_for_the_next_step_and_page_only_if_it_does_not_handle_the_fault(timeline, is_handled):
    play(timeline, 200, ago=180)
    calls, answers = zip(*runs(timeline, 60, STRING, served=NEWER), strict=True)
    timeline.api.send(calls)
    assert timeline.look() == timeline.look(1) == []
    if is_handled:
        timeline.api.send(answers)
    fired = {incident.rule_name for incident in timeline.look(2)}
    unhandled = {
        "More bad replies",
        "High failure rate",
        "New or returning failure",
        "More failed operations",
        "Many failed operations",
    }
    assert fired == (set() if is_handled else unhandled)


def test_a_call_that_the_app_refused_pages_at_once(timeline):
    play(timeline, 200, ago=180)
    play(
        timeline,
        60,
        STRING,
        "1 validation error for create_order\ntotal\n  Input should be a valid number",
        served=NEWER,
    )
    assert "More bad replies" in {incident.rule_name for incident in timeline.look()}


def test_default_rules_fire_while_the_sums_of_unhandled_failures_are_not_yet_rebuilt(timeline):
    timeline.send(good=200, ago=180)
    timeline.send(bad=60, ago=4)
    timeline.api.total()
    add_again("unhandled_failures", "first_unhandled_bad_replies", "first_unhandled_parse_failures")
    timeline.project.refresh_from_db()
    assert {"More bad replies", "High failure rate"} <= {incident.rule_name for incident in timeline.look()}


@pytest.mark.parametrize("is_rescued", [True, False])
def test_calls_in_text_page_unless_the_sdk_rescued_them(timeline, is_rescued):
    def in_text(name, **fields):
        record = chat(name, None, **fields)
        call = '<tool_call>{"name": "create_order", "arguments": {"total": 399}}</tool_call>'
        record["response"]["choices"][0]["message"]["content"] = call
        return record | {"accepted": is_rescued, "repaired": is_rescued}

    timeline.send(good=200, ago=180)
    timeline.send(bad=60, make=in_text, ago=4)
    fired = {incident.rule_name for incident in timeline.look()}
    assert not fired if is_rescued else "Fewer tool calls" in fired


@pytest.mark.parametrize("name", ["A tool is failing", "More tool errors"])
def test_a_preview_finds_a_tools_outage(timeline, name):
    play(timeline, 120, ago=300)
    play(timeline, 30, result=CRASH, ago=90)
    timeline.api.total()
    found = preview(timeline.project.rules.get(name=name), timeline.now)
    assert [incident.labels for incident in found.incidents] == [{"tool": "create_order"}]


def test_calls_that_await_their_next_step_do_not_water_down_a_regression(timeline):
    timeline.keep_rules("More bad replies")
    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    for _ in range(3):
        timeline.wait(2)
        timeline.send(good=30, bad=20, served=NEWER)
        timeline.look()
    assert "from 0% to 40.0%" in timeline.titles()[0]
    assert timeline.facts(0)["What to do"].startswith("If you can, go back to version gpt-4o-2024-08-06. ")
