"""Gemini Interactions, background calls, Responses over a WebSocket, and the APIs that cannot be recorded."""

import asyncio
import contextlib
import json
import threading

import httpx2
import msgspec
import openai
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import toolvitals
from ingest.core.formats.reader import read
from ingest.core.record import Record
from tests.ingest.core.formats.wire import verdict_of
from tests.sdk.clients import PROMPT, RESPONSES, SCHEMA, gemini, gpt, post
from tests.sdk.hooks.test_transports import every_transport
from tests.sdk.loopback import GOOD, WRONG, Raw
from tests.sdk.wire import TOOL

FUNCTION = {"type": "function", "name": TOOL, "parameters": SCHEMA}


def judged(record):
    verdict = verdict_of(msgspec.convert(record, Record))
    return (verdict.outcome, *(finding.kind.value for finding in verdict.findings))


def whole(body):
    return Raw(json.dumps(body).encode())


def events(*sent):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in sent) + "data: [DONE]\n\n"
    return Raw(body.encode(), headers={"Content-Type": "text/event-stream"})


def step(arguments):
    return {"type": "function_call", "id": "c1", "name": TOOL, "arguments": json.loads(arguments)}


def interaction(*steps, **fields):
    return {"id": "v1_a", "object": "interaction", "status": "requires_action", "steps": steps} | fields


def response(arguments=None, status="completed", **fields):
    output = [{"type": "function_call", "call_id": "c1", "name": TOOL, "arguments": arguments}] if arguments else []
    return {"id": "resp_1", "object": "response", "status": status, "model": "gpt-4o", "output": output} | fields


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("send_prompts", [True, False])
def test_googles_client_is_recorded_when_it_creates_an_interaction(provider, collector, stream, send_prompts):
    toolvitals.init(collector.url, "key", send_prompts=send_prompts)
    echo = {"type": "user_input", "content": [{"type": "text", "text": PROMPT}]}
    streamed = events(
        {"event_type": "interaction.created", "interaction": interaction(status="in_progress", input=PROMPT)},
        {"event_type": "step.start", "index": 0, "step": {"type": "user_input"}},
        {"event_type": "step.delta", "index": 0, "delta": echo["content"][0]},
        {"event_type": "step.start", "index": 1, "step": step("{}")},
        {"event_type": "step.delta", "index": 1, "delta": {"type": "arguments_delta", "arguments": WRONG}},
        {"event_type": "interaction.completed", "interaction": interaction()},
    )
    provider.will(streamed if stream else whole(interaction(echo, step(WRONG), system_instruction=PROMPT)))
    client = gemini(provider.url)
    reply = client.interactions.create(model="gemini-test", input=PROMPT, tools=[FUNCTION], stream=stream)
    if stream:
        list(reply)
    assert judged(collector.only()) == ("failed", "wrong_type")
    assert ("Wilhelmina" in collector.everything()) == send_prompts


@pytest.mark.parametrize("stream", [False, True])
def test_googles_client_gets_a_repaired_interaction(provider, collector, stream):
    toolvitals.init(collector.url, "key", repair=True)
    quoted = '{"total": "399"}'
    streamed = events(
        {"event_type": "interaction.created", "interaction": interaction(status="in_progress")},
        {"event_type": "step.start", "index": 0, "step": step("{}")},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "arguments_delta", "arguments": quoted}},
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": interaction()},
    )
    provider.will(streamed if stream else whole(interaction(step(quoted))))
    client = gemini(provider.url)
    reply = client.interactions.create(model="gemini-test", input=PROMPT, tools=[FUNCTION], stream=stream)
    arguments = json.loads(list(reply)[2].delta.arguments) if stream else reply.steps[-1].arguments
    assert arguments == {"total": 399} and collector.only()["repaired"]


def test_the_credentials_in_an_interaction_stay_in_the_app(provider, collector):
    server = {"type": "mcp_server", "name": "crm", "headers": {"X-Auth": "hunter2hunter2"}}
    environment = {"env": {"DB": "hunter2hunter2"}, "network": {"allowlist": [{"transform": {"X": "hunter2hunter2"}}]}}
    request = {"model": "m", "input": [{"type": "system_input", "added_tools": [server]}], "environment": environment}
    provider.will(whole(interaction(step('{"api_key": "a name"}'), tools=[server])))
    post(provider.url, request, "/v1beta/interactions")
    assert "hunter2" not in collector.everything()
    assert collector.only()["response"]["steps"][0]["arguments"] == {"api_key": "a name"}


