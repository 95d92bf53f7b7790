import subprocess
import threading
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from dashboard import jobs
from dashboard.alerts import lifecycle
from dashboard.alerts.channels.base import SendResult
from dashboard.alerts.evaluate import job
from dashboard.alerts.incidents import summary
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.notify import notices, outbox
from dashboard.metrics.models import JobRun
from dashboard.rollups import folding
from ingest.models import Project
from tests.conftest import Api
from tests.dashboard.alerts.listener import Listener
from tests.dashboard.alerts.timeline import PARSE_RULE, Timeline
from tests.records import BROKEN, chat
from tests.server import Server, wait_for


@pytest.fixture
def channel(timeline):
    """A webhook with a firing and a resolved message waiting."""
    timeline.only_rule(**PARSE_RULE)
    timeline.channel()
    timeline.send(bad=20)
    timeline.look()
    timeline.send(good=400)
    timeline.look()
    Delivery.objects.update(queued_at=timezone.now())
    return Channel.objects.get()


def test_a_failing_message_is_tried_for_a_day_and_is_never_overtaken(channel, project):
    began = now = timezone.now()
    gaps = []
    while (delivery := outbox.claim(channel.pk, now)).message["event"] == "firing":
        outbox.record(delivery, SendResult("retry", "HTTP 500"), now)
        delivery.refresh_from_db()
        if delivery.state == "waiting":
            assert not outbox.claim(channel.pk, delivery.due_at - timedelta(seconds=1))
            gaps.append((delivery.due_at - now).total_seconds())
            now = delivery.due_at
    assert gaps[0] == 5 and gaps == sorted(gaps)
    assert timedelta(hours=23.9) < now - began < timedelta(hours=25)
    assert summary.for_overview(project).failing_channels == [channel]


def test_a_lease_keeps_others_out_and_runs_out_if_its_holder_dies(channel):
    now = timezone.now()
    first = outbox.claim(channel.pk, now)
    assert not outbox.claim(channel.pk, now + outbox.LEASE / 2)
    second = outbox.claim(channel.pk, now + outbox.LEASE)
    assert second.token == first.token
    outbox.record(first, SendResult("failed", "late"), now)
    assert Delivery.objects.get(pk=first.pk).state == "waiting"


def test_a_pause_that_the_receiver_asks_for_is_kept(channel):
    now = timezone.now()
    outbox.record(outbox.claim(channel.pk, now), SendResult("delivered", "", pause=60), now)
    assert not outbox.claim(channel.pk, now + timedelta(seconds=59))
    assert outbox.claim(channel.pk, now + timedelta(seconds=60))


def test_a_gone_address_is_left_alone_until_a_resend_which_keeps_the_order(channel, timeline, admin, project):
    timeline.listener.answer = lambda request: (410, "")
    assert timeline.types() == ["firing"]
    timeline.listener.answer = lambda request: (200, "")
    admin.post(f"/p/shop/alerts/deliveries/{Delivery.objects.earliest('pk').pk}/resend")
    assert timeline.types() == ["firing", "firing", "resolved"]
    assert not summary.for_overview(project).failing_channels


def test_a_hanging_receiver_holds_up_neither_the_job_nor_another_channel(channel, timeline):
    released = threading.Event()
    timeline.listener.answer = lambda request: (200, "ok") if request.path == "/slack" or released.wait() else None
    outbox.queue_test(Channel.objects.get(pk=timeline.channel("slack")["id"]), timezone.now())
    outbox.run(timezone.now())
    wait_for(lambda: Delivery.objects.filter(state="delivered", channel__kind="slack").exists())
    assert not channel.deliveries.filter(state="delivered").exists()
    released.set()
    finish_threads()
    assert Delivery.objects.filter(state="delivered").count() == 3


def test_a_notice_reaches_the_channels_of_its_severity_and_ends_under_the_same_key(timeline):
    timeline.channel()
    timeline.channel("pagerduty", routing_key="k" * 32, critical_only=True)
    for options in ({}, {"critical": True}, {"critical": True, "over": True}):
        notices.send(timeline.project, "disk", "The disk is filling", [("Free", "1 GB")], timeline.now, **options)
    assert timeline.types() == ["notice", "notice", "notice_resolved"]
    trigger, resolve = timeline.heard("pagerduty")
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])


def test_an_alert_outlasts_a_proxys_404_and_arrives_before_its_all_clear(timeline):
    timeline.only_rule(**PARSE_RULE)
    timeline.channel("slack")
    timeline.listener.answer = lambda request: (404, "<html>Not found</html>")
    for traffic in ({"bad": 20}, {"good": 400}):
        timeline.send(**traffic)
        timeline.look()
        timeline.heard()
    timeline.listener.answer = lambda request: (200, "ok")
    assert [title.partition(":")[0] for title in timeline.titles()] == ["Warning"] * 3 + ["Resolved"]


@pytest.mark.parametrize("fixed_in_time", [True, False])
def test_a_refused_alert_goes_again_once_its_channel_is_fixed_or_its_all_clear_admits_the_miss(timeline, fixed_in_time):
    timeline.only_rule(**PARSE_RULE)
    channel = Channel.objects.get(pk=timeline.channel("slack")["id"])
    timeline.listener.answer = lambda request: (403, "invalid_token")
    timeline.send(bad=20)
    timeline.look()
    timeline.heard()
    timeline.listener.answer = lambda request: (200, "ok")
    if fixed_in_time:
        outbox.queue_test(channel, timeline.now)
        assert [title.split()[0] for title in timeline.titles()] == ["Warning:", "Test", "Warning:"]
    timeline.send(good=400)
    timeline.look()
    assert ("Missed" in timeline.facts(-1)) != fixed_in_time


