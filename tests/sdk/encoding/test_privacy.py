import base64
import gzip
import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolvitals
from tests.sdk.apps import APPS
from tests.sdk.clients import CHAT, GEMINI, KEY, PROMPT, RESPONSES, gemini, gpt, post
from tests.sdk.loopback import Raw
from tests.sdk.wire import Reply, amazon_frame, sse
from toolvitals.encoding.withhold.prompts import Withholder

PICTURE = base64.b64encode(bytes(range(256)) * 40).decode()


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hidden(text):
    return f"[withheld:{digest(text)}]"


@pytest.fixture
def private(collector):
    toolvitals.init(collector.url, "k", send_prompts=False)
    return collector


def test_headers_queries_and_url_credentials_stay_even_when_an_error_quotes_them(provider, collector):
    provider.will(Raw(b'{"error": "Bad keys: header-secret query-secret body-secret"}', 401))
    provider.will(Raw(b'{"error": {"message": "header-secret has expired"}}'))
    for url in (provider.url, provider.url, provider.url.replace("//", "//me:url-secret@")):
        headers = {"X-Api-Key": "header-secret", "X-Other": "other-secret"}
        post(url, CHAT | {"api_key": "body-secret"}, params={"key": "query-secret"}, headers=headers)

    assert collector.records()[0]["error"]["body"] == {"error": "Bad keys: [removed] [removed] [removed]"}
    assert "-secret" not in collector.everything()


QUOTE = {"message": "hush=hush/1 is no key"}
FAILED = [{"type": "response.created", "response": {"error": None}}, {"type": "response.failed", "response": QUOTE}]


@pytest.mark.parametrize(
    "reply",
    [
        Raw(b"".join(sse(FAILED))),
        Raw(b"".join([*sse([{"error": QUOTE}, {"choices": []}]), b"data: [DONE]\n\n"])),
        Raw(gzip.compress(json.dumps({"error": QUOTE}).encode()), headers={"Content-Encoding": "gzip"}),
        Raw(amazon_frame("validationException", QUOTE, "exception"), headers={"Content-Type": "amazon.eventstream"}),
        Raw(rb'{"error": "hush\u003dhush\/1"}', 401),
        Raw(b"<p>Sign in again, hush=hush/1"),
        Raw(b"x" * 3995 + b"hush=hush/1", 502),
    ],
    ids=["responses", "mid-stream", "gzip", "bedrock", "escaped", "page", "cut"],
)
@pytest.mark.parametrize(
    "carrier",
    [{"headers": {"Authorization": "Bearer hush=hush/1"}}, {"headers": {"Cookie": "a=hush=hush/1; b=2"}}],
    ids=["header", "cookie"],
)
def test_a_key_is_masked_wherever_an_error_comes(reply, carrier, provider, collector):
    provider.will(reply)
    post(provider.url, **carrier)
    assert "hush" not in json.dumps(collector.only())


def test_a_key_of_any_name_in_the_query_is_masked_as_it_was_sent(provider, collector):
    provider.will(Raw(b"No route for ?api-version=2026-01-01&code=hush%3Dhush", 404))
    post(provider.url, params={"api-version": "2026-01-01", "code": "hush=hush"})
    assert collector.only()["error"]["body"] == "No route for ?api-version=2026-01-01&code=[removed]"


def test_a_placeholder_key_is_not_masked_in_the_models_words(provider, collector):
    provider.will(Reply(text='No "error" in anything'))
    reply = post(provider.url, headers={"Authorization": "Bearer anything"}).json()
    assert collector.only()["response"] == reply


def test_a_written_record_loses_its_quoted_key_and_raw_pictures(collector):
    picture = {"image": {"source": {"bytes": base64.b64decode(PICTURE)}}}
    toolvitals.record(request={"api_key": KEY, "messages": [{"content": [picture]}]}, error={"message": f"Bad {KEY}"})
    assert collector.only()["error"] == {"message": "Bad [removed]"}
    assert "[media:" in collector.everything()


@pytest.mark.parametrize("stream", [False, True])
def test_secrets_in_a_body_and_in_its_echo_are_removed(stream, provider, collector):
    mcp = {"type": "mcp", "server_url": f"https://mcp.example/s/{KEY}/mcp", "authorization": KEY, "headers": {"X": KEY}}
    settings = {
        "tools": [mcp],
        "input": [{"type": "additional_tools", "tools": [mcp]}],
        "mcp_servers": [{"url": f"https://u:{KEY}@mcp.example?k={KEY}", "authorization_token": KEY}],
        "data_sources": [{"parameters": {"authentication": {"key": KEY}, "connection_string": KEY}}],
        "extra_body": {"aws_secret_access_key": KEY, "authConfig": {"apiKeyConfig": {"apiKeyString": KEY}}},
    }
    post(provider.url, RESPONSES | settings | {"stream": stream}, "/v1/responses")

    assert KEY not in collector.everything()
    assert collector.only()["request"]["tools"][0]["server_url"] == "https://mcp.example"


