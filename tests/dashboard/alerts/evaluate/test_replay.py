"""The evaluator run over the past, for a preview and for the demo."""

from datetime import timedelta

import pytest

from dashboard.alerts.evaluate import replay
from dashboard.alerts.models import Delivery, Rule
from dashboard.alerts.readings import Figure, reading_of
from tests.dashboard.alerts.timeline import PARSE_RULE
from tests.records import STRING


def test_a_replay_stores_what_would_have_fired_and_a_demo_then_stays_still(timeline):
    timeline.channel()
    timeline.project.is_demo = True
    timeline.project.save()
    for hours in range(0, 24 * 10, 12):
        timeline.send(good=100, ago=60 * hours + 30)
    timeline.send(bad=50, ago=24 * 60 * 9)
    timeline.send(bad=50, arguments=STRING, ago=6)
    timeline.look()
    stored = replay.replay(timeline.project, timeline.now - timedelta(days=14), timeline.now)
    assert [incident.state for incident in stored if incident.rule_name == "More bad replies"] == ["resolved", "firing"]
    assert timeline.look(30) == [incident for incident in sorted(stored, key=lambda one: one.pk) if incident.is_open]
    assert not Delivery.objects.exists()


def test_a_preview_agrees_with_the_evaluator_and_stores_nothing(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.send(bad=30, ago=300)
    timeline.send(good=30, ago=240)
    timeline.send(bad=30)
    [live] = timeline.look()
    earlier, latest = replay.preview(live.rule, timeline.now).incidents
    assert (earlier.state, latest.state, latest.key) == ("resolved", "firing", live.key)
    assert timeline.project.incidents.count() == 1


@pytest.mark.parametrize("window", [1, 2, 3, 7])
def test_a_preview_sees_a_window_that_is_no_whole_number_of_steps(timeline, window):
    timeline.only_rule(**PARSE_RULE, window_minutes=window)
    timeline.wait(4 - timeline.now.minute % 5)
    timeline.send(bad=10, ago=window - 1)
    timeline.send(bad=10)
    [live] = timeline.look()
    [previewed] = replay.preview(live.rule, timeline.now + timedelta(hours=1)).incidents
    assert previewed.reading["figure"] == live.reading["figure"]


def test_a_preview_counts_only_the_rules_own_traffic(timeline):
    timeline.only_rule(**PARSE_RULE, filters={"region": ["eu"]})
    timeline.send(good=10, bad=30, region="eu")
    timeline.send(good=400, region="us")
    [live] = timeline.look()
    [previewed] = replay.preview(live.rule, timeline.now).incidents
    assert reading_of(previewed).figure == reading_of(live).figure == Figure(0.75, 30, 40)


def test_a_preview_finds_a_regression_in_a_small_version_among_many(timeline):
    timeline.keep_rules("More bad replies")
    for number in range(30):
        timeline.send(good=110, ago=300 - number, served=f"gpt-4o-2024-01-{number + 1:02}")
    timeline.send(bad=40, served="gpt-4o-2024-11-20")
    [live] = timeline.look()
    [previewed] = replay.preview(live.rule, timeline.now).incidents
    assert (previewed.labels, previewed.reading["against"]) == (live.labels, tuple(live.reading["against"]))


def test_traffic_too_thin_for_the_window_fires_in_no_replay_though_an_hour_has_enough(timeline, monkeypatch):
    monkeypatch.setattr(replay, "_MOST_CLOSE_HOURS", 1)
    rule = Rule.objects.get(pk=timeline.only_rule(**PARSE_RULE)["id"])
    for days in (9, 3, 2):
        for minutes in range(0, 120, 20):
            timeline.send(bad=10, ago=days * 24 * 60 + minutes)
    timeline.look()
    assert not replay.preview(rule, timeline.now).incidents
    assert not replay.replay(timeline.project, timeline.now - timedelta(days=10), timeline.now)