def test_metrics_count_deliveries(channel, timeline):
    timeline.listener.answer = lambda request: (500, "")
    timeline.heard()
    text, labels = timeline.api.get("/metrics").text, f'channel="webhook",channel_id="{channel.pk}",kind="webhook"'
    assert f'toolvitals_deliveries{{{labels},state="waiting"}} 2.0' in text
    assert f"toolvitals_channel_failing{{{labels}}} 1.0" in text


def finish_threads():
    for thread in threading.enumerate():
        if thread.name.startswith(("Sending", "Evaluating")):
            thread.join()


def test_the_heartbeat_goes_each_minute_and_stops_with_any_job_that_alerts_need(timeline, settings):
    settings.HEARTBEAT_URL = f"{timeline.listener.url}/ping"
    for seconds, delivering, beats in ((0, True, 1), (10, True, 1), (50, True, 2), (90, False, 2)):
        timeline.wait(seconds / 60)
        for one in (jobs.ROLLUPS, jobs.DELIVERY)[: 1 + delivering]:
            JobRun(one.name, timeline.now, 0).save()
        job.run(timeline.now)
        finish_threads()
        assert len(timeline.listener.requests) == beats


def test_a_project_whose_evaluation_hangs_delays_no_other(timeline, client, monkeypatch):
    monkeypatch.setattr(job, "_SECONDS_OF_TURN", 0)
    other = Timeline(Api(client, Project.named("Other")), timeline.listener)
    for one in (timeline, other):
        one.send(bad=50)
    folding.catch_up()
    JobRun(jobs.ROLLUPS.name, other.now, 0).save()
    with lifecycle.changing(timeline.project):
        job.run(other.now)
        wait_for(other.project.incidents.exists)
        assert not timeline.project.incidents.exists()
    finish_threads()
    assert timeline.project.incidents.exists()


def test_workers_share_out_the_projects_and_each_gets_a_turn_every_few_seconds(timeline, client, monkeypatch):
    other, turns = Timeline(Api(client, Project.named("Other")), timeline.listener), []
    for one in (timeline, other):
        one.send(good=1)
    folding.catch_up()

    def start(name, work):
        turns.append(name)
        if len(turns) == 1:
            # A second worker wakes while the first is at its first project.
            job.run(other.now)
            assert len(turns) == 2

    monkeypatch.setattr(job.background, "start", start)
    for seconds, count in ((0, 2), (2, 2), (20, 4), (-3600, 6)):
        job.run(other.now + timedelta(seconds=seconds))
        assert len(turns) == count and len(set(turns)) == 2


def test_a_jobs_rest_is_not_counted_in_its_time_and_the_demos_fill_is_no_job(project, monkeypatch):
    rests = []
    monkeypatch.setattr(folding, "run", lambda now: 5)
    monkeypatch.setattr(jobs.time, "sleep", lambda seconds: rests.append((seconds, len(jobs.last_runs()))))
    JobRun("demo", timezone.now(), 1).save()
    jobs.run_alone(jobs.ROLLUPS)
    assert rests == [(5, 1)]


def kill(process):
    for member in (*process.children(recursive=True), process):
        member.kill()


def test_two_workers_and_beats_double_nothing_and_killing_them_in_mid_delivery_loses_nothing():
    killed = threading.Event()
    server = Server("--workers", "1").migrated()
    with server, Listener() as prompt, Listener(lambda request: (killed.wait() and 200, "")) as hanging:
        client = server.project("Shop")
        extras = [subprocess.Popen([server.program, part], env=server.env) for part in ("worker", "beat")]
        try:
            wait_for(lambda: psutil.Process(extras[0].pid).children())
            made = [
                client.http.post("/api/v1/channels", json={"name": "a", "url": one.url}) for one in (prompt, hanging)
            ]
            for rule in client.read("rules")["items"]:
                client.http.delete(f"/api/v1/rules/{rule['id']}").raise_for_status()
            client.http.post("/api/v1/rules", json=PARSE_RULE).raise_for_status()
            client.send([chat(f"bad{number}", BROKEN) for number in range(30)])
            wait_for(lambda: hanging.requests and prompt.requests)
            kill(psutil.Process(extras[0].pid))
            kill(server.part("worker"))
            killed.set()
            server.query("UPDATE channel SET busy_until = now()")
            extras.append(subprocess.Popen([server.program, "worker"], env=server.env))
            client.send([chat(f"good{number}") for number in range(600)])
            wait_for(lambda: all(one.at("/")[-1]["type"] == "alert.resolved" for one in (prompt, hanging)), 180)
            assert len(client.read("incidents")["items"]) == 1
        finally:
            killed.set()
            for extra in extras:
                if extra.poll() is None:
                    kill(psutil.Process(extra.pid))
                extra.wait()
    for listener, channel in zip((prompt, hanging), made, strict=True):
        verify = Webhook(channel.json()["secret"]).verify
        by_id = {one.headers["webhook-id"]: verify(one.body, one.headers)["type"] for one in listener.requests}
        assert list(by_id.values()) == ["alert.firing", "alert.resolved"]
    assert hanging.requests[0].headers["webhook-id"] == hanging.requests[1].headers["webhook-id"]
