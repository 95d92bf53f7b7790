import asyncio
import gc
import gzip
import json
import zlib

import aiohttp
import botocore.exceptions
import brotli
import httpx
import httpx2
import openai
import pytest
import requests
import urllib3
import zstandard

from tests.sdk import wire
from tests.sdk.clients import CHAT, CLAUDE, CONVERSE, bedrock, claude, gpt, post
from tests.sdk.loopback import GOOD, Cut, Raw, refusing_url
from toolvitals.delivery import sender
from toolvitals.encoding import replies

PATH = "/v1/chat/completions"
STREAMED = CHAT | {"stream": True}


def by_httpx(url, body, timeout=10, leave=False, library=httpx):
    with library.stream("POST", url, json=body, timeout=timeout, verify=False) as response:
        return next(response.iter_lines()) if leave else response.read()


def by_httpx2(url, body, **options):
    return by_httpx(url, body, library=httpx2, **options)


def by_async_httpx2(url, body, timeout=10, leave=False):
    async def call():
        client = httpx2.AsyncClient(timeout=timeout, verify=False)
        async with client, client.stream("POST", url, json=body) as response:
            return await anext(response.aiter_lines()) if leave else await response.aread()

    return asyncio.run(call())


def by_requests(url, body, timeout=10, leave=False):
    with requests.post(url, json=body, timeout=timeout, stream=True) as response:
        return next(response.iter_lines()) if leave else response.content


def by_aiohttp(url, body, timeout=10, leave=False):
    async def call():
        session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=timeout))
        async with session, session.post(url, json=body) as response:
            return await anext(aiter(response.content)) if leave else await response.read()

    return asyncio.run(call())


every_transport = pytest.mark.parametrize("send", [by_httpx, by_httpx2, by_async_httpx2, by_requests, by_aiohttp])
TRANSPORT_ERRORS = (httpx.HTTPError, httpx2.HTTPError, OSError, aiohttp.ClientError)


@every_transport
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("br", brotli.compress), ("identity", bytes)],
)
def test_the_app_and_the_record_get_the_same_reply(send, encoding, compress, provider, collector):
    reply = wire.chat(wire.Reply(text="订单"), "gpt-4o", False)
    body = json.dumps(reply, indent=2, ensure_ascii=False).encode()
    provider.will(Raw(compress(body), headers={"Content-Encoding": encoding}))

    assert send(provider.url + PATH, CHAT) == body
    record = collector.only()
    assert (record["request"], record["response"], record["url"]) == (CHAT, reply, provider.url + PATH)


def test_zstd_is_undone():
    assert replies.decompress(zstandard.compress(b"{}"), "zstd") == b"{}"


@every_transport
def test_a_stream_is_recorded_as_its_events(send, provider, collector):
    seen = send(provider.url + PATH, STREAMED)

    record = collector.only()
    assert record["chunks"] == [json.loads(line[6:]) for line in seen.splitlines() if line.startswith(b"data: {")]
    assert len(record["chunks"]) == 2
    assert not record.keys() & {"abandoned", "error"}


@every_transport
def test_a_stream_that_the_app_leaves_is_abandoned_and_no_error(send, provider, collector):
    provider.will(Cut(stall=True))
    send(provider.url + PATH, STREAMED, leave=True)

    record = collector.only()
    assert (record["abandoned"], len(record["chunks"]), record.get("error")) == (True, 1, None)


@every_transport
@pytest.mark.parametrize("body", [CHAT, STREAMED], ids=["whole", "streamed"])
@pytest.mark.parametrize("frames", [None, 1])
@pytest.mark.parametrize("stall", [False, True])
def test_a_reply_that_dies_or_stalls_is_an_error(send, body, frames, stall, provider, collector):
    provider.will(Cut(frames, stall))
    with pytest.raises(TRANSPORT_ERRORS):
        send(provider.url + PATH, body, timeout=0.1 if stall else 10)

    record = collector.only()
    assert ("timed out" in record["error"]["message"]) == stall
    assert not record.keys() & {"abandoned", "response"}


@every_transport
def test_a_refused_connection_is_an_error_that_does_not_quote_the_url(send, collector):
    with refusing_url() as url, pytest.raises(TRANSPORT_ERRORS):
        send(f"{url}{PATH}?key=query-secret", CHAT)

    assert "connection failed" in collector.only()["error"]["message"]
    assert "query-secret" not in collector.everything()


@every_transport
def test_an_error_page_is_kept_as_text_and_spoils_no_other_record(send, provider, collector):
    provider.will(Raw(b"<html>\nBad \xff gateway", 502), Raw(b'Welcome "}\n'), GOOD)
    for _ in range(3):
        send(provider.url + PATH, CHAT)

    failed, odd, good = collector.records()
    assert failed["error"] == {"status": 502, "body": "<html>\nBad \ufffd gateway"}
    assert odd["response"] == 'Welcome "}\n'
    assert good["response"]["choices"]


