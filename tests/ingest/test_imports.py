import io
import json
from datetime import UTC, datetime

import pytest

from ingest import imports
from ingest.sources.files import logs
from tests.ingest.otlp.exports import stored, verdicts
from tests.records import BROKEN, STRING, chat

CREATED = 1_772_352_000


def load(api, *files):
    """Each file is a list of rows, or its whole text. Returns what was imported, and the problems."""
    texts = [file if isinstance(file, str) else "\n".join(map(json.dumps, file)) for file in files]
    named = [
        logs.Log(f"f{n}", lambda t=text: io.BufferedReader(io.BytesIO(t.encode()))) for n, text in enumerate(texts)
    ]
    problems = []
    return imports.load(api.project, logs.read(named, None, "Pick a zone"), problems.append), list(map(str, problems))


def anonymous(name, *arguments):
    return {key: value for key, value in chat(name, *arguments).items() if key != "id"}


def test_rows_without_ids_count_once_however_the_file_is_saved_sorted_or_extended(api):
    rows = [anonymous("订单"), anonymous("b"), anonymous("b")]
    assert load(api, rows)[0].accepted == 3
    resaved = json.dumps(rows[::-1], indent=1, sort_keys=True, ensure_ascii=False)
    assert load(api, resaved, rows[1:])[0].accepted == 0
    assert load(api, [*rows, anonymous("b"), anonymous("c")])[0].accepted == 2


def test_many_batches_give_exact_counts_the_period_and_the_first_row_of_each_id(api, monkeypatch):
    monkeypatch.setattr(imports, "_BATCH_RECORDS", 3)
    rows = [chat(str(n // 2), *[BROKEN][: n % 2], timestamp=CREATED + 30 * (n // 2)) for n in range(20)]
    imported, problems = load(api, [*rows, chat("old", timestamp=7), {"id": "nothing"}])
    start, end = (datetime.fromtimestamp(CREATED + seconds, UTC) for seconds in (0, 300))
    assert imported == imports.Imported(10, 10, 2, start, end)
    assert sorted(problem[:6] for problem in problems) == ["f0:21:", "f0:22:"]
    assert verdicts(api) == [("ok",)] * 10


@pytest.mark.parametrize(
    "reply",
    [
        {"id": "chatcmpl-1", "created": CREATED, "model": "m", "choices": [{"message": {"content": ""}}]},
        {"id": "resp_1", "object": "response", "model": "m", "status": "completed", "output": [], "error": None},
        {"id": "msg_1", "type": "message", "model": "m", "content": [], "stop_reason": "end_turn"},
        {"modelVersion": "m", "candidates": [{"content": {"parts": []}, "finishReason": "STOP"}]},
        {"output": {"message": {"role": "assistant", "content": []}}, "stopReason": "end_turn"},
        {"model": "m", "message": {"role": "assistant", "content": ""}, "done": True},
        {"model": "m", "response": "", "done": True},
    ],
)
def test_a_bare_reply_in_any_format_is_judged(api, reply):
    assert load(api, [reply])[1] == []
    assert verdicts(api) == [("failed", "empty_response")]


def batch_files():
    records = [chat("0"), chat("1", STRING), chat("2"), chat("3")]
    inputs = [
        {"custom_id": r["id"], "method": "POST", "url": "/v1/chat/completions", "body": r["request"]} for r in records
    ]
    replies = [{"status_code": 200, "body": record["response"] | {"created": CREATED}} for record in records[:2]]
    replies += [{"status_code": 500, "body": {"error": {"message": "Sorry"}}}, None]
    outputs = [
        {
            "id": f"batch_req_{n}",
            "custom_id": str(n),
            "response": reply,
            "error": None if reply else {"code": "expired"},
        }
        for n, reply in enumerate(replies)
    ]
    return inputs, outputs


JOINED = [("failed", "provider_error"), ("failed", "provider_error"), ("failed", "wrong_type"), ("ok",)]


@pytest.mark.parametrize("order", [1, -1])
def test_batch_output_is_judged_against_its_input_and_dated_by_its_replies(api, order):
    assert load(api, *batch_files()[::order])[1] == []
    assert verdicts(api) == JOINED
    assert {item["timestamp"][:10] for item in stored(api)} == {"2026-03-01"}


def test_batch_output_loaded_alone_is_completed_by_loading_it_with_its_input(api):
    inputs, outputs = batch_files()
    load(api, outputs)
    assert verdicts(api).count(("ok",)) == 2
    assert load(api, inputs, outputs)[0].accepted == 0
    assert verdicts(api) == JOINED


def test_anthropic_batch_results_are_joined_too(api):
    tools = [{"name": "order", "input_schema": {"type": "object", "required": ["total"]}}]
    request = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Order"}], "tools": tools}
    message = {"type": "message", "content": [{"type": "tool_use", "id": "t", "name": "order", "input": {}}]}
    load(
        api,
        [{"custom_id": "a", "result": {"type": "succeeded", "message": message}}],
        [{"custom_id": "a", "params": request}],
    )
    assert verdicts(api) == [("failed", "missing_required")]


def test_batch_files_that_cannot_be_joined_say_why(api):
    inputs, outputs = batch_files()
    assert "give the batch's output file" in load(api, inputs)[1][0]
    clashing = [inputs[0] | {"body": inputs[1]["body"]}]
    assert "one batch at a time" in load(api, inputs, clashing, outputs)[1][0]


def test_numbers_as_a_data_frame_writes_them_are_read_as_meant(api):
    loose = {"id": 7.0, "attempt": 2.0, "latency_ms": "1200.5", "cost_usd": float("nan"), "release": float("nan")}
    problems = load(api, [chat("a") | loose, chat("b", latency_ms="slow")])[1]
    [item] = stored(api)
    assert (item["id"], item["attempt"], item["latency_ms"], item["cost_usd"]) == ("7", 2, 1200.5, 0.00045)
    assert problems == ["f0:2: Expected `float | null`, got `str` - at `$.latency_ms`"]


def test_a_stream_saved_an_event_a_line_is_not_judged_as_many_broken_replies(api):
    chunk = {"object": "chat.completion.chunk", "choices": [{"delta": {"role": "assistant"}}]}
    assert "under `chunks`" in load(api, [chunk])[1][0]
    assert verdicts(api) == []
