import json
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from dashboard.alerts.incidents import summary
from dashboard.alerts.models import Delivery
from tests.dashboard.alerts.timeline import PARSE_RULE
from tests.records import BROKEN, ORDER, STRING, chat

KEY = "k" * 32


def test_one_cause_is_one_message_for_people_and_every_incident_for_the_webhook(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.post("rules", {"name": "failures", "metric": "failure_rate", "above": 0.5})
    timeline.project.rules.update(is_default=True)
    timeline.channel()
    timeline.channel("slack")
    timeline.send(good=20, bad=10)
    timeline.look()
    timeline.send(bad=40)
    assert len(timeline.look(1)) == 2
    assert len(summary.for_overview(timeline.project).causes) == 1
    timeline.send(good=100)
    assert len(timeline.look()) == 1
    assert len(timeline.titles()) == 1
    timeline.send(good=600)
    timeline.look()
    assert [title.partition(":")[0] for title in timeline.titles()] == ["Warning", "Resolved"]
    assert timeline.types() == ["firing", "firing", "resolved", "resolved"]


def test_one_fault_that_spreads_from_tool_to_tool_is_one_message(timeline):
    def other_tool(name, **fields):
        return json.loads(json.dumps(chat(name, BROKEN, **fields)).replace("create_order", "refund"))

    timeline.keep_rules("New or returning failure")
    timeline.channel("slack")
    timeline.send(good=5, ago=100)
    timeline.send(bad=5)
    timeline.look()
    timeline.wait(40)
    timeline.send(bad=5, make=other_tool)
    assert len(timeline.look()) == 2
    assert len(timeline.titles()) == 1


def test_two_different_faults_are_two_messages(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.post("rules", {"name": "schema", "metric": "schema_failure_rate", "above": 0.1})
    timeline.channel("slack")
    timeline.send(bad=30)
    timeline.send(bad=30, arguments=STRING)
    timeline.look()
    assert len(timeline.titles()) == 2


def test_the_message_holds_the_diagnosis_and_links_to_its_samples(timeline, viewer):
    timeline.only_rule(name="schema", metric="schema_failure_rate", above=0.1)
    timeline.channel()
    timeline.channel("slack")
    timeline.send(good=99, bad=1, arguments=STRING, ago=60)
    timeline.send(good=10, bad=30, arguments=STRING, cost_usd=0.5, environment="production")
    timeline.look()
    facts = timeline.heard("slack")[0]["blocks"][1]["text"]["text"].splitlines()
    assert facts[:6] == [
        "Where: Shop: provider openai, model gpt-4o, version gpt-4o-2024-08-06, environment production",
        f"Since: {timeline.now:%H:%M} UTC",
        "Before: 1.0% (1 of 100 attempts)",
        "Now: 75.0% (30 of 40 attempts)",
        "Top failure: Wrong type in create_order.total, 30 times",
        "Money lost: $15.00",
    ]
    link = urlsplit(timeline.heard()[0]["data"]["samples_url"])
    assert viewer.get(f"{link.path}?{link.query}").status_code == 200
    exported = viewer.get(f"{link.path}.jsonl?{link.query}")
    assert len(exported.getvalue().splitlines()) == 30


def invented_tool(name, **fields):
    record = chat(name, **fields)
    record["response"]["choices"][0]["message"]["tool_calls"][0]["function"]["name"] = "WORDS_OF_THE_MODEL"
    return record


MAP = {"type": "object", "properties": {"prices": {"type": "object", "additionalProperties": ORDER}}}


@pytest.mark.parametrize(
    ("traffic", "place"),
    [
        ({"make": invented_tool}, ""),
        ({"arguments": '{"total": "WORDS_OF_THE_MODEL"}'}, "create_order.total"),
        (
            {"arguments": '{"total": 1, "WORDS_OF_THE_MODEL": 1}', "schema": ORDER | {"additionalProperties": False}},
            "create_order.*",
        ),
        ({"arguments": '{"prices": {"WORDS_OF_THE_MODEL x": {}}}', "schema": MAP}, "create_order.prices.*.total"),
    ],
)
def test_no_message_holds_a_prompt_or_a_name_that_the_model_made_up(timeline, traffic, place):
    timeline.channel()
    timeline.channel("slack")
    timeline.send(good=200, ago=100)
    timeline.send(bad=50, prompt="WORDS_OF_THE_USER", **traffic)
    assert timeline.look()
    assert timeline.heard()[0]["data"]["top_failure"]["place"] == place
    assert "WORDS_OF" not in json.dumps(list(Delivery.objects.values_list("message")))


def test_pagerduty_hears_everything_under_one_key_and_is_woken_by_an_escalation(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.post("rules", PARSE_RULE | {"above": 0.6, "severity": "critical"})
    timeline.project.rules.update(is_default=True)
    timeline.channel("pagerduty", routing_key=KEY)
    timeline.channel("slack", critical_only=True)
    timeline.send(good=20, bad=10)
    timeline.look()
    assert not timeline.titles()
    timeline.send(bad=70)
    timeline.acknowledge(*timeline.look(1))
    timeline.send(good=1000)
    timeline.look()
    events = timeline.heard("pagerduty")
    assert [event["event_action"] for event in events] == ["trigger", "resolve", "trigger", "acknowledge", "resolve"]
    assert len({event["dedup_key"] for event in events}) == 1
    assert [title.partition(":")[0] for title in timeline.titles()] == ["Critical", "Resolved"]


def test_reminders_go_on_until_someone_acknowledges(timeline):
    timeline.only_rule(**PARSE_RULE, remind_minutes=30)
    timeline.channel("slack")
    timeline.send(bad=30)
    [incident] = timeline.look()
    for minutes in (29, 1, 1):
        timeline.look(minutes)
    timeline.acknowledge(incident)
    timeline.look(60)
    assert [title.partition(":")[0] for title in timeline.titles()] == ["Warning", "Still firing"]
    assert timeline.events(incident)[1:] == ["Sent a reminder.", "Acknowledged by someone."]


def test_a_silence_holds_the_message_until_it_ends(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.channel()
    timeline.project.silences.create(until=timeline.now + timedelta(hours=1))
    timeline.send(bad=30)
    assert timeline.look()
    assert not timeline.types()
    timeline.look(61)
    assert timeline.types() == ["firing"]


def test_a_rule_reaches_only_its_channels_and_deleting_it_closes_its_incident(timeline, client):
    chosen = timeline.channel()
    timeline.channel("slack")
    rule = timeline.only_rule(**PARSE_RULE, channels=[chosen["id"]])
    timeline.send(bad=30)
    timeline.look()
    assert client.delete(f"/api/v1/rules/{rule['id']}", headers=timeline.api.headers).status_code == 204
    assert timeline.types() == ["firing", "resolved"]
    assert not timeline.titles()