@every_transport
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/embeddings", {"model": "m", "input": "x"}),
        ("/v1/messages/count_tokens", CLAUDE),
        ("/v1/messages", {"to": "+15550100", "text": "model"}),
        ("/v1/threads/t/messages", {"role": "user", "content": "x"}),
        ("/surveys/7/responses", {"input": "yes"}),
        ("/api/chat", {"messages": []}),
        ("/model/amazon.titan-embed-text-v2/invoke", {"inputText": "x"}),
        ("/login?next=/chat/completions", CHAT),
    ],
)
def test_other_traffic_is_left_alone(send, path, body, provider, collector):
    provider.will(Raw(b"{}"))
    assert send(provider.url + path, body) == b"{}"
    assert collector.records() == []


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/openai/deployments/shop/chat/completions?api-version=1", None),
        ("/v1beta1/projects/p/locations/l/publishers/google/models/gemini-3:generateContent", "gemini-3"),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1:streamRawPredict", "claude-x@1"),
        ("/model/us.amazon.nova-pro-v1%3A0/converse", "us.amazon.nova-pro-v1:0"),
        ("/model/anthropic.claude-x/invoke", "anthropic.claude-x"),
    ],
)
def test_a_model_named_only_in_the_path_is_recorded(path, model, provider, collector):
    post(provider.url, {"messages": []}, path)
    assert collector.only().get("model") == model


@pytest.mark.parametrize("events", [[], [{"choices": []}]])
def test_done_is_passed_on_where_no_finish_reason_came(events, provider, collector):
    provider.will(Raw(b"".join([*wire.sse(events), b"data: [DONE]\n\n"])))
    post(provider.url)
    assert collector.only()["chunks"] == [*events, "[DONE]"]


@pytest.mark.parametrize("kind", ["httpx", "requests"])
def test_only_the_request_that_follows_a_redirect_is_an_attempt(kind, provider, collector):
    provider.will(Raw(b"", 307, {"Location": "/v2/messages"}))
    if kind == "httpx":
        claude(provider.url).messages.create(**CLAUDE)
    else:
        requests.post(provider.url + "/v1/messages", json=CLAUDE)
    assert (collector.only()["url"], collector.only()["request"]) == (provider.url + "/v2/messages", CLAUDE)


def test_the_apps_own_fault_is_not_the_providers(provider, collector):
    with pytest.raises(TypeError):
        by_aiohttp(provider.url + PATH, {"messages": {"a set"}})
    assert (collector.only().get("abandoned"), collector.only().get("error")) == (True, None)


def test_a_client_made_and_used_before_init_is_seen(provider, request):
    client = gpt(provider.url)
    client.chat.completions.create(**CHAT)
    collector = request.getfixturevalue("collector")
    client.chat.completions.create(**CHAT)
    assert collector.only()["request"] == CHAT


def test_plain_urllib3_is_seen(provider, collector):
    reply = urllib3.request("POST", provider.url + PATH, json=CHAT).json()
    assert collector.only()["response"] == reply


def test_a_body_given_as_a_generator_is_not_consumed(provider, collector):
    body = json.dumps(CHAT).encode()
    httpx2.post(provider.url + PATH, content=iter([body]), headers={"Content-Length": str(len(body))})
    assert provider.received == [CHAT]
    assert "request" not in collector.only()


@pytest.mark.parametrize(
    "start",
    [
        lambda url: gpt(url).chat.completions.create(**STREAMED),
        lambda url: claude(url).messages.create(**CLAUDE, stream=True),
        lambda url: bedrock(url).converse_stream(**CONVERSE)["stream"],
    ],
    ids=["openai", "anthropic", "boto3"],
)
def test_a_stream_dropped_without_closing_is_abandoned(start, provider, collector):
    provider.will(Cut(stall=True))
    next(iter(start(provider.url)))
    gc.collect()

    record = collector.only()
    assert (record["abandoned"], len(record["chunks"])) == (True, 1)
    assert not sender.active().unfinished


def test_a_cancelled_call_is_abandoned(provider, collector):
    async def cancel():
        async with gpt(provider.url, openai.AsyncOpenAI) as client:
            task = asyncio.create_task(client.chat.completions.create(**CHAT))
            while not provider.received:
                await asyncio.sleep(0.001)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    provider.will(Cut(None, stall=True))
    asyncio.run(cancel())
    record = collector.only()
    assert (record["abandoned"], record["chunks"], record.get("error")) == (True, [], None)


def test_hanging_up_on_an_error_event_is_not_abandonment(provider, collector):
    event = wire.amazon_frame("throttlingException", {"message": "Slow down"}, "exception")
    provider.will(Raw(event, headers={"Content-Type": "application/vnd.amazon.eventstream", "Content-Length": 9999}))
    stream = bedrock(provider.url).converse_stream(**CONVERSE)["stream"]
    stream._raw_stream.stream = lambda raw=stream._raw_stream: iter([raw.read(len(event))])
    with pytest.raises(botocore.exceptions.EventStreamError):
        list(stream)
    stream.close()

    record = collector.only()
    assert record["chunks"] == [{"throttlingException": {"message": "Slow down"}}]
    assert "abandoned" not in record


def test_bedrock_events_are_recorded_as_boto3_gives_them(provider, collector):
    events = list(bedrock(provider.url).converse_stream(**CONVERSE)["stream"])
    assert collector.only()["chunks"] == events


def test_a_reply_past_the_limit_reaches_the_app_and_is_marked_withheld(provider, collector, monkeypatch):
    monkeypatch.setattr(replies, "REPLY_BYTES", 50)
    assert post(provider.url).json()["choices"]
    assert "too large" in collector.only()["withheld"]
