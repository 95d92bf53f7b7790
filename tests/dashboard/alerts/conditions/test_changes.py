"""The rules that need no level: regressions, new failures and traffic that stops."""

from datetime import timedelta
from itertools import accumulate
from random import Random

from benchmarks import alert_simulation as simulation
from dashboard.alerts.conditions import detector
from dashboard.alerts.incidents.wording import headline
from dashboard.metrics.statistics import Count
from ingest.models import Group
from tests.dashboard.alerts.timeline import NEWER, prose
from tests.records import BROKEN, STRING, chat, error


def test_a_rise_over_its_own_past_fires_and_resolves_when_it_is_back(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=1980, bad=20, ago=300)
    timeline.send(good=198, bad=2, ago=2)
    assert not timeline.look()
    timeline.send(good=470, bad=30)
    [incident] = timeline.look()
    assert headline(incident) == "Unhandled parse-failure rate rose from 1.0% to 6.0% on gpt-4o-2024-08-06"
    assert incident.started_at == timeline.now.replace(second=0)
    timeline.wait(30)
    timeline.send(good=470, bad=30)
    assert timeline.look(11) == [incident]
    assert timeline.look(60) == [incident]
    timeline.send(good=792, bad=8)
    assert not timeline.look(11)
    timeline.send(good=99, bad=1)
    assert not timeline.look()


def test_a_version_is_held_against_its_predecessor(timeline):
    timeline.keep_rules("More bad replies")
    timeline.channel("slack")
    timeline.send(good=990, bad=10, ago=100)
    timeline.send(good=180, bad=20, arguments=STRING, served=NEWER)
    [incident] = timeline.look()
    assert incident.labels["version"] == NEWER
    _, facts, links = (block["text"]["text"] for block in timeline.heard("slack")[0]["blocks"])
    assert "Before: 0% (0 of 1,000 first attempts) on version gpt-4o-2024-08-06" in facts
    assert f"candidate={NEWER}" in links


def test_a_small_release_is_held_against_the_one_before(timeline):
    timeline.keep_rules("More bad replies", "A release gives more bad replies")
    timeline.send(good=990, bad=10, ago=100, release="1")
    timeline.send(good=990, bad=10, release="1")
    timeline.send(good=36, bad=12, release="2")
    assert [incident.labels for incident in timeline.look()] == [{"model": "gpt-4o", "release": "2"}]


def test_retries_of_one_bad_input_are_one_piece_of_evidence(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=990, bad=10, ago=100)
    timeline.send(good=100)
    timeline.send(bad=43, chain_id="stuck")
    assert not timeline.look()


def test_replies_that_call_nothing_are_caught_and_linked(timeline):
    timeline.channel()
    timeline.send(good=900, bad=100, make=prose, ago=100)
    timeline.send(good=300, bad=120, make=prose)
    [incident] = timeline.look()
    assert headline(incident).startswith("Tool-call rate fell from 90.0% to 71.4%")
    assert "show=no_calls&kept=1" in timeline.heard()[0]["data"]["samples_url"]


def test_accepting_a_regression_makes_its_level_normal(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=1980, bad=20, ago=100)
    timeline.send(good=450, bad=50)
    timeline.resolve(*timeline.look(), accept=True)
    timeline.wait(5)
    timeline.send(good=450, bad=50)
    assert not timeline.look()


def test_an_imported_outage_that_is_over_is_no_regression(timeline):
    timeline.keep_rules("More bad replies")
    timeline.send(good=990, bad=10, ago=900)
    timeline.send(bad=200, ago=120)
    timeline.send(good=198, bad=2)
    assert not timeline.look()


def test_a_new_failure_fires_once_and_again_when_it_returns(timeline):
    timeline.keep_rules("New or returning failure")
    timeline.send(good=5, bad=10)
    assert not timeline.look()
    timeline.wait(90)
    timeline.send(bad=10)
    timeline.send(bad=5, arguments=STRING)
    [incident] = timeline.look()
    assert headline(incident) == "New failure on gpt-4o-2024-08-06: Wrong type in create_order.total"
    timeline.wait(70)
    timeline.send(good=10)
    assert not timeline.look()
    timeline.send(bad=5, arguments=STRING)
    assert not timeline.look()
    Group.objects.filter(kind="wrong_type").update(resolved_at=timeline.now)
    assert not timeline.look(5)
    timeline.send(bad=5, arguments=STRING)
    assert headline(timeline.look()[0]).startswith("Returning failure")
    Group.objects.update(muted=True)
    assert not timeline.look()


