"""A rollback ends its incidents, and the same trouble opens them again."""

from datetime import timedelta

import pytest

from tests.dashboard.alerts.timeline import NEWER, PARSE_RULE
from tests.records import error

DEPLOYS = {"version": ({}, {"served": NEWER}), "release": ({"release": "1"}, {"release": "2"})}


def run(timeline, minutes, bad=0, **labels):
    """A hundred attempts every two minutes. Gives the open incidents."""
    for _ in range(minutes // 2):
        timeline.wait(2)
        timeline.send(good=100 - bad, bad=bad, **labels)
        still_open = timeline.look()
    return still_open


@pytest.mark.parametrize("dimension", DEPLOYS)
def test_a_rollback_resolves_everything_in_15_minutes_and_a_broken_return_fires_again(timeline, dimension):
    old, new = DEPLOYS[dimension]
    timeline.channel("slack")
    timeline.send(good=500, ago=100, **old)
    assert len(run(timeline, 4, bad=60, **new)) >= 3
    assert not run(timeline, 14, **old)
    assert timeline.titles()[-1].startswith("Resolved") and sum("Resolved" in title for title in timeline.titles()) == 1
    ending = timeline.facts(-1)
    assert f"Rolled back or replaced: {dimension}" in ending["Why"] and ending["Lasted"].startswith("3 minutes")
    told = len(timeline.titles())
    assert not run(timeline, 2, bad=1, **old)
    assert {"regression", "new_group"} <= {incident.kind for incident in run(timeline, 2, bad=25, **new)}
    assert len(timeline.titles()) == told + 1


@pytest.mark.parametrize("days_later", [0, 0.5])
def test_resolving_by_hand_after_a_rollback_does_not_make_the_broken_level_normal(timeline, days_later):
    timeline.keep_rules("More bad replies")
    timeline.send(good=500, ago=100)
    [first] = run(timeline, 4, bad=20, served=NEWER)
    run(timeline, 2)
    timeline.resolve(first)
    timeline.wait(days_later * 24 * 60)
    [second] = run(timeline, 2, bad=25, served=NEWER)
    assert second != first and second.reading["before"]["value"] == 0


def test_a_version_that_follows_a_broken_one_is_held_against_the_last_healthy_one(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=500, ago=100)
    run(timeline, 4, bad=20, served=NEWER)
    opened = run(timeline, 12, bad=20, served="gpt-4o-2025-01-01")
    assert [incident.reading["against"] for incident in opened] == [["version", "gpt-4o-2024-08-06"]] * 2


def test_a_quiet_spell_of_a_small_canary_is_no_rollback(timeline):
    timeline.only_rule(**PARSE_RULE, min_attempts=3)
    timeline.send(good=600)
    timeline.send(bad=3, served=NEWER)
    assert timeline.look()
    assert run(timeline, 12)


def test_a_threshold_on_the_version_itself_resolves_after_a_rollback(timeline):
    timeline.only_rule(name="count", metric="parse_failures", above=5, window_minutes=60)
    [incident] = run(timeline, 2, bad=30, served=NEWER)
    assert not run(timeline, 12)
    assert timeline.api.read(f"incidents/{incident.pk}")["ending"] == "rolled_back"


def test_only_a_kind_with_a_normal_level_can_be_accepted(timeline):
    timeline.keep_rules("More bad replies", "High failure rate")
    timeline.send(good=500, ago=100)
    regression, threshold = run(timeline, 2, bad=50)
    assert timeline.api.post(f"/api/v1/incidents/{threshold.pk}/accept", {}).status_code == 400
    assert timeline.post(f"incidents/{regression.pk}/accept?whole_cause=true", {})["ending"] == "accepted"
    assert timeline.look() == [threshold]


CLAUDE = {"asked": "claude-sonnet-4", "served": "claude-sonnet-4-20250514"}


def why(timeline):
    return timeline.facts(-1)["Why"].removeprefix("Rolled back or replaced: ")


def test_a_switch_to_another_model_resolves_and_a_broken_return_fires_again(timeline):
    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    assert len(run(timeline, 4, bad=60)) >= 3
    assert not run(timeline, 14, **CLAUDE)
    assert why(timeline).startswith("model gpt-4o gets no more traffic")
    told = len(timeline.titles())
    assert run(timeline, 2, bad=25) and len(timeline.titles()) == told + 1


def test_a_switch_to_another_provider_ends_an_outage(timeline):
    timeline.keep_rules("More provider errors")
    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    assert run(timeline, 4, bad=80, make=error)
    assert not run(timeline, 12, provider="azure")
    assert why(timeline).startswith("provider openai gets no more traffic")


@pytest.mark.parametrize("other", [{"good": 50}, {"good": 50, "bad": 100}], ids=["crashed", "as broken"])
def test_a_model_that_goes_quiet_stays_open_unless_a_healthy_one_takes_its_traffic(timeline, other):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(good=40, bad=60)
    timeline.send(good=50, **CLAUDE)
    [incident] = timeline.look()
    for _ in range(12):
        timeline.wait(1)
        timeline.send(**other, **CLAUDE)
    assert incident in timeline.look()


def test_a_new_failure_in_several_versions_ends_when_all_are_rolled_back(timeline):
    timeline.keep_rules("New or returning failure")
    timeline.channel("slack")
    timeline.send(good=50, ago=100)
    timeline.send(good=30, bad=20, served="gpt-4o-2025-01-01")
    timeline.send(good=40, bad=10, served=NEWER)
    assert timeline.look() and not run(timeline, 12)
    assert why(timeline).startswith(f"version gpt-4o-2025-01-01 and version {NEWER} get no more traffic")


def test_a_rollback_is_seen_though_the_usual_failures_fill_much_of_a_long_window(timeline):
    timeline.only_rule(**PARSE_RULE, per=["model"], window_minutes=120)
    timeline.send(good=475, bad=25, ago=60, release="1")
    assert run(timeline, 2, bad=60, release="2")
    assert not run(timeline, 12, bad=1, release="1")


def test_two_troubles_in_one_message_each_get_their_own_ending_even_during_a_silence(timeline):
    timeline.keep_rules("More bad replies")
    timeline.channel("slack")
    for model in ({}, CLAUDE):
        timeline.send(good=200, ago=100, **model)
    timeline.send(good=20, bad=30, served=NEWER)
    timeline.send(good=20, bad=30, **CLAUDE)
    timeline.look()
    timeline.project.silences.create(until=timeline.now + timedelta(hours=1))
    for minute in range(2, 36, 2):
        timeline.wait(2)
        timeline.send(good=50, **CLAUDE)
        timeline.send(good=20, bad=30, served=NEWER) if minute <= 20 else timeline.send(good=50)
        timeline.look()
    _, partly, resolved = timeline.titles()
    assert partly.startswith("Partly resolved") and "claude" in timeline.facts(1)["Resolved"]
    assert timeline.facts(1)["Why"].endswith("is now 0%.")
    assert NEWER in resolved and timeline.facts(2)["Lasted"].startswith("21 minutes") and NEWER in why(timeline)


def test_a_version_whose_broken_release_was_rolled_back_is_still_a_baseline(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=2000, ago=100, release="1")
    run(timeline, 2, bad=40, served=NEWER, release="1")
    assert not run(timeline, 12, release="1")
    assert run(timeline, 2, bad=40, release="2") and not run(timeline, 14, release="1")
    [incident] = run(timeline, 2, bad=40, served="gpt-4o-2025-01-01", release="1")
    assert incident.reading["against"] == ["version", "gpt-4o-2024-08-06"]
