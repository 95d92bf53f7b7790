"""Random deploys, rollbacks, silences, acknowledgements and receiver outages, against the default rules."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from random import Random

import pytest

from dashboard.alerts.models import Delivery, Incident, Silence
from tests.records import BROKEN, STRING

MODELS = ("gpt-4o", "gpt-4.1")
KINDS = ("slack", "pagerduty")
STEP, STEPS, STEPS_TO_SETTLE = 4, 18, 4


@pytest.fixture
def wait_for_next_steps():
    """As in production, so that the rules of one trouble fire at different looks."""


def healthy(model):
    return {"asked": model, "served": f"{model}-2024-01-01", "release": "1"}


@dataclass
class Trouble:
    model: str
    labels: dict
    arguments: str
    bad: int
    first_step: int
    last_step: int
    # Whether some look could see it with no silence on.
    audible: bool = False
    # Each makes what fires next news.
    acknowledgements: int = 0
    # By kind of channel, the keys of the alerts that named it.
    threads: dict = field(default_factory=lambda: defaultdict(set))

    def is_recent(self, step):
        return self.first_step <= step <= self.last_step + STEPS_TO_SETTLE


def plan(chance):
    """For each model: broken versions and releases, new or returning, with time between them to settle."""
    troubles, days = [], count(1)
    for model in MODELS:
        step, deploy = chance.randrange(3), None
        while (last := step + chance.randrange(1, 3)) < STEPS - STEPS_TO_SETTLE:
            if not deploy or chance.random() < 0.5:
                day = f"2025-01-{next(days):02}"
                deploy = chance.choice([{"served": f"{model}-{day}"}, {"release": day}])
            fault = chance.choice([BROKEN, STRING]), chance.choice([15, 40])
            troubles.append(Trouble(model, healthy(model) | deploy, *fault, step, last))
            step = last + STEPS_TO_SETTLE + chance.randrange(1, 3)
    return troubles


def alerts():
    return Delivery.objects.filter(message__event="firing").exclude(announcement__occasion="partly_resolved")


def note_threads(troubles, step, now):
    """Gives each thread that began at this step to the troubles that it names."""
    for delivery in alerts().filter(queued_at=now, announcement__occasion="opened"):
        message = delivery.message
        named = [
            one for one in troubles if one.is_recent(step) and one.model in f"{message['title']} {message['facts']}"
        ]
        assert named, f"a page without a trouble: {message['title']}"
        for one in named:
            one.threads[delivery.channel.kind].add(message["key"])


@pytest.mark.parametrize("seed", range(3))
def test_every_trouble_is_told_once_and_every_one_told_is_ended(timeline, seed):
    chance, accepted = Random(seed), defaultdict(list)
    troubles, is_down = plan(chance), False

    def answer(request):
        if is_down:
            return 404, "<html>Not found</html>"
        accepted[request.path].append(request.json)
        return 200, "ok"

    timeline.listener.answer = answer
    timeline.channel("slack")
    timeline.channel("pagerduty", routing_key="k" * 32)
    for model in MODELS:
        timeline.send(good=400, ago=100, **healthy(model))
    for step in range(STEPS):
        timeline.wait(STEP)
        current = {one.model: one for one in troubles if one.first_step <= step <= one.last_step}
        for model in MODELS:
            one = current.get(model) or Trouble(model, healthy(model), BROKEN, 0, step, step)
            timeline.send(good=50 - one.bad, bad=one.bad, arguments=one.arguments, **one.labels)
        if chance.random() < 0.15:
            Silence.objects.create(project=timeline.project, until=timeline.now + timedelta(minutes=6))
        opened, is_silent = timeline.look(), Silence.objects.filter(until__gt=timeline.now).exists()
        assert not (is_silent and alerts().filter(queued_at=timeline.now))
        note_threads(troubles, step, timeline.now)
        for one in troubles:
            one.audible |= not is_silent and one.first_step < step <= one.last_step + 2
            if step == one.last_step + STEPS_TO_SETTLE:
                assert not [left for left in opened if left.labels.get("model") == one.model], "rolled back in time"
        if opened and chance.random() < 0.2:
            timeline.acknowledge(*opened)
            for one in troubles:
                one.acknowledgements += one.is_recent(step)
        is_down = chance.random() < 0.25
        timeline.heard()
    is_down = False
    assert not timeline.look()
    timeline.heard()

    for one in troubles:
        assert one.audible <= len(one.threads["slack"]), f"not told: {one}"
        # PagerDuty is spared what someone acknowledged during a silence.
        assert one.threads["pagerduty"] == one.threads["slack"] or one.acknowledgements, one
        assert all(len(keys) <= 1 + one.acknowledgements for keys in one.threads.values()), f"told twice: {one}"
    for kind in KINDS:
        log = Delivery.objects.filter(channel__kind=kind).order_by("pk")
        assert len(log) == len(accepted[f"/{kind}"]), "all arrived"
        last_events = {delivery.message["key"]: delivery.message["event"] for delivery in log}
        assert last_events == {key: "resolved" for one in troubles for key in one.threads[kind]}, "all ended"
    assert {event["dedup_key"]: event["event_action"] for event in accepted["/pagerduty"]} == {
        f"toolvitals-{key}": "resolve" for key in last_events
    }
    assert any(one.audible for one in troubles) and not Incident.objects.exclude(notified={})