def flow_for_an_hour(timeline):
    for _ in range(14):
        timeline.wait(5)
        timeline.send(good=30)


def test_traffic_that_stops_fires_until_it_is_back(timeline):
    flow_for_an_hour(timeline)
    assert not timeline.look(10)
    assert [headline(incident) for incident in timeline.look(6)] == ["Traffic stopped"]
    assert timeline.look(300)
    timeline.send(good=1)
    assert not timeline.look()


def test_traffic_that_stops_at_this_time_every_day_is_no_incident(timeline):
    for minutes in range(0, 70, 5):
        timeline.send(good=30, ago=23 * 60 + minutes - 10)
    flow_for_an_hour(timeline)
    assert not timeline.look(16)


def test_the_end_of_an_import_is_not_traffic_stopping(timeline):
    for minutes in range(0, 70, 5):
        timeline.send(good=30, ago=minutes)
    assert not timeline.look(16)


def test_an_outage_warns_and_becomes_critical_when_chains_are_lost(timeline):
    timeline.channel("slack")
    timeline.send(good=500, ago=100)
    timeline.send(bad=60, make=error)
    assert {incident.severity for incident in timeline.look()} == {"warning"}
    assert len({incident.cause_id for incident in timeline.look(3)}) == 1
    assert [title.partition(":")[0] for title in timeline.titles()] == ["Warning", "Now critical"]


def test_failures_that_retries_recover_stay_a_warning(timeline):
    timeline.send(good=500, ago=100)
    at = timeline.now.isoformat()
    tries = [(f"chain{n}", number, text) for n in range(60) for number, text in ((1, STRING), (2, '{"total": 1}'))]
    timeline.api.send([chat(f"{name}-{n}", text, chain_id=name, attempt=n, timestamp=at) for name, n, text in tries])
    assert {incident.severity for incident in timeline.look(4)} == {"warning"}


def test_the_simulated_rise_is_caught_soon_and_steady_traffic_is_left_alone():
    traffic = simulation.Traffic("hardest", swing=0.8, retried=True)
    assert sum(simulation.delay(traffic, seed) <= 500 for seed in range(100)) >= 92
    assert simulation.false_incidents(traffic, 300_000, seed=1) == 0


def test_the_detectors_shortcut_changes_no_answer(monkeypatch):
    chance, cases = Random(1), []
    for _ in range(2000):
        usual, onset = chance.choice([0, 0.001, 0.02, 0.1, 0.5, 0.9]), chance.randrange(30)
        raised = chance.choice([usual, 1.5 * usual, 2 * usual + 0.005, 1])
        sizes = [chance.randrange(3000) for _ in range(30)]
        hits = [min(round(size * (usual if n < onset else raised)), size) for n, size in enumerate(sizes)]
        counts = detector.Counts([*accumulate(hits, initial=0)], [*accumulate(sizes, initial=0)], 30)
        baseline = chance.choice([0, Count(usual * 5000, 5000)])
        cases.append((counts, range(29, 0, -1), baseline, detector.Sensitivity(), 20))
    quick = [detector.rise(*case) for case in cases]
    monkeypatch.setattr(detector, "_least_ratio", lambda *_: 1)
    assert any(quick) and quick == [detector.rise(*case) for case in cases]


def test_separate_failed_calls_with_one_prompt_are_as_critical_as_with_many_prompts(timeline):
    timeline.channel("slack")
    start = (timeline.now - timedelta(minutes=5)).timestamp()
    timeline.api.send(
        [
            chat(f"call{n}", BROKEN, prompt="Order a lamp", timestamp=start + n / 2, trace_id=str(n), own_trace=True)
            for n in range(600)
        ]
    )
    timeline.look(3)
    assert timeline.titles()[0].startswith("Critical: Failed-operation rate is 100%")
