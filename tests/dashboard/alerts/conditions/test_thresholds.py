from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.alerts.evaluate import job, transitions
from dashboard.alerts.incidents.wording import headline
from dashboard.alerts.models import Incident
from ingest import pipeline
from ingest.sources.native import to_record
from tests.dashboard.alerts.timeline import PARSE_RULE, prose
from tests.records import BROKEN, STRING, chat, error


@pytest.mark.parametrize(
    ("state", "verdict", "waited", "expected"),
    [
        (None, "good", 0, None),
        (None, "bad", 0, "pending"),
        ("pending", "bad", 5, "firing"),
        ("pending", "unclear", 9, None),
        ("firing", "unclear", 99, "firing"),
        ("acknowledged", "bad", 99, "acknowledged"),
        ("acknowledged", "good", 0, "resolved"),
    ],
)
def test_the_state_step(state, verdict, waited, expected):
    assert transitions.step(state, verdict, timedelta(minutes=waited), timedelta(minutes=5)) == expected


def test_an_incident_fires_once_and_clears_only_at_the_lower_level(timeline):
    timeline.only_rule(**PARSE_RULE, clear_at=0.05)
    timeline.channel()
    timeline.send(bad=19)
    assert not timeline.look()
    timeline.send(bad=1)
    [incident] = timeline.look()
    assert incident.labels == {"model": "gpt-4o", "version": "gpt-4o-2024-08-06"}
    timeline.send(good=280)
    assert timeline.look(1) == [incident]
    timeline.send(good=200)
    assert not timeline.look(1)
    fired, resolved = timeline.heard()
    assert (fired["type"], fired["data"]["value"]) == ("alert.firing", 1)
    assert (resolved["type"], resolved["data"]["value"]) == ("alert.resolved", 0.04)


def test_a_spell_shorter_than_the_hold_leaves_no_trace(timeline):
    timeline.only_rule(**PARSE_RULE, hold_minutes=5)
    timeline.send(bad=20)
    assert not timeline.look()
    timeline.send(good=400)
    assert not timeline.look(3)
    assert not Incident.objects.exists()
    timeline.send(bad=100)
    assert not timeline.look()
    assert not timeline.look(4)
    assert timeline.look(1)


def test_filters_and_scopes_keep_traffic_apart(timeline):
    timeline.only_rule(**PARSE_RULE, per=["region"], filters={"environment": "production"})
    timeline.send(bad=30, environment="staging", region="us")
    timeline.send(good=900, environment="production", region="us")
    timeline.send(bad=30, environment="production", region="eu")
    assert [incident.labels for incident in timeline.look()] == [{"region": "eu"}]


@pytest.mark.parametrize(
    ("rule", "traffic", "words"),
    [
        ({"metric": "wrong_type", "above": 10}, {"arguments": STRING}, "is 30 on gpt-4o-2024-08-06, above 10"),
        ({"metric": "tool_call_rate", "below": 0.5}, {"make": prose}, "Tool-call rate is 0% on"),
        ({"metric": "latency_p95_ms", "above": 2000}, {"latency_ms": 9000}, "above 2.0 s"),
        ({"metric": "error_rate", "above": 0.5}, {"make": error}, "100% on gpt-4o (provider openai)"),
        ({"metric": "failure_rate", "above": 0.5}, {"make": error}, "100% on gpt-4o, above"),
        ({"metric": "retry_cost_usd", "above": 20}, {"attempt": 2, "cost_usd": 1}, "Retry spend is $30.00"),
    ],
)
def test_any_metric_can_have_a_threshold(timeline, admin, rule, traffic, words):
    timeline.only_rule(name="rule", **rule)
    timeline.send(bad=30, **traffic)
    [incident] = timeline.look()
    assert words in headline(incident)
    assert admin.get(f"/p/shop/alerts/{incident.pk}").status_code == 200


