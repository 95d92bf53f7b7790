"""What a producer drops, cuts or hides must never read as the model's fault."""

import json
import time

import pytest

from ingest import flags
from ingest.assess import Profile, assess
from ingest.core.judge import WorkBudget
from ingest.sources.otlp import calls, json_encoding
from tests.ingest.otlp.exports import QUESTION, WEATHER, call, capture, genai, send, span, traces, verdicts


def decoded_spans(export):
    return map(json_encoding.span, *json_encoding.outline(json.dumps(export).encode(), "traces"))


def judged(attributes, resource=None, scope="opentelemetry.instrumentation.genai.openai", **fields):
    [read] = decoded_spans(traces(span(attributes, **fields), scope=scope, resource=resource))
    return assess(calls.read(read).record, Profile(), time.time(), WorkBudget())


def verdict(attributes, **fields):
    item = judged(attributes, **fields)
    return (
        item.record.withheld if item.verdict.outcome == "unchecked" else [found.kind for found in item.verdict.findings]
    )


def captured(name, without=(), **changes):
    *_, read = filter(calls.read, decoded_spans(capture(f"{name}.traces")))
    return {key: value for key, value in read.attributes.items() if not key.startswith(without)} | changes


def result(call_id, response="Sunny"):
    return {"role": "user", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def asked(call_id, city="Rome"):
    return {"role": "assistant", "parts": [call({"city": city}, id=call_id)]}


@pytest.mark.parametrize(
    ("attributes", "kinds"),
    [
        (genai(call(name="other"), tools=None), []),
        (genai(call(name="other")), ["unknown_tool"]),
        (genai(call(id=None), call({"city": "Rome"}, id=None)), []),
        (genai(call(), call({"city": "Rome"})), ["bad_call_id"]),
        (genai(call({})), ["missing_required"]),
        (genai(call({"city": float("nan")})), ["malformed_json"]),
        (genai(call({}), tools=[{"function_declarations": [WEATHER]}]), ["missing_required"]),
        (genai(call(), tools=[WEATHER, {"type": "web_search"}]), []),
        (genai({"type": "blob", "content": "AAAA"}), []),
        (genai({"type": "server_tool_call", "name": "search"}), []),
        (genai({"type": "reasoning", "content": "Hmm"}), ["empty_response"]),
        (genai({"type": "refusal", "content": "No"}), ["refused"]),
        (genai(call("{"), **{"gen_ai.response.finish_reasons": ["max_tokens"]}), ["truncated", "malformed_json"]),
        (genai(call(), **{"gen_ai.output.messages": [{"parts": [call({})]}]}), ["missing_required"]),
        (genai(call(), inputs=[QUESTION, asked("a"), result("a")]), []),
        (genai(call(), inputs=[QUESTION, asked(None), result(None)]), []),
        (genai(call(), inputs=[QUESTION, asked("a"), asked("b", "Oslo"), result("a"), result("b")]), []),
        (genai(call(), inputs=[QUESTION, asked("a"), result("a", None)]), []),
        (genai(call(), inputs=[QUESTION, asked("a"), QUESTION]), ["broken_history"]),
        (genai(call(), inputs=[QUESTION, asked("a"), result("a", {"error": "down"})]), ["tool_error"]),
        (genai(call(), id="resp_1", inputs=[result("call_0")]), []),
        (genai(call(), id="resp_1", inputs=[QUESTION, asked("fc_1"), result("call_1")]), []),
    ],
)
def test_genai_content_is_judged_for_what_it_shows(attributes, kinds):
    assert sorted(verdict(attributes)) == sorted(kinds)


def test_an_outline_without_content_is_unchecked():
    outline = genai(
        {"type": "tool_call", "name": "get_weather"}, inputs=[{"role": "user", "parts": [{"type": "text"}]}]
    )
    assert "include_content=True" in verdict(outline, scope="pydantic-ai")


def test_the_ai_sdk_with_outputs_off_is_not_empty():
    assert "recordOutputs" in verdict(captured("vercel/openai-chat.empty", "gen_ai.output"), scope="gen_ai")
    assert "recordOutputs" in verdict(captured("vercel-legacy/openai-chat.healthy", ("ai.response.t",)))


def test_openllmetry_with_content_off_names_its_setting():
    hidden = captured("openllmetry-flat/openai-chat.empty", "gen_ai.prompt")
    assert "TRACELOOP_TRACE_CONTENT=true" in verdict(hidden)


@pytest.mark.parametrize(
    ("name", "key", "length"),
    [
        ("otel-genai", "gen_ai.output.messages", 40),
        ("vercel-legacy", "ai.response.toolCalls", 40),
        ("openllmetry-flat", "gen_ai.completion.0.tool_calls.0.arguments", 1024),
    ],
)
def test_a_value_cut_by_the_length_limit_is_not_malformed(name, key, length):
    cut = captured(f"{name}/openai-chat.healthy", **{key: ('{"city": "' + "x" * 2000)[:length]})
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in verdict(cut)


RAW = ("input.value", "output.value")
ARGUMENTS = "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments"


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("openai-chat.healthy", []),
        ("openai-chat.malformed", ["malformed_json"]),
        ("openai-chat.empty", ["empty_response"]),
        ("openai-responses.malformed", ["malformed_json"]),
        ("anthropic.healthy", []),
        ("anthropic.malformed-stream", ["missing_required"]),
    ],
)
@pytest.mark.parametrize("without", [RAW, RAW[:1], ("llm.",)])
def test_openinference_is_read_from_raw_bodies_or_flat_attributes_alike(name, kinds, without):
    item = judged(captured(f"openinference/{name}", without))
    assert [finding.kind for finding in item.verdict.findings] == kinds
    assert (item.attempt.input_tokens, item.attempt.cached_tokens, item.attempt.output_tokens) == (100, 40, 20)