def test_schemas_and_arguments_that_only_name_secrets_are_untouched(provider, collector):
    schema = {"type": "object", "properties": {"api_key": {"type": "string"}, "url": {"const": "https://a/b?c"}}}
    use = {"type": "tool_use", "id": "t", "name": "fetch", "input": {"headers": {"a": "b"}, "data": PICTURE}}
    request = {
        "model": "m",
        "max_tokens": 5,
        "tools": [{"name": "fetch", "input_schema": schema}],
        "response_format": {"json_schema": {"schema": schema}},
        "messages": [{"role": "assistant", "content": [use]}],
    }
    provider.will(json.dumps(use["input"]))
    reply = post(provider.url, request, "/v1/messages").json()
    assert (collector.only()["request"], collector.only()["response"]) == (request, reply)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
        {"type": "input_file", "file_data": PICTURE},
        {"type": "image", "source": {"type": "base64", "data": PICTURE}},
        {"inlineData": {"data": PICTURE}},
        {"image": {"source": {"bytes": PICTURE}}},
        {"images": [PICTURE]},
    ],
)
def test_large_media_becomes_a_placeholder_and_long_text_stays(part, provider, collector):
    text = {"type": "text", "text": "word " * 5000}
    provider.will(Raw(f"data: {json.dumps({'candidates': [{'content': {'parts': [part]}}]})}\n\n".encode()))
    post(provider.url, {"messages": [{"role": "user", "content": [text, part]}]})

    assert PICTURE[:300] not in collector.everything()
    assert collector.everything().count("[media:") == 2
    assert collector.only()["request"]["messages"][0]["content"][0] == text


@pytest.mark.parametrize(
    "app",
    [app for app in APPS if app.name.startswith(("agent", "pydantic", "instructor", "ollama"))],
    ids=lambda app: app.name,
)
def test_no_prompt_text_leaves_any_package(app, provider, private):
    app.play(provider)
    assert len(private.records()) == len(app.script)
    assert "Wilhelmina" not in private.everything()


ARGUMENTS, CALL = {"b": "é", "a": 1}, {"withheld": digest('{"a":1,"b":"\\u00e9"}')}
FAILURE = '{"error": "No stock"}'


def chat(text, arguments, failure, _):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": json.dumps(arguments)}}
    turns = [{"role": "system", "content": text}, {"role": "assistant", "content": " ", "tool_calls": [call]}]
    return CHAT | {"temperature": 0, "messages": [*turns, {"role": "tool", "tool_call_id": "c1", "content": failure}]}


def responses(text, arguments, failure, _):
    call = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": json.dumps(arguments)}
    items = [{"role": "user", "content": [{"type": "input_text", "text": text}]}, call]
    result = {"type": "function_call_output", "call_id": "c1", "output": failure}
    return RESPONSES | {"instructions": text, "input": [*items, result], "text": {"format": {"type": "json_object"}}}


def anthropic(text, arguments, failure, _):
    use = {"type": "tool_use", "id": "c1", "name": "f", "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "c1", "is_error": True}
    result["content"] = [{"type": "text", "text": failure}]
    turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return {"system": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}], "messages": turns}


def google(text, arguments, _, failure):
    call, result = {"name": "f", "args": arguments}, {"name": "f", "response": failure}
    turns = [{"role": "model", "parts": [{"functionCall": call}]}, {"parts": [{"function_response": result}]}]
    return {"systemInstruction": {"parts": [{"text": text}]}, "contents": turns, "generationConfig": {"topK": 1}}


def converse(text, arguments, _, failure):
    use = {"toolUse": {"toolUseId": "c1", "name": "f", "input": arguments}}
    result = {"toolResult": {"toolUseId": "c1", "status": "error", "content": [{"json": failure}]}}
    turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return {"system": [{"text": text}], "messages": turns, "toolConfig": {"toolChoice": {"any": {}}}}


def ollama(text, arguments, failure, _):
    call = {"role": "assistant", "content": text, "tool_calls": [{"function": {"name": "f", "arguments": arguments}}]}
    return {"messages": [call, {"role": "tool", "tool_name": "f", "content": failure}], "options": {"num_predict": 9}}


@pytest.mark.parametrize("build", [chat, responses, anthropic, google, converse, ollama])
def test_each_format_keeps_its_shape_with_digests_for_its_text(build):
    request = build(PROMPT, ARGUMENTS, FAILURE, json.loads(FAILURE))
    failure = {"error": hidden("No stock")}
    assert Withholder().request(request) == build(hidden(PROMPT), CALL, json.dumps(failure), failure)