def test_errors_without_a_reply_are_not_judged_as_a_version(timeline):
    timeline.only_rule(name="failures", metric="failure_rate", above=0.2)
    timeline.send(good=400, bad=30, make=error)
    assert not timeline.look()
    timeline.send(bad=200, make=error)
    assert [incident.labels for incident in timeline.look()] == [{"model": "gpt-4o"}]
    timeline.wait(20)
    timeline.send(good=30)
    assert not timeline.look()


def test_missing_data_and_stalled_rollups_resolve_nothing(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(bad=30)
    assert timeline.look()
    assert timeline.look(17)
    assert timeline.look(120)
    timeline.send(good=100)
    assert timeline.look(stalled=True)
    assert not timeline.look()


def test_traffic_too_thin_to_fill_the_window_still_resolves_in_the_end(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(bad=30)
    assert timeline.look()
    for still_open in (True, False):
        timeline.wait(20)
        timeline.send(good=12)
        assert bool(timeline.look()) == still_open


def test_a_count_does_not_clear_because_the_traffic_stopped(timeline):
    timeline.only_rule(name="count", metric="parse_failures", above=5, min_attempts=0)
    timeline.send(bad=10)
    assert timeline.look()
    assert timeline.look(17)


def test_importing_old_logs_beside_live_traffic_opens_nothing(timeline):
    timeline.post("rules", PARSE_RULE | {"window_minutes": 1440})
    timeline.send(good=500, ago=600)
    timeline.send(bad=300, ago=200, attempt=2, cost_usd=1)
    timeline.send(bad=300, ago=200)
    timeline.send(good=50)
    assert not timeline.look()


def test_a_chain_is_not_lost_until_two_minutes_after_its_last_try(timeline):
    timeline.only_rule(name="lost", metric="lost_chains", above=0, min_attempts=1)
    timeline.send(good=1, chain_id="fine")
    timeline.send(bad=1, chain_id="slow")
    assert not timeline.look(1.9)
    timeline.send(bad=1, chain_id="slow")
    assert not timeline.look(1.5)
    assert timeline.look(1)


def test_resolving_by_hand_holds_until_there_is_new_trouble(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(bad=30)
    [first] = timeline.look()
    timeline.resolve(first)
    assert not timeline.look(1)
    timeline.send(bad=1)
    assert timeline.look() not in ([], [first])


def test_a_flood_of_series_makes_few_incidents_and_one_message(timeline):
    timeline.only_rule(**PARSE_RULE, min_attempts=2)
    timeline.channel("slack")
    for number in range(40):
        timeline.send(bad=2, asked=f"m{number}", served=f"m{number}")
    opened = timeline.look()
    assert len(opened) == transitions.MOST_OPEN + 1
    assert "30 more cases" in headline(opened[-1])
    assert timeline.look(1) == opened
    assert len(timeline.titles()) == 1
    timeline.wait(20)
    for number in range(40):
        timeline.send(good=2, asked=f"m{number}", served=f"m{number}")
    assert not timeline.look()
    assert len(timeline.titles()) == 2


def test_rules_share_their_queries_and_an_idle_project_has_none(timeline, django_assert_max_num_queries):
    for number in range(20):
        timeline.post("rules", PARSE_RULE | {"window_minutes": 5 + number})
    timeline.send(good=50)
    timeline.look()
    with django_assert_max_num_queries(18):
        job.evaluate(timeline.project, timeline.now)
    with django_assert_max_num_queries(2):
        job.run(timeline.now + timedelta(hours=1))


def test_an_imported_log_without_times_pages_no_one_though_the_same_live_traffic_does(timeline):
    timeline.channel()
    for live in (False, True):
        records = [to_record(chat(f"{live}-{n}", BROKEN)) for n in range(100)]
        pipeline.ingest(timeline.project, records, "test", live=live)
        timeline.now = timezone.now()
        timeline.look(3)
        timeline.look(6)
        assert timeline.project.incidents.exists() == live
