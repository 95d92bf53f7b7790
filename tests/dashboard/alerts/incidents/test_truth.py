"""Every message and page is true at the moment when it is sent or shown."""

from datetime import timedelta

import pytest

from dashboard.alerts.models import Silence
from dashboard.pages.alerts import trend
from tests.dashboard.alerts.timeline import NEWER, PARSE_RULE
from tests.records import STRING, chat


def silence(timeline, minutes):
    Silence.objects.create(project=timeline.project, until=timeline.now + timedelta(minutes=minutes), author="admin")


@pytest.mark.parametrize("kind", ["threshold", "regression"])
@pytest.mark.parametrize("delay", ["silence", "reminder", "new channel", "outage"])
def test_a_late_message_gives_the_present_figures(timeline, delay, kind):
    levels = {"above": 0.1} if kind == "threshold" else {}
    reminder = 30 if delay == "reminder" else None
    timeline.only_rule(name="parse", kind=kind, metric="parse_failure_rate", remind_minutes=reminder, **levels)
    if delay != "new channel":
        timeline.channel("slack")
    silence(timeline, 20 * (delay == "silence"))
    timeline.send(good=500, ago=100)
    timeline.send(good=80, bad=20, cost_usd=0.01)
    timeline.look()
    timeline.wait(30)
    timeline.send(good=10, bad=40, cost_usd=0.1)
    if delay == "new channel":
        timeline.channel("slack")
    timeline.look()
    facts = timeline.facts(-1)
    assert facts["Now"].startswith("80.0% (40 of 50") and facts["Money lost"] == "$4.20"
    assert "80.0%" in timeline.titles()[-1] and "80.0%" in timeline.api.read("incidents")["items"][0]["summary"]