def test_openinference_raw_bodies_outlast_the_limit_on_attributes():
    lost = ("llm.output", "llm.token", "llm.finish")
    assert verdict(captured("openinference/openai-chat.malformed", lost), droppedAttributesCount=95) == [
        "malformed_json"
    ]
    flat = captured("openinference/openai-chat.healthy", (*RAW, ARGUMENTS))
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in verdict(flat, droppedAttributesCount=95)


@pytest.mark.parametrize(
    ("without", "changes"),
    [
        ("llm.output", {"output.value": "__REDACTED__"}),
        ("output.", {ARGUMENTS: "__REDACTED__"}),
        (("llm.output", "output."), {}),
    ],
)
def test_openinference_with_outputs_hidden_names_its_setting(without, changes):
    assert "OPENINFERENCE_HIDE_OUTPUTS" in verdict(captured("openinference/openai-chat.healthy", without, **changes))


def test_a_stream_that_the_app_left_is_not_malformed():
    attributes = captured("openinference/openai-chat.malformed-stream")
    attributes["output.value"] = attributes["output.value"].replace(
        '"finish_reason": "tool_calls"', '"finish_reason": null'
    )
    assert "ended before" in verdict(attributes)


def test_an_error_keeps_its_status_and_a_providers_word_on_a_malformed_call():
    limited = judged(genai(id=None), error="Error code: 429 - {'error': {'message': 'Slow down', 'param': None}}")
    assert limited.exchange.fault.status == 429
    assert verdict(genai(id=None), error="Error code: 400 - {'error': {'code': 'tool_use_failed'}}") == [
        "malformed_json"
    ]


def test_a_cancelled_call_is_not_the_providers_error():
    assert "cancelled" in verdict(genai(id=None, **{"error.type": "asyncio.CancelledError"}), error="Cancelled")


def test_an_error_raised_after_a_whole_reply_leaves_the_reply_to_be_judged():
    assert verdict(captured("openinference/openai-chat.malformed"), error="ValidationError") == ["malformed_json"]


def test_labels_come_from_the_resource_and_the_host_names_the_provider():
    resource = {"service.name": "shop", "service.version": "v7", "deployment.environment.name": "prod"}
    item = judged(genai(call(), **{"server.address": "api.groq.com", "gen_ai.conversation.id": "s1"}), resource)
    assert (item.series.provider, item.series.environment, item.series.release) == ("groq", "prod", "v7")
    assert (item.attempt.session_id, item.attempt.tags, item.attempt.latency_ms) == ("s1", {"service": "shop"}, 1000)