def test_an_empty_result_stays_empty_in_geminis_wrapper():
    request = {"contents": [{"parts": [{"functionResponse": {"name": "f", "response": {"output": ""}}}]}]}
    assert Withholder().request(request) == request


def test_arguments_that_do_not_parse_are_digested_as_they_are():
    request = Withholder().request({"input": [{"type": "function_call", "arguments": '{"a": '}]})
    assert json.loads(request["input"][0]["arguments"]) == {"withheld": digest('{"a": ')}


unknown = st.recursive(
    st.just("private"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["private", "name", "id", "type", "tools", "text"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(unknown)
def test_nothing_in_an_unknown_field_leaves(value):
    part = {"type": "novel", "novel": value}
    result = {"functionResponse": {"name": "f", "response": value}}
    turn = {"role": "user", "name": "private", "novel": value, "content": [part, result]}
    request = {"messages": [turn], "prompt": value, "metadata": value, "prediction": value, "user": "private"}
    assert "private" not in json.dumps(Withholder().request(request))


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_that_echoes_the_prompt_keeps_only_the_models_output(stream, provider, private):
    provider.will(Reply(text="Ordered"))
    reply = gpt(provider.url).responses.create(**RESPONSES, instructions=PROMPT, metadata={"a": PROMPT}, stream=stream)
    list(reply)
    assert "Wilhelmina" not in private.everything()
    assert "Ordered" in private.everything()


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {"content": [{"type": "text", "text": "Yes", "citations": [{"cited_text": PROMPT}]}]}),
        (200, {"response": "Yes", "context": ["Wilhelmina"], "prompt_text": PROMPT, "input": PROMPT}),
        (200, {"output": {}, "trace": {"guardrail": {"match": "Wilhelmina"}}}),
        (200, {"error": {"message": "Flagged", "metadata": {"flagged_input": PROMPT}}}),
        (200, f"You said: {PROMPT}"),
        (422, {"detail": [{"msg": "Field required", "input": CHAT}]}),
        (400, {"error": {"message": "Invalid value: 'Wilhelmina'."}}),
        (400, {"error": {"message": "Cannot read ...umbrella for Wilhelmina"}}),
    ],
)
def test_other_echoes_of_the_prompt_stay_too(status, body, provider, private):
    provider.will(Raw(json.dumps(body).encode(), status))
    post(provider.url)
    assert "Wilhelmina" not in json.dumps(private.only())


def test_an_error_that_quotes_no_prompt_keeps_its_cause(provider, private):
    error = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": "<f>{"}
    provider.will(Raw(json.dumps({"error": error}).encode(), 400))
    post(provider.url)
    assert private.only()["error"] == {"status": 400, "body": {"error": error}}


def test_an_error_that_quotes_the_prompt_keeps_its_opening(provider, private):
    message = f"error parsing tool call: raw='{PROMPT}'"
    provider.will(Raw(json.dumps({"error": message}).encode(), 500))
    post(provider.url)
    assert private.only()["error"]["body"] == {"error": f"error parsing tool call {hidden(message)}"}


def test_the_reply_to_be_judged_is_whole_without_prompts(provider, collector):
    for send_prompts in (True, False):
        toolvitals.init(collector.url, "k", send_prompts=send_prompts)
        with gemini(provider.url) as client:
            list(client.models.generate_content_stream(**GEMINI))
    full, withheld = collector.records()
    assert full["chunks"] == withheld["chunks"]


def test_before_send_edits_or_drops_and_its_failure_sends_nothing(provider, collector, caplog):
    def before_send(record):
        post(provider.url)  # Not recorded, or this would never end.
        user = record["request"].pop("user")
        if user == "crash":
            raise KeyError(user)
        return None if user == "drop" else record | {"release": user}

    toolvitals.init(collector.url, "k", before_send=before_send)
    for user in ("drop", "crash", "keep"):
        post(provider.url, CHAT | {"user": user})

    assert (collector.only()["release"], collector.only()["request"]) == ("keep", CHAT)
    assert collector.posts[-1]["headers"]["Toolvitals-Dropped"].endswith(":1")
    assert "before_send" in caplog.text


@pytest.mark.parametrize(("error", "fails"), [("down", True), (None, False), (False, False), ("", False)])
def test_a_withheld_result_is_an_error_only_if_the_result_was(error, fails):
    message = {"role": "tool", "content": json.dumps({"error": error, "rows": 3})}
    [withheld] = Withholder().request({"messages": [message]})["messages"]
    assert ('"error"' in withheld["content"]) == fails
