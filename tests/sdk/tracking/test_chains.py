import asyncio
import threading
from datetime import datetime
from decimal import Decimal

import openai
import pytest

import toolvitals
from tests.sdk.clients import CHAT, KEY, gpt, post
from toolvitals.delivery import sender


def column(collector, name):
    return [record.get(name) for record in collector.records()]


def test_a_chain_groups_its_tries_and_verdicts_mark_the_latest(provider, collector):
    with toolvitals.chain() as c:
        post(provider.url)
        c.reject(ValueError("No such product"))
        post(provider.url)
        c.accept()
        c.grade(False)
    post(provider.url)

    assert column(collector, "chain_id") == [c.id, c.id, None]
    assert column(collector, "app_error") == ["No such product", None, None]
    assert column(collector, "accepted") == [None, True, None]
    assert column(collector, "correct") == [None, False, None]


def test_an_attempt_waits_for_its_verdict_while_others_are_sent(provider, collector, monkeypatch):
    monkeypatch.setattr(sender, "LINGER_SECONDS", 0.01)
    sent = threading.Event()
    collector.refuses = lambda records: sent.set()
    with toolvitals.chain() as c:
        post(provider.url)
        post(provider.url)
        assert sent.wait(20)
        c.reject("Late")
    assert column(collector, "app_error") == [None, "Late"]


def test_a_verdict_after_the_record_has_gone_replaces_it(provider, collector):
    with toolvitals.chain() as c:
        post(provider.url)
    toolvitals.flush()
    c.grade(True)

    first, second = collector.records()
    assert second == first | {"correct": True, "detail": 1}


def test_chains_nest_and_an_exception_passes_through(provider, collector):
    with toolvitals.chain("order-7") as outer:
        with pytest.raises(KeyError), toolvitals.chain() as inner:
            post(provider.url)
            raise KeyError
        post(provider.url)
    assert column(collector, "chain_id") == [inner.id, outer.id] == [inner.id, "order-7"]


@pytest.mark.parametrize("decorator", [toolvitals.chain, toolvitals.chain()], ids=["bare", "called"])
def test_each_call_of_a_decorated_function_is_a_chain_across_tasks(decorator, provider, collector):
    @decorator
    async def ask(client, user):
        for _ in range(2):
            await client.chat.completions.create(**CHAT, user=user)
            toolvitals.current_chain().reject(user)

    async def main():
        async with gpt(provider.url, openai.AsyncOpenAI) as client:
            await asyncio.gather(*(ask(client, user) for user in "abc"))

    asyncio.run(main())
    records = collector.records()
    assert all(record["app_error"] == record["request"]["user"] for record in records)
    assert len({(record["chain_id"], record["app_error"]) for record in records}) == 3
    assert len({record["chain_id"] for record in records}) == 3


def test_a_decorated_generators_consumer_is_outside_its_chain(provider, collector):
    @toolvitals.chain("sync")
    def tries():
        yield post(provider.url)
        yield post(provider.url)

    @toolvitals.chain("async")
    async def async_tries():
        yield post(provider.url)

    async def consume():
        async for _ in async_tries():
            post(provider.url)

    for _ in tries():
        post(provider.url)
    asyncio.run(consume())
    assert column(collector, "chain_id") == ["sync", None, "sync", None, "async", None]


def test_a_block_inside_a_decorated_generator_spans_its_yields_and_not_its_consumer(collector):
    @toolvitals.context(release="r")
    def steps():
        with toolvitals.context(session_id="s"):
            yield toolvitals.record(response={})
            yield toolvitals.record(response={})

    for _ in steps():
        toolvitals.record(response={})
    assert column(collector, "release") == ["r", None, "r", None]
    assert column(collector, "session_id") == ["s", None, "s", None]


def test_another_thread_is_in_a_chain_only_if_it_joins(provider, collector):
    def work():
        post(provider.url)
        with c:
            post(provider.url)

    with toolvitals.chain() as c:
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        post(provider.url)
    assert column(collector, "chain_id") == [None, c.id, c.id]


def test_a_task_that_outlives_a_chain_is_outside_it(provider, collector):
    async def later():
        post(provider.url)

    async def main():
        with toolvitals.chain():
            task = asyncio.create_task(later())
        await task

    asyncio.run(main())
    assert "chain_id" not in collector.only()


def test_labels_nest_and_end_with_their_block(provider, collector):
    toolvitals.init(collector.url, "k", environment="prod", release="r1")

    @toolvitals.context(region="eu")
    def ask():
        post(provider.url)

    with toolvitals.context(release="r2", session=7, tags={"plan": "pro"}), toolvitals.context(team="x" * 999):
        ask()
    post(provider.url)

    inside, outside = collector.records()
    tags = {"plan": "pro", "team": "x" * 200}
    assert inside.items() >= {"environment": "prod", "release": "r2", "region": "eu", "session_id": "7"}.items()
    assert inside["tags"] == tags
    assert outside["release"] == "r1"
    assert not outside.keys() & {"region", "tags", "session_id"}


def test_labels_set_by_a_plain_call_last_for_the_task(provider, collector):
    async def handle():
        toolvitals.context(session_id="s1")
        post(provider.url)

    asyncio.run(handle())
    post(provider.url)
    assert column(collector, "session_id") == ["s1", None]


def test_a_written_record_is_a_snapshot_with_the_chain_and_labels(provider, collector):
    sender.configure(None)
    reply = gpt(provider.url).chat.completions.create(**CHAT)
    toolvitals.init(collector.url, "k")
    request = {"model": "m", "messages": [], "api_key": KEY}
    with toolvitals.chain() as c, toolvitals.context(release="r1"):
        url, started = f"https://me:{KEY}@llm.example/v1?key={KEY}", datetime.fromisoformat("2026-01-01T00:00+00:00")
        made = toolvitals.record(request=request, response=reply, url=url, timestamp=started, cost_usd=0.5, team="a")
    request["messages"].append("later")

    record = collector.only()
    assert record["request"] == {"model": "m", "messages": [], "api_key": "[removed]"}
    assert record["response"] == reply.to_dict()
    expected = {"id": made, "chain_id": c.id, "release": "r1", "cost_usd": 0.5, "timestamp": started.timestamp()}
    assert record.items() >= (expected | {"url": "https://llm.example/v1", "tags": {"team": "a"}}).items()


def test_a_written_record_takes_json_text_and_exceptions(provider, collector):
    provider.will(404)
    with pytest.raises(openai.APIError) as raised:
        gpt(provider.url).chat.completions.create(**CHAT)
    toolvitals.record(request=b'{"model": "m"}', chunks=['{"a": 1}'], error=raised.value)

    record = collector.records()[-1]
    assert (record["request"], record["chunks"], record["error"]["status"]) == ({"model": "m"}, [{"a": 1}], 404)


def test_a_written_record_has_the_types_that_the_server_takes(collector):
    toolvitals.record(response={}, app_error=ValueError("No such product"), cost_usd=Decimal("0.25"))
    assert (collector.only()["app_error"], collector.only()["cost_usd"]) == ("No such product", 0.25)


def test_without_a_url_it_says_so_once_and_everything_is_harmless(provider, caplog):
    toolvitals.init()
    toolvitals.init()
    with toolvitals.chain() as c, toolvitals.context(release="r"):
        assert post(provider.url).status_code == 200
        c.reject("x")
        assert toolvitals.record(response={}) is None
    assert toolvitals.flush()
    assert caplog.text.count("TOOLVITALS_URL") == 1