CLAUDE = {"gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-haiku-4-5"}
HOURLY = {"gen_ai.usage.cache_write.input_tokens": 100, "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 100}


@pytest.mark.parametrize(
    ("attributes", "micros", "estimated"),
    [
        (genai(**CLAUDE, **{"anthropic.response.service_tier": "batch"}), 100, False),
        (genai(**CLAUDE, **{"anthropic.usage.compaction.input_tokens": 1000}), 1200, False),
        (genai(**CLAUDE, **HOURLY), 300, False),
        (genai(**{"gen_ai.request.model": "gpt-audio", "gen_ai.usage.audio.output_tokens": 20}), 1530, False),
        (genai(call(), **{"openai.request.service_tier": "priority"}), 765, True),
        (genai({"type": "server_tool_call", "name": "web_search"}, call()), 450, True),
    ],
)
def test_a_span_is_priced_by_all_that_it_tells_and_is_an_estimate_if_that_is_too_little(attributes, micros, estimated):
    attempt = judged(attributes).attempt
    assert (attempt.cost / 1000, bool(attempt.flags & flags.ESTIMATED_PRICE)) == (micros, estimated)


def test_the_usage_that_vercel_passes_on_is_priced():
    attributes = {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.provider": "anthropic.messages",
        "ai.model.id": "claude-haiku-4-5",
        "ai.usage.inputTokens": 100,
        "ai.response.providerMetadata": '{"anthropic": {"usage": {"server_tool_use": {"web_search_requests": 2}}}}',
    }
    assert judged(attributes, scope="ai").attempt.cost / 1e9 == 0.0201


def test_the_agents_sdks_span_is_judged_by_the_tools_that_its_reply_repeats(api):
    item = {"type": "function_call", "call_id": "call_1", "name": "get_weather", "arguments": "{}"}
    tools = [{"type": "function", "name": "get_weather", "parameters": {"type": "object", "required": ["city"]}}]
    reply = {"object": "response", "status": "completed", "model": "gpt-4o", "output": [item], "tools": tools}
    bodies = {"input.value": json.dumps([{"role": "user", "content": "Weather?"}]), "output.value": json.dumps(reply)}
    send(api, traces(span({"openinference.span.kind": "LLM"} | bodies, droppedAttributesCount=90)))
    assert verdicts(api) == [("failed", "missing_required")]


def test_a_call_that_langchain_could_not_parse_is_malformed_and_not_empty(api):
    message = {"kwargs": {"invalid_tool_calls": [{"id": "call_1", "name": "get_weather", "args": '{"city": "Par'}]}}
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.output_messages.0.message.role": "assistant",
        "output.value": json.dumps({"generations": [[{"message": message}]]}),
    }
    send(api, traces(span(attributes)))
    assert verdicts(api) == [("failed", "malformed_json")]


RESPONSES = {"id": "resp_68c42de022c8"}


@pytest.mark.parametrize(
    ("tool", "part"),
    [
        ({"type": "custom", "name": "run_sql"}, call("SELECT 1", name="run_sql")),
        ({"type": "namespace", "name": "crm"}, call(name="find_customer")),
        ({"type": "computer_use_preview", "name": "computer_use_preview"}, call(name="computer")),
        ({"type": "computer_toolset_20260801", "name": "computer_toolset_20260801"}, call(name="screenshot")),
    ],
)
def test_a_call_to_a_tool_that_the_span_only_outlines_is_healthy(tool, part):
    assert verdict(genai(part, tools=(WEATHER, tool), **RESPONSES)) == []


def test_a_hosted_tool_in_a_span_does_not_excuse_an_invented_one():
    tools = WEATHER, {"type": "web_search", "name": "web_search"}
    assert verdict(genai(call(name="get_wind"), tools=tools, **RESPONSES)) == ["unknown_tool"]


@pytest.mark.parametrize("kind", ["shell", "apply_patch", "programmatic_tool_calling"])
def test_a_reply_whose_call_the_instrumentation_leaves_out_is_not_empty(kind):
    attributes = genai({"type": "reasoning", "content": "List it."}, tools=({"type": kind, "name": kind},), **RESPONSES)
    assert "does not record" in verdict(attributes)
    assert "does not record" in verdict(attributes | {"gen_ai.output.messages": None})


def test_a_custom_call_in_chat_completions_that_lost_its_name_is_unchecked():
    assert "does not record" in verdict(genai({"type": "tool_call", "id": "call_1", "name": "", "arguments": None}))


def test_commentary_and_hosted_calls_are_no_part_of_requested_json():
    parts = {"type": "text", "content": "Searching."}, {"type": "server_tool_call"}, {"type": "text", "content": "{}"}
    outputs = json.dumps([{"role": "assistant", "parts": [part]} for part in parts])
    changes = {"gen_ai.output.type": "json", "gen_ai.output.messages": outputs}
    assert verdict(genai(*parts, **RESPONSES) | changes) == []