TEXT = [{"type": "text", "text": PROMPT}]
CLAUDE_TOOL = {"name": TOOL, "input_schema": SCHEMA}
CLAUDE_CALL = {"type": "tool_use", "id": "c1", "name": TOOL, "input": json.loads(WRONG)}
CLAUDE_REPLY = {"type": "message", "content": [CLAUDE_CALL], "stop_reason": "tool_use"}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": CLAUDE_TOOL}}
RESULT = {"type": "function_result", "call_id": "c0", "name": TOOL}
UPDATE = {"type": "configuration_update", "tools": {"add": [{"definition": FUNCTION}]}}


def test_a_step_in_a_thread_is_judged_against_the_tools_that_the_thread_holds(collector):
    def send(number, reply, **request):
        thread = {"type": "continue", "previous_message_id": f"msg_t{number - 1}"}
        toolvitals.record(request={"max_tokens": 9, "messages": [], "thread": thread} | request, **reply)

    whole = [{"response": CLAUDE_REPLY | {"id": f"msg_t{number}"}} for number in range(5)]
    stream = [{"type": "message_start", "message": whole[1]["response"]}, {"type": "message_stop"}]
    send(0, whole[0], thread={"type": "create"}, tools=[CLAUDE_TOOL])
    send(1, {"chunks": stream})
    send(2, whole[2])
    send(3, whole[3], messages=[{"role": "system", "content": [ADDITION]}])
    send(4, whole[4])
    records = collector.records()
    assert [record["request"].get("tools") for record in records] == [[CLAUDE_TOOL]] * 4 + [None]
    assert (judged(records[2]), judged(records[4])) == (("failed", "wrong_type"), ("ok",))


NEWER_FIELDS = {
    "/v1/messages": [
        ({"messages": [{"role": "system", "content": [*TEXT, ADDITION]}]}, CLAUDE_REPLY),
        (
            {
                "thread": {"type": "continue", "previous_message_id": "msg_0"},
                "compaction": {"type": "summarize", "instructions": PROMPT},
                "messages": [
                    {
                        "role": "assistant",
                        "content": [{"type": "compaction", "content": PROMPT, "tool_changes": [ADDITION]}],
                    },
                    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c0", "content": PROMPT}]},
                ],
            },
            CLAUDE_REPLY,
        ),
    ],
    "/v1/responses": [({"input": [UPDATE, {"type": "program", "code": PROMPT}]}, response(WRONG))],
    "/v1/chat/completions": [
        (
            {"messages": [{"role": "user", "content": PROMPT}], "guided_json": SCHEMA},
            {"choices": [{"message": {"content": WRONG}, "finish_reason": "stop"}]},
        )
    ],
    "/v1/interactions": [
        (
            {
                "previous_interaction_id": "v1_0",
                "system_instruction": PROMPT,
                "input": [
                    {"type": "system_input", "content": TEXT, "added_tools": [FUNCTION]},
                    {"type": "thought", "summary": TEXT},
                    {"type": "model_output", "content": TEXT},
                    *(RESULT | {"result": result} for result in (PROMPT, TEXT, {PROMPT: PROMPT})),
                ],
            },
            interaction(step(WRONG)),
        )
    ],
}


@pytest.mark.parametrize(
    ("path", "sent", "reply"), [(path, *pair) for path in NEWER_FIELDS for pair in NEWER_FIELDS[path]]
)
def test_newer_fields_are_judged_the_same_with_prompts_withheld(provider, collector, path, sent, reply):
    toolvitals.init(collector.url, "key", send_prompts=False)
    provider.will(whole(reply))
    post(provider.url, sent | {"model": "m"}, path)
    assert "Wilhelmina" not in collector.everything()
    record, plain = collector.only(), Record(request=sent, response=json.loads(json.dumps(reply)))
    assert judged(record) == ("failed", "wrong_type")
    assert read(msgspec.convert(record, Record)).previous_reply_id == read(plain).previous_reply_id


def test_the_result_of_a_background_response_replaces_its_receipt_once(provider, collector):
    done = whole(response(WRONG, created_at=1_800_000_000, completed_at=1_800_000_042))
    provider.will(whole(response(status="queued")), whole(response(status="in_progress")), 500, done, done)
    client = gpt(provider.url)
    receipt = client.responses.create(**RESPONSES, background=True)
    assert judged(collector.only()) == ("unchecked",)
    for _ in range(3):
        client.responses.retrieve(receipt.id)
    first, second = collector.records()
    assert (second["id"], second["detail"], second["latency_ms"]) == (first["id"], 1, 42_000)
    assert judged(second) == ("failed", "wrong_type")


@every_transport
def test_a_background_interaction_is_followed_whichever_library_began_it(provider, collector, send):
    provider.will(whole(interaction(status="in_progress")), whole(interaction(step(GOOD))))
    send(f"{provider.url}/v1/interactions", {"model": "m", "input": PROMPT, "tools": [FUNCTION], "background": True})
    httpx2.get(f"{provider.url}/v1/interactions/v1_a", verify=False)
    assert judged(collector.records()[-1]) == ("ok",)


