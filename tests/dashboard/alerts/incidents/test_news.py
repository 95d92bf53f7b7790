"""Grouping may save a message, but never hides news."""

import json

import pytest

from dashboard.alerts.evaluate import transitions
from dashboard.alerts.incidents.wording import headline
from ingest.models import Group
from tests.dashboard.accounts.forms import forms_in
from tests.dashboard.alerts.timeline import NEWER, PARSE_RULE
from tests.records import BROKEN, STRING, chat

MINI = {"asked": "gpt-4o-mini", "served": "gpt-4o-mini-2024-07-18"}


def press(client, incident, action, **typed):
    """Gives the button as the page has it now, to be pressed later."""
    page = client.get(f"/p/shop/alerts/{incident.pk}")
    form = next(form for form in forms_in(page) if form.action.endswith(action))
    return lambda: form.send(client, **typed)


def test_an_acknowledged_budget_absorbs_nothing_and_resolving_it_closes_nothing_else(timeline, admin):
    timeline.channel("slack")
    timeline.channel("pagerduty", routing_key="k" * 32)
    timeline.send(good=500, ago=30)
    timeline.send(bad=3, attempt=2, cost_usd=20)
    [budget] = timeline.look()
    timeline.acknowledge(budget)
    timeline.wait(12)
    timeline.send(good=75, bad=25, served=NEWER)
    _, *others = timeline.look()
    assert NEWER in timeline.titles()[1] and timeline.actions() == ["trigger", "acknowledge", "trigger"]
    press(admin, budget, "resolve")()
    assert timeline.look() == others


def test_a_budget_that_no_one_acknowledged_absorbs_nothing_either(timeline):
    timeline.channel("slack")
    timeline.send(good=500, ago=30)
    timeline.send(bad=3, attempt=2, cost_usd=20, served=NEWER)
    timeline.look()
    timeline.send(good=75, bad=25, served=NEWER)
    timeline.look(1)
    assert len(timeline.titles()) == 2


def test_a_rule_that_someone_wrote_is_always_told(timeline):
    timeline.channel("slack")
    timeline.post("rules", PARSE_RULE | {"hold_minutes": 1})
    timeline.send(good=500, ago=30)
    timeline.send(good=80, bad=20)
    timeline.look()
    timeline.look(1)
    assert [timeline.facts(number)["Rule"] for number in (0, 1)] == ["More bad replies", "parse"]


def test_the_same_failure_on_another_model_is_told(timeline):
    timeline.channel("slack")
    for model in ({}, MINI):
        timeline.send(good=500, ago=30, **model)
    for model in ({}, MINI):
        timeline.send(good=80, bad=20, **model)
        timeline.look(0.2)
    assert len(timeline.titles()) == 2 and "mini" in timeline.titles()[1]


@pytest.mark.parametrize(("acknowledged", "messages"), [(False, 1), (True, 2)])
def test_what_fires_after_an_acknowledgement_is_told(timeline, acknowledged, messages):
    timeline.keep_rules("More bad replies", "High failure rate")
    timeline.channel("slack")
    timeline.send(good=500, ago=30)
    timeline.send(good=80, bad=20)
    first = timeline.look()
    timeline.acknowledge(*first * acknowledged)
    timeline.wait(2)
    timeline.send(bad=60)
    assert len(timeline.look()) == 2 and len(timeline.titles()) == messages


def test_segments_past_a_rules_limit_are_told_even_when_they_come_later(timeline):
    timeline.only_rule(**PARSE_RULE, min_attempts=2)
    timeline.channel("slack")
    for number in range(transitions.MOST_OPEN + 2):
        timeline.send(bad=2, asked=f"m{number}", served=f"m{number}")
    timeline.look()
    timeline.wait(10)
    timeline.send(bad=2, **MINI)
    timeline.look()
    assert timeline.titles()[1:] == ["Warning: parse: 1 more case besides those listed"]


@pytest.mark.parametrize("action", ["acknowledge", "resolve", "silence"])
def test_a_button_leaves_alone_what_joined_after_its_page_was_shown(timeline, admin, action):
    timeline.keep_rules("More bad replies", "High failure rate")
    timeline.send(good=500, ago=30)
    timeline.send(good=80, bad=20)
    [first] = timeline.look()
    button = press(admin, first, action, hours=1)
    timeline.send(bad=60)
    _, joined = timeline.look()
    button()
    joined.refresh_from_db()
    assert (joined.leader, joined.state, joined.events.count(), first.events.count()) == (first, "firing", 1, 2)


def test_silencing_an_incident_holds_back_no_other_failure_of_its_rules(timeline, admin):
    def refund(name, **fields):
        return json.loads(json.dumps(chat(name, STRING, **fields)).replace("create_order", "refund"))

    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    timeline.send(good=80, bad=20, arguments=BROKEN)
    first, joined = timeline.look()
    press(admin, first, "silence", hours=1)()
    assert timeline.events(joined)[-1].startswith("Silenced until")
    timeline.send(bad=6, make=refund, **MINI)
    timeline.look(1)
    assert "refund" in timeline.titles()[1]


def test_a_joined_incident_that_ends_is_announced_and_listed_while_the_first_stays_open(timeline, viewer):
    timeline.keep_rules("More bad replies", "High failure rate")
    timeline.channel("slack")
    timeline.send(good=500, ago=30)
    timeline.send(good=40, bad=60)
    first, joined = timeline.look()
    for _ in range(5):
        timeline.wait(6)
        timeline.send(good=45, bad=5)
        still_open = timeline.look()
    joined.refresh_from_db()
    assert still_open == [first] and [title.partition(":")[0] for title in timeline.titles()] == [
        "Warning",
        "Partly resolved. Still open",
    ]
    assert timeline.facts(1)["Resolved"] == headline(joined) and headline(joined) in viewer.get("/p/shop/alerts/").text


def test_a_cause_takes_in_another_rule_after_a_part_recovered_but_not_that_parts_return(timeline):
    timeline.keep_rules("More bad replies", "High failure rate", "New or returning failure")
    timeline.channel("pagerduty", routing_key="k" * 32)
    timeline.send(good=500, ago=100)
    timeline.send(good=80, bad=20)
    regression, _ = timeline.look()
    Group.objects.update(muted=True)
    assert timeline.look(1) == [regression]
    timeline.send(bad=60)
    assert timeline.look()[-1].leader == regression and timeline.actions() == ["trigger"]
    timeline.wait(20)
    timeline.send(good=90, bad=10)
    assert timeline.look() == [regression]
    timeline.wait(1)
    timeline.send(bad=60)
    assert timeline.look()[-1].leader is None and timeline.actions() == ["trigger", "trigger"]


@pytest.mark.parametrize(("query", "left"), [("", 2), ("?whole_cause=true", 0), ("?whole_cause=false", 3)])
def test_the_api_resolves_a_cause_in_one_place_unless_told_otherwise(timeline, query, left):
    timeline.keep_rules("More bad replies", "High failure rate")
    for model in ({}, MINI):
        timeline.send(good=200, ago=30, **model)
        timeline.send(good=40, bad=60, **model)
    opened = timeline.look()
    assert len(opened) == 4 and len({one.cause_id for one in opened}) == 1
    timeline.post(f"incidents/{opened[0].pk}/resolve{query}", {})
    assert len(timeline.api.read("incidents", state="open")["items"]) == left
