import asyncio
import gzip
import json

import pytest
from lm15 import transports

import toolvitals
from tests.sdk import wire
from tests.sdk.clients import CHAT
from tests.sdk.loopback import Cut, Raw, refusing_url

PATH = "/v1/chat/completions"
STREAMED = CHAT | {"stream": True}


def request_for(url, body):
    return transports.TransportRequest("POST", url, [("Content-Type", "application/json")], json.dumps(body).encode())


def by_sync(url, body, leave=False):
    with transports.StdlibTransport() as transport, transport.stream(request_for(url, body)) as response:
        return next(response.iter_lines()) if leave else response.read()


def by_async(url, body, leave=False):
    async def call():
        async with transports.StdlibAsyncTransport() as transport, transport.stream(request_for(url, body)) as response:
            return await anext(response.aiter_lines()) if leave else await response.read()

    return asyncio.run(call())


pytestmark = pytest.mark.parametrize("send", [by_sync, by_async])


def test_the_app_and_the_record_get_the_same_reply(send, provider, collector):
    reply = wire.chat(wire.Reply(text="订单"), "gpt-4o", False)
    body = json.dumps(reply).encode()
    provider.will(Raw(gzip.compress(body), headers={"Content-Encoding": "gzip"}))

    assert send(provider.url + PATH + "?key=query-secret", CHAT) == body
    record = collector.only()
    assert (record["request"], record["response"], record["url"]) == (CHAT, reply, provider.url + PATH)


def test_a_stream_that_the_app_leaves_is_abandoned(send, provider, collector):
    provider.will(Cut(stall=True))
    send(provider.url + PATH, STREAMED, leave=True)

    record = collector.only()
    assert (record["abandoned"], len(record["chunks"]), record.get("error")) == (True, 1, None)


def test_a_refused_or_broken_connection_is_an_error(send, provider, collector):
    provider.will(Cut(1))
    with refusing_url() as refusing:
        for url in (refusing, provider.url):
            with pytest.raises(transports.TransportError):
                send(url + PATH, STREAMED)
    assert ["connection failed" in record["error"]["message"] for record in collector.records()] == [True, True]


def test_other_traffic_is_left_alone(send, provider, collector):
    provider.will(Raw(b"{}"))
    assert send(provider.url + "/v1/embeddings", {"model": "m", "input": "x"}) == b"{}"
    assert collector.records() == []


@pytest.mark.parametrize("body", [CHAT, STREAMED], ids=["whole", "streamed"])
def test_the_app_gets_a_repaired_reply(send, body, provider, collector):
    toolvitals.init(collector.url, "ingest-key", repair=True)
    provider.will('{"total": "399"}')
    assert rb"{\"total\":399}" in send(provider.url + PATH, body)
    assert collector.only()["repaired"]