@contextlib.contextmanager
def socket_provider(*scripts):
    """Answers each message with the events of the next script, and hangs up on None."""

    def talk(connection):
        for script, _ in zip(scripts, connection, strict=False):
            for event in script:
                connection.send(json.dumps(event)) if event else connection.close(1011)
        list(connection)

    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


def turn(arguments, **fields):
    created = {"type": "response.created", "response": response(status="in_progress")}
    return [created | fields, {"type": "response.completed", "response": response(arguments)} | fields]


CREATE = {"type": "response.create", **RESPONSES}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_each_response_on_openais_websocket_is_an_attempt(collector, asynchronous):
    toolvitals.init(collector.url, "key", send_prompts=False)
    refusal = {"type": "error", "status": 400, "error": {"code": "previous_response_not_found", "message": "Gone"}}
    scripts = turn(GOOD), turn(WRONG), [refusal], turn(None)
    requests = CREATE, CREATE, CREATE, CREATE | {"generate": False}

    async def talk(client):
        async with client.responses.connect() as connection:
            for request, script in zip(requests, scripts, strict=True):
                await connection.send(request)
                for _ in script:
                    await connection.recv()

    with socket_provider(*scripts) as host:
        options = {"websocket_base_url": f"ws://{host}/v1"}
        if asynchronous:
            asyncio.run(talk(gpt(f"http://{host}", openai.AsyncOpenAI, **options)))
        else:
            with gpt(f"http://{host}", **options).responses.connect() as connection:
                for request, script in zip(requests, scripts, strict=True):
                    connection.send(request)
                    for _ in script:
                        connection.recv()
    records = collector.records()
    assert list(map(judged, records)) == [
        ("ok",),
        ("failed", "wrong_type"),
        ("failed", "provider_error"),
        ("unchecked",),
    ]
    assert records[0]["url"] == f"ws://{host}/v1/responses"
    assert "Wilhelmina" not in collector.everything()


def test_lanes_are_kept_apart_and_a_steered_response_has_a_successor(collector):
    slow, fast = turn(WRONG, stream_id="a"), turn(GOOD, stream_id="b")
    script = [slow[0], *fast, slow[1], *turn("{", stream_id="a")]
    with socket_provider([], script) as host, connect(f"ws://{host}/v1/responses") as connection:
        for lane in "ab":
            connection.send(json.dumps(CREATE | {"stream_id": lane}))
        for _ in script:
            connection.recv()
    assert list(map(judged, collector.records())) == [("failed", "wrong_type"), ("ok",), ("failed", "malformed_json")]


@pytest.mark.parametrize(("by_server", "expected"), [(True, ("failed", "provider_error")), (False, ("unchecked",))])
def test_a_socket_that_closes_in_mid_reply_is_an_error_unless_the_app_closed_it(collector, by_server, expected):
    with socket_provider([turn(GOOD)[0], *[None] * by_server]) as host, connect(f"ws://{host}/responses") as connection:
        connection.send(json.dumps(CREATE))
        connection.recv()
        with pytest.raises(ConnectionClosed if by_server else TimeoutError):
            connection.recv(timeout=None if by_server else 0)
    assert judged(collector.only()) == expected


def test_an_api_that_cannot_be_recorded_is_named_once_and_other_traffic_never(provider, collector, caplog):
    for path, body in [("/v1/completions", {"prompt": "Hi"}), ("/v1/embeddings", {"model": "m", "input": "Hi"})] * 2:
        provider.will(whole({}))
        post(provider.url, body, path)
    with socket_provider([{"type": "pong"}]) as host:
        for path in ("/v1/realtime", "/v1/realtime", "/chat"):
            with connect(f"ws://{host}{path}") as connection:
                connection.send("ping")
                assert json.loads(connection.recv()) == {"type": "pong"}
    legacy, realtime = (entry.message for entry in caplog.records if entry.name == "toolvitals")
    assert "legacy Completions" in legacy and "realtime" in realtime
    assert collector.records() == []


def test_a_background_result_is_repaired_like_any_other_reply(provider, collector):
    toolvitals.init(collector.url, "key", repair=True)
    provider.will(whole(response(status="queued")), whole(response('{"total": 399,}')))
    client = gpt(provider.url)
    result = client.responses.retrieve(client.responses.create(**RESPONSES, background=True).id)
    assert json.loads(result.output[0].arguments) == {"total": 399}
    record = collector.records()[-1]
    assert record["repaired"] and judged(record) == ("failed", "malformed_json")