def test_an_alert_that_arrives_after_its_incident_resolved_says_so(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.channel("slack")
    timeline.send(bad=30)
    timeline.look()
    timeline.wait(20)
    timeline.send(good=30)
    timeline.look()
    assert (
        timeline.titles()[0]
        == "Warning: Parse-failure rate was 100% on gpt-4o-2024-08-06, above 10.0% (since resolved)"
    )
    assert timeline.facts(0)["Now"].startswith("Over since")


def test_a_budget_began_when_it_was_crossed(timeline):
    timeline.keep_rules("Retry spend over budget")
    timeline.send(good=20, ago=300)
    timeline.send(bad=4, attempt=2, cost_usd=10, ago=300)
    timeline.send(bad=2, attempt=2, cost_usd=10, ago=2)
    assert timeline.look()[0].started_at == timeline.minute(ago=2)


@pytest.mark.parametrize(
    ("rule", "traffic"),
    [
        (PARSE_RULE, {}),
        ({"metric": "parse_failures", "above": 20}, {}),
        ({"metric": "latency_p95_ms", "above": 2000}, {"latency_ms": 9000}),
        ({"kind": "new_group"}, {"arguments": STRING}),
        ({"kind": "regression", "metric": "bad_replies"}, {}),
    ],
)
def test_a_burst_begins_and_lasts_as_it_did_whatever_the_window(timeline, rule, traffic):
    timeline.only_rule(**rule | {"name": "burst", "window_minutes": 60})
    timeline.channel("slack")
    for ago in (200, 50, 20):
        timeline.send(good=60, latency_ms=100, ago=ago)
    began = timeline.minute()
    for _ in range(3):
        timeline.send(bad=30, **traffic)
        assert timeline.look()
        timeline.wait(1)
    for _ in range(2):
        timeline.wait(35)
        timeline.send(good=200, latency_ms=100)
        still_open = timeline.look()
    day = "" if began.date() == timeline.now.date() else f"{began:%b} {began.day} "
    assert not still_open and timeline.facts(-1)["Lasted"] == f"3 minutes, from {day}{began:%H:%M} UTC"


def test_stopped_traffic_lasts_from_the_last_attempt_to_the_first(timeline):
    for _ in range(14):
        timeline.wait(5)
        timeline.send(good=30)
    stopped = timeline.minute(ago=-1)
    [incident] = timeline.look(18)
    timeline.send(good=1)
    timeline.look(1)
    incident.refresh_from_db()
    assert (incident.started_at, incident.ended_at) == (stopped, timeline.minute(ago=1))


def test_a_silence_lets_the_all_clear_through_and_the_page_and_timeline_say_so(timeline, admin):
    timeline.only_rule(**PARSE_RULE)
    timeline.channel()
    timeline.send(bad=30)
    [incident] = timeline.look()
    page = admin.post("/p/shop/alerts/silences", {"hours": 4}, follow=True)
    assert "still hears when it resolves" in page.text and timeline.events(incident)[-1].startswith("Silenced until")
    timeline.send(good=600)
    timeline.look()
    assert timeline.types() == ["firing", "resolved"]


def test_an_incident_acknowledged_during_a_silence_wakes_no_one_afterwards(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.channel("slack")
    timeline.channel("pagerduty", routing_key="k" * 32)
    silence(timeline, 5)
    timeline.send(bad=30)
    timeline.acknowledge(*timeline.look())
    timeline.look(6)
    assert not timeline.actions() and timeline.titles()[0].endswith("(acknowledged)")


def test_edits_to_a_rule_reach_its_open_incident(timeline):
    rule = timeline.only_rule(**PARSE_RULE)
    timeline.channel("pagerduty", routing_key="k" * 32, critical_only=True)
    timeline.send(good=80, bad=20)
    [incident] = timeline.look()
    timeline.acknowledge(incident)

    def edit(**fields):
        timeline.put(f"rules/{rule['id']}", PARSE_RULE | fields)
        return timeline.api.read(f"incidents/{incident.pk}")

    shown = edit(name="renamed", severity="critical", above=0.15)
    assert [shown[name] for name in ("rule", "severity", "state", "threshold")] == [
        "renamed",
        "critical",
        "firing",
        0.15,
    ]
    assert timeline.actions() == ["trigger"]
    assert edit(severity="critical", above=0.22)["ending"] == "rule_changed"
    assert not timeline.look() and timeline.actions() == ["trigger", "resolve"]


def test_the_chart_shows_the_headlines_measure_beside_the_earlier_version(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=495, bad=5, ago=10)
    timeline.send(good=80, bad=20, served=NEWER)
    timeline.send(good=20, attempt=2, served=NEWER)
    [incident] = timeline.look()
    figure = trend.chart(incident, timeline.now)["figure"]
    assert [[y for y in line["y"] if y is not None] for line in figure["data"]] == [[0.2], [0.01]]
    assert 0.01 in [shape["y0"] for shape in figure["layout"]["shapes"]]


def test_an_alert_on_parallel_calls_links_to_the_parallel_failures(timeline):
    def parallel(name, **fields):
        record = chat(name, STRING, **fields)
        calls = record["response"]["choices"][0]["message"]["tool_calls"]
        calls.append(calls[0] | {"id": f"second_{name}"})
        return record

    timeline.only_rule(name="parallel", metric="parallel_success_rate", below=0.9)
    timeline.send(bad=30, make=parallel)
    timeline.look()
    assert "show=parallel_failures" in timeline.api.read("incidents")["items"][0]["samples_url"]


@pytest.mark.parametrize(("failures", "is_over"), [(80, True), (5, False)])
def test_a_frequent_new_failure_ends_with_its_outage_and_a_rare_one_with_its_window(timeline, failures, is_over):
    timeline.keep_rules("New or returning failure")
    timeline.channel("slack")
    timeline.send(good=10, ago=100)
    timeline.send(good=100 - failures, bad=failures)
    assert timeline.look() and timeline.facts(0)["Now"] == f"{failures} attempts in 1 hour"
    timeline.wait(16)
    assert timeline.look(), "without traffic, nothing shows that it stopped"
    timeline.send(good=100)
    assert (not timeline.look()) == is_over
    assert not is_over or timeline.facts(1)["Why"] == "The failure has stopped."
