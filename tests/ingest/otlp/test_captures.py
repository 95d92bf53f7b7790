"""Every export in tests/data/otlp, which real instrumentations wrote while calling a mock provider."""

import pytest

from tests.ingest.otlp.exports import CAPTURES, by_scope, capture, send, stored

NAMES = sorted(
    f"{path.parent.name}/{path.name.removesuffix('.traces.json')}" for path in CAPTURES.glob("*/*.traces.json")
)
BY_CASE = {
    "healthy": ("ok",),
    "retried": ("ok",),
    "malformed": ("failed", "malformed_json"),
    "malformed-stream": ("failed", "malformed_json"),
    "empty": ("failed", "empty_response"),
    "error": ("failed", "provider_error"),
}
# Anthropic's client turns broken streamed arguments into {} before these see them, and its own span omits the reply.
LOSSY = {
    "openinference/anthropic.malformed-stream": ("failed", "missing_required"),
    "otel-genai/anthropic.malformed-stream": ("failed", "missing_required"),
    "anthropic-native/anthropic.malformed-stream": ("unchecked",),
}


def exports_of(name):
    signals = [signal for signal in ("traces", "logs") if (CAPTURES / f"{name}.{signal}.json").exists()]
    return [part for signal in signals for part in by_scope(capture(f"{name}.{signal}"))]


def expected(name):
    return ("unchecked",) if "-default/" in name else LOSSY.get(name) or BY_CASE[name.partition(".")[2]]


@pytest.mark.parametrize("protobuf", [False, True], ids=["json", "protobuf"])
@pytest.mark.parametrize("order", [1, -1], ids=["as-written", "reversed"])
@pytest.mark.parametrize("producer", sorted({name.partition("/")[0] for name in NAMES}))
def test_each_capture_is_one_attempt_with_the_right_verdict(api, producer, order, protobuf):
    known = set()
    for name in (name for name in NAMES if name.startswith(f"{producer}/")):
        send(api, *exports_of(name)[::order] * 2, protobuf=protobuf)
        new = [item for item in stored(api) if item["id"] not in known]
        known |= {item["id"] for item in new}
        assert [(item["outcome"], *(found["kind"] for found in item["findings"])) for item in new] == [
            expected(name)
        ], name

        [item] = new
        is_anthropic = "/anthropic." in name
        assert item["provider"] == ("anthropic" if is_anthropic else "openai"), name
        assert item["model"] == ("claude-sonnet-4-5" if is_anthropic else "gpt-4o"), name
        assert item["latency_ms"] > 0, name
        if name.endswith(".error"):
            assert (item["version"], item["cost_usd"]) == ("(no reply)", 0), name
        else:
            assert item["version"] == ("claude-sonnet-4-5-20250929" if is_anthropic else "gpt-4o-2024-08-06"), name
            miscounted = name == "openllmetry/anthropic.malformed-stream"
            assert (item["input_tokens"], item["output_tokens"]) == (100, 21 if miscounted else 20), name


@pytest.mark.parametrize("producer", ["anthropic-native", "openinference", "openllmetry", "otel-genai"])
def test_cache_reads_and_writes_are_priced_alike_in_every_dialect(api, producer):
    send(api, capture(f"{producer}/anthropic.healthy.traces"))
    assert api.total()["cost_usd"] == pytest.approx((50 * 3 + 40 * 0.3 + 10 * 3.75 + 20 * 15) / 1e6)


@pytest.mark.parametrize("split", [by_scope, lambda export: [export]], ids=["apart", "together"])
@pytest.mark.parametrize("producer", ["anthropic-native", "openinference", "openllmetry", "otel-genai"])
def test_the_retry_count_of_anthropics_client_outlives_its_span(api, producer, split):
    send(api, *split(capture(f"{producer}/anthropic.retried.traces")))
    assert [item["attempt"] for item in stored(api)] == [3]


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("otel-genai-default/openai-chat.healthy", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"),
        ("anthropic-native-default/anthropic.healthy", "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content"),
        ("otel-v2-legacy-events/openai-chat.healthy", "export logs to /v1/logs"),
    ],
)
def test_withheld_content_names_the_setting_that_turns_it_on(api, name, setting):
    send(api, capture(f"{name}.traces"))
    [item] = stored(api)
    assert setting in str(api.read(f"attempts/{item['id']}"))
