import json
import re
import threading
import time

import pytest

import toolvitals
from tests.sdk.clients import post
from tests.sdk.loopback import Raw, refusing_url
from toolvitals.delivery import sender


def write(count, **fields):
    return [toolvitals.record(response={"n": number}, **fields) for number in range(count)]


def stored_ids(collector):
    return [record["id"] for record in collector.records()]


def test_records_go_in_one_authorised_batch_without_a_flush(collector, monkeypatch):
    arrived = threading.Event()
    collector.refuses = lambda records: arrived.set()
    monkeypatch.setattr(sender, "LINGER_SECONDS", 0.2)
    ids = write(3)

    assert arrived.wait(20)
    assert stored_ids(collector) == ids
    assert [name[:11] for name in ids] == sorted(name[:11] for name in ids)
    assert {len(name) for name in ids} == {24}
    first = collector.posts[0]
    assert (first["path"], first["headers"]["Authorization"]) == ("/api/v1/attempts", "Bearer ingest-key")
    assert "Toolvitals-Dropped" not in first["headers"]
    assert float(first["headers"]["Toolvitals-Sent-At"]) == pytest.approx(time.time(), abs=60)


def test_an_outage_ends_with_the_same_records_sent_again_and_one_log_line(collector, caplog):
    collector.will(503, 429, 502, Raw(b"<html>A login page"))
    ids = write(2)

    assert stored_ids(collector) == ids
    assert all(post["records"] == collector.stored for post in collector.posts)
    assert len(caplog.records) == 1


def test_retry_after_is_honoured_even_by_a_flush(collector):
    collector.will(Raw(b"{}", 429, {"Retry-After": 120}))
    write(1)
    while not collector.posts or not sender.active()._refused_until:
        toolvitals.flush(0.01)
    assert not toolvitals.flush(0.1)
    assert len(collector.posts) == 1


def test_a_bad_key_is_named_and_loses_nothing(collector, caplog):
    collector.will(401, 401)
    assert write(2) == stored_ids(collector)
    assert "Check the key" in caplog.text


def test_a_redirect_is_not_followed_with_the_key(collector, provider):
    collector.will(Raw(b"", 302, {"Location": provider.url}))
    assert write(1) == stored_ids(collector)
    assert provider.received == []


@pytest.mark.parametrize("status", [413, 500])
def test_a_record_that_the_server_cannot_take_is_dropped_alone(status, collector):
    collector.refuses = lambda records: status if any("release" in record for record in records) else None
    before, _, after = write(5), write(1, release="poison"), write(5)

    assert stored_ids(collector) == before + after
    assert collector.posts[-1]["headers"]["Toolvitals-Dropped"].endswith(":1")


def test_a_huge_prompt_is_compressed_if_a_proxy_refuses_it(collector):
    collector.will(413)
    toolvitals.record(request={"messages": ["word " * 200_000]}, response={})
    collector.only()
    assert [post["size"] > 10**6 for post in collector.posts] == [True, False]


def test_rejected_records_are_logged_and_neither_resent_nor_counted_again(collector, caplog):
    collector.will(Raw(json.dumps({"accepted": 0, "rejected": [{"index": 0, "reason": "No reply in it"}]}).encode()))
    write(1)
    assert toolvitals.flush(20)

    assert len(collector.posts) == 1
    assert "No reply in it" in caplog.text


def test_drops_are_reported_in_an_empty_batch_if_nothing_follows(collector):
    collector.will(400)
    write(2)
    assert toolvitals.flush(20)

    assert collector.posts[-1]["records"] == []
    assert collector.posts[-1]["headers"]["Toolvitals-Dropped"].endswith(":2")


@pytest.mark.parametrize(("limit", "value"), [("QUEUE_RECORDS", 3), ("QUEUE_BYTES", 25_000)])
def test_a_full_queue_drops_counts_and_says_so_once(limit, value, collector, monkeypatch, caplog):
    monkeypatch.setattr(sender, limit, value)
    collector.refuses = lambda records: 503
    ids = write(10, request={"messages": ["x" * 10_000]})
    collector.refuses = lambda records: None

    assert stored_ids(collector) == ids[:3]
    write(1)
    toolvitals.flush(20)
    [total] = {post["headers"]["Toolvitals-Dropped"] for post in collector.posts[-2:]}
    assert re.fullmatch(r"[A-Za-z0-9]{1,40}:7", total)
    assert caplog.text.count("queue is full") == 1


def test_the_app_works_while_the_server_is_down(provider):
    with refusing_url() as url:
        toolvitals.init(url, "k")
        assert post(provider.url).json()["choices"]
        assert not toolvitals.flush(0.05)
        assert post(provider.url).json()["choices"]


def test_many_threads_lose_nothing(collector):
    threads = [threading.Thread(target=write, args=[400]) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(stored_ids(collector))) == len(collector.stored) == 3200


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [
        ("localhost:8000", "k", "should look like"),
        ("http://me:pw@localhost", "k", "should look like"),
        ("http://localhost:port", "k", "should look like"),
        ("http://localhost", "", "no key"),
        ("http://localhost", "“k”", "characters"),
    ],
)
def test_unusable_settings_are_named_and_turn_it_off(url, key, cause, caplog):
    toolvitals.init(url, key)
    assert cause in caplog.text
    assert sender.active() is None


def test_settings_come_from_the_environment_as_people_paste_them(collector, monkeypatch):
    monkeypatch.setenv("TOOLVITALS_URL", f" {collector.url}/\n")
    monkeypatch.setenv("TOOLVITALS_KEY", "pasted\r\n")
    toolvitals.init()
    assert write(1) == stored_ids(collector)
    assert collector.posts[0]["headers"]["Authorization"] == "Bearer pasted"


def test_init_again_keeps_one_queue_and_each_record_its_own_settings(collector):
    first = sender.active()
    for send_prompts in (False, True):
        toolvitals.init(collector.url, "ingest-key", send_prompts=send_prompts, release=str(send_prompts))
        write(1, request={"messages": ["private"]})

    assert list(sender._senders) == [first]
    shown = [(record["release"], "private" in str(record)) for record in collector.records()]
    assert shown == [("False", False), ("True", True)]


def test_a_flush_keeps_to_its_timeout_where_no_thread_can_start(collector, monkeypatch):
    monkeypatch.setattr(sender.Sender, "_start", lambda self: None)
    collector.refuses = lambda records: collector.stopping.wait(20) or None
    write(1)
    assert not toolvitals.flush(0.05)
