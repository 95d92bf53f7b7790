"""An incident's figures describe its trouble, whatever else its rule's window holds."""

import pytest

from tests.dashboard.alerts.timeline import PARSE_RULE, prose
from tests.records import error


def headline(timeline, incident):
    return timeline.api.read(f"incidents/{incident.pk}")["summary"]


def test_a_threshold_reports_the_rate_from_the_minute_in_which_the_trouble_began(timeline):
    timeline.only_rule(**PARSE_RULE | {"above": 0.5})
    timeline.channel("slack")
    timeline.send(good=100, ago=10)
    timeline.send(good=30, bad=20, ago=3)
    timeline.send(good=10, bad=140, ago=2)
    [incident] = timeline.look()
    assert incident.started_at == timeline.minute(3)
    assert timeline.titles() == ["Warning: Parse-failure rate is 80.0% on gpt-4o-2024-08-06, above 50.0%"]
    facts = timeline.facts(0)
    assert (facts["Before"], facts["Now"]) == ("0% (0 of 100 attempts)", "80.0% (160 of 200 attempts)")
    timeline.look(1)
    assert "is 80.0%" in headline(timeline, incident)


def test_a_regression_leaves_out_the_healthy_attempts_that_made_up_its_minimum(timeline):
    timeline.keep_rules("More provider errors")
    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    timeline.send(good=20, ago=1)
    timeline.send(bad=18, make=error)
    timeline.look()
    assert timeline.facts(0)["Now"] == "100% (18 of 18 first attempts)"


def test_an_open_incident_says_that_its_trouble_has_stopped_until_it_starts_again(timeline):
    timeline.only_rule(**PARSE_RULE, remind_minutes=4)
    timeline.channel("slack")
    timeline.send(bad=100)
    [incident] = timeline.look()
    timeline.wait(1)
    timeline.send(good=50)
    timeline.look(1)
    assert "is 66.7%" in headline(timeline, incident)
    assert timeline.look(2) == [incident]
    assert timeline.titles()[1] == (
        "Still firing: Parse-failure rate was 100% on gpt-4o-2024-08-06, above 10.0%, but is now 0%"
    )
    assert timeline.facts(1)["Now"] == "0% (0 of 50 attempts in the last 3 minutes)"
    timeline.send(bad=5)
    timeline.look(1)
    assert headline(timeline, incident) == "Parse-failure rate is 67.7% on gpt-4o-2024-08-06, above 10.0%"


@pytest.mark.parametrize(("good", "ending"), [(0, ""), (2, ""), (60, ", but is now 100%")])
def test_only_enough_healthy_traffic_shows_that_a_regression_has_stopped(timeline, good, ending):
    timeline.keep_rules("Fewer tool calls")
    timeline.send(good=300, ago=100)
    timeline.send(bad=60, make=prose)
    [incident] = timeline.look()
    timeline.wait(1)
    timeline.send(good=good)
    timeline.look(4)
    assert headline(timeline, incident).endswith(f"on gpt-4o-2024-08-06{ending}")


def test_a_burst_ends_after_the_minute_that_it_only_partly_filled(timeline):
    timeline.keep_rules("More provider errors")
    timeline.send(good=300, ago=100)
    timeline.send(good=40, bad=60, make=error)
    [incident] = timeline.look()
    timeline.wait(1)
    timeline.send(good=80, bad=20, make=error)
    end = timeline.minute(-1)
    timeline.wait(1)
    timeline.send(good=300)
    timeline.look(3)
    assert headline(timeline, incident).endswith("but is now 0%")
    timeline.resolve(incident)
    incident.refresh_from_db()
    assert incident.ended_at == end


def test_a_resolution_gives_the_whole_trouble_and_the_rate_since_it_ended(timeline):
    timeline.only_rule(**PARSE_RULE | {"above": 0.5})
    timeline.channel("slack")
    timeline.send(bad=30)
    timeline.look()
    timeline.wait(1)
    timeline.send(good=10, bad=60)
    timeline.wait(1)
    timeline.send(good=150)
    assert timeline.look(3) == []
    facts = timeline.facts(1)
    assert (facts["In all"], facts["Why"]) == ("90.0% (90 of 100 attempts)", "Parse-failure rate is now 0%.")
