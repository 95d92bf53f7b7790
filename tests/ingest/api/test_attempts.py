import gzip
import json
import time
import uuid
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import limits
from ingest.api import auth
from ingest.core.record import BadRecord, Record
from ingest.encoding import unpack
from ingest.models import ApiKey, Loss, Project
from ingest.sources import native, splitting
from ingest.sources.errors import UnreadableBody
from ingest.storage import sql
from tests.conftest import Api
from tests.records import BROKEN, GOOD, STRING, chat, error

PATH = "/api/v1/attempts"
THREE = [chat(f"订单/{n}") for n in range(3)]
LINES = [json.dumps(record, ensure_ascii=False) for record in THREE]


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(THREE),
        json.dumps(THREE, indent=2),
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    ],
)
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_an_array_and_json_lines_give_the_same_attempts(api, body, encoding):
    data = gzip.compress(body.encode()) if encoding == "gzip" else body.encode()
    assert api.post(PATH, data, **{"Content-Encoding": encoding}).json() == {
        "accepted": 3,
        "duplicates": 0,
        "rejected": [],
    }
    assert api.read("attempts/订单/1")["outcome"] == "ok"


def test_one_object_may_be_laid_out_over_many_lines(api):
    assert api.post(PATH, json.dumps(chat("one"), indent=2).encode()).json()["accepted"] == 1


@pytest.mark.parametrize("fields", [{}, {"id": None}, {"timestamp": "2021-05-05T05:05:05Z"}])
def test_sending_a_record_again_counts_it_once(api, fields):
    record = chat("same") | fields
    assert api.send([record, record]) == {"accepted": 1, "duplicates": 1, "rejected": []}
    assert api.send(record) == {"accepted": 0, "duplicates": 1, "rejected": []}
    assert api.total()["attempts"] == 1


def test_a_bad_record_fails_alone_with_a_reason_that_the_admin_can_see(api):
    bad = [
        7,
        chat("t", timestamp="soon"),
        {"id": "bare"},
        chat("x" * 201),
        chat("l", latency_ms=-1),
        chat("c", cost_usd=float("nan")),
    ]
    receipt = api.send([*bad, chat("fine")])
    reasons = [item["reason"] for item in receipt["rejected"]]
    assert (receipt["accepted"], [item["index"] for item in receipt["rejected"]]) == (1, list(range(6)))
    for reason, word in zip(reasons, ("object", "timestamp", "response", "id", "latency_ms", "cost_usd"), strict=True):
        assert word in reason
    assert sum(Loss.objects.values_list("count", flat=True)) == 6


def test_a_broken_line_fails_alone_even_the_first(api):
    receipt = api.post(PATH, "\n".join(['{"id": "cut', *LINES, "\x00\xff"]).encode("utf-8")).json()
    assert (receipt["accepted"], [item["index"] for item in receipt["rejected"]]) == (3, [0, 4])


@pytest.mark.parametrize(
    "body", [b" ", b"not json", b'[{"id": 1', b"\xff\xfe", b'{\n "request": {},\n', b"[" * 100_000]
)
def test_an_unreadable_body_gets_400(api, body):
    response = api.post(PATH, body)
    assert (response.status_code, response.json()["detail"][:8]) == (400, "The body")


@pytest.mark.parametrize(
    "body",
    [
        b"[" + b"{}," * 10_000 + b"{}]",
        b"[" + b"0," * 3_000_000 + b"0]",
        b"{}\n" * 10_001,
        b" " * (limits.BODY_BYTES + 1),
    ],
    ids=["array", "huge array", "lines", "bytes"],
)
def test_a_request_past_a_limit_gets_413(api, body):
    assert api.post(PATH, gzip.compress(body, 1), **{"Content-Encoding": "gzip"}).status_code == 413


@pytest.mark.parametrize("text", ["a\x00b", "\ud83d", "<script>"])
def test_awkward_text_is_kept_as_evidence_in_any_field(api, text):
    labels = dict.fromkeys(("chain_id", "session_id", "trace_id", "release", "served", "asked", "origin"), text)
    record = chat(f"id{text}", json.dumps({"total": text, text: 1}), tags={text: text}, **labels)
    record["request"]["tools"].append({"type": "function", "function": {"name": text, "description": text}})
    assert api.send([record, chat("fine")])["accepted"] == 2
    [item] = api.read("attempts", outcome="failed")["items"]
    stored = api.read(f"attempts/{item['id']}")
    assert stored["response"]["choices"] == record["response"]["choices"]
    assert stored["request"] == record["request"]


def test_a_record_without_a_time_takes_the_replys_own_or_else_its_arrival(api):
    dated, ancient = chat("dated"), chat("ancient")
    dated["response"]["created"], ancient["response"]["created"] = 1709251200, 1
    api.send([dated, ancient])
    assert api.read("attempts/dated")["timestamp"] == "2024-03-01T00:00:00Z"
    assert [item["id"] for item in api.get(PATH).json()["items"]] == ["ancient"]


def test_dimensions_follow_the_record(api):
    api.send(
        [
            chat("a", asked="openai/gpt-4o-latest", url="https://openrouter.ai/api/v1/chat/completions"),
            error("b"),
            chat("c", version="pinned", provider="Mine"),
        ]
    )
    rows = api.read("metrics", group_by="provider,model,version")["rows"]
    assert [(row["provider"], row["model"], row["version"]) for row in rows] == [
        ("mine", "gpt-4o", "pinned"),
        ("openai", "gpt-4o", "(no reply)"),
        ("openrouter", "gpt-4o", "gpt-4o-2024-08-06"),
    ]


def everything_stored():
    texts = [
        row
        for table in ("attempt", "change", "series", "finding_group", "tool", "loss")
        for (row,) in sql.rows(f"SELECT {table}::text FROM {table}")
    ]
    packed = sql.rows("SELECT data FROM body UNION ALL SELECT findings FROM body UNION ALL SELECT data FROM toolset")
    texts += [json.dumps(unpack(data), ensure_ascii=False) for (data,) in packed]
    return " ".join(texts)


def test_secrets_are_masked_everywhere_after_judging(api):
    mail, closed = (
        "buyer@example.com",
        {
            "type": "object",
            "properties": {"total": {"type": "number"}, "password": {"type": "integer"}},
            "additionalProperties": False,
            "description": "buyer@example.com",
        },
    )
    arguments = json.dumps({"total": mail, mail: 1, "password": "open sesame"})
    whole = chat(
        "whole",
        arguments,
        schema=closed,
        prompt=f"I am {mail}",
        session_id=mail,
        tags={"user": mail},
        app_error=f"Bad {mail}",
        url="https://me:hunter22@relay.example/v1?key=hunter22",
    )
    streamed = chat("streamed", app_error="No")
    del streamed["response"]
    streamed["chunks"] = [
        {"choices": [{"delta": {"content": piece}, "finish_reason": "stop"}]} for piece in ("buyer@exa", "mple.com")
    ]
    valid = chat("valid", json.dumps({"to": mail}), schema={"properties": {"to": {"pattern": "^[a-z]+@"}}})
    api.send([whole, streamed, valid])
    assert not [secret for secret in ("buyer@", "hunter22", "sesame") if secret in everything_stored()]
    assert api.read("attempts/valid")["outcome"] == "ok"
    assert [item["id"] for item in api.read("attempts", session_id=mail)["items"]] == ["whole"]
    assert [item["id"] for item in api.read("attempts", tag=f"user:{mail}")["items"]] == ["whole"]


def test_bodies_are_kept_for_every_finding_and_a_few_healthy_attempts_an_hour(api):
    hour = time.time() // 3600 * 3600 - 3600
    api.send(
        [
            chat(f"{name}-{n}", arguments, timestamp=hour + n)
            for name, arguments in (("bad", BROKEN), ("good", GOOD))
            for n in range(10)
        ]
    )
    kept = [name.split("-")[0] for (name,) in sql.rows("SELECT id FROM body")]
    assert (kept.count("bad"), kept.count("good")) == (10, limits.HEALTHY_BODIES_PER_HOUR)
    assert api.read("attempts/good-9")["request"] is None


def test_a_long_conversation_keeps_its_newest_messages_and_says_what_was_cut(api):
    messages = [{"role": "user", "content": f"{n} " + "word " * 1000} for n in range(400)]
    api.send(chat("long", STRING, prompt=messages))
    stored = api.read("attempts/long")
    assert stored["request"]["messages"][-10:] == messages[-10:]
    assert stored["notes"] == [f"The oldest {400 - len(stored['request']['messages'])} of 400 messages were not kept."]
    assert stored["request"]["tools"][0]["function"]["name"] == "create_order"


def test_a_flood_of_names_is_folded_into_other_with_exact_totals(api, monkeypatch):
    for name in ("SERIES", "GROUPS", "TOOLS", "TOOLSETS"):
        monkeypatch.setattr(limits, f"NEW_{name}_PER_DAY", 8 if name == "TOOLSETS" else 5)
    records = [chat(f"{n}", "{}", served=f"model-{n}", schema={"required": [f"field_{n}"]}) for n in range(40)]
    for number, record in enumerate(records):
        record["request"]["tools"].append({"type": "function", "function": {"name": f"tool_{number}"}})
    api.send(records[:20])
    api.send(records[20:])
    versions = {row["version"]: row["failures"] for row in api.read("metrics", group_by="version")["rows"]}
    groups = [(item["tool"], item["path"], item["count"]) for item in api.read("groups")["items"]]
    assert (len(versions), versions["(other)"], len(groups), groups[0]) == (6, 35, 6, ("create_order", "(other)", 35))
    assert len(api.read("tools")["items"]) == 6
    assert api.read("attempts/39")["request"] == records[39]["request"]


def test_check_gives_the_verdict_and_the_repair_and_stores_nothing(api):
    answer = api.post("/api/v1/check", chat("c", '{"total": "399",}')).json()
    assert (answer["outcome"], answer["repair"], answer["repaired"][0]["arguments"]) == (
        "failed",
        "coerced",
        {"total": 399},
    )
    assert [(one["kind"], one["cause"]) for one in answer["findings"]] == [("malformed_json", "trailing_comma")]
    assert answer["calls"] == [{"name": "create_order", "arguments": {"total": 399}}]
    assert api.post("/api/v1/check", chat("c", '{"total": "30-35"}')).json()["calls"] is None
    assert api.total()["attempts"] == 0


def test_a_call_that_can_be_rescued_from_text_is_stored_and_counted_as_repairable(api):
    record = chat("c")
    record["response"]["choices"][0] = {"message": {"content": "[create_order(total=399)]"}, "finish_reason": "stop"}
    api.send(record)
    assert (api.read("attempts/c")["repair"], api.total()["repairable"]) == ("rescued", 1)


@pytest.mark.parametrize("text", ["x", "\ud83d"])
def test_the_answers_have_exactly_the_fields_of_the_openapi_document(api, text):
    schemas = api.get("/api/v1/openapi.json").json()["components"]["schemas"]
    record = chat("c", json.dumps({"total": text}), release=text)
    checked = api.post("/api/v1/check", record).json()
    assert checked.keys() == schemas["Checked"]["properties"].keys()
    assert checked["findings"][0].keys() == schemas["Finding"]["properties"].keys()
    assert api.send(chat("bad", tags={text: []})).keys() == schemas["Receipt"]["properties"].keys()


def test_any_change_to_a_project_reaches_its_next_request(api):
    api.send([])
    Project.objects.update(sensitive_tools=["create_order"])
    assert api.post("/api/v1/check", chat("c")).json()["findings"][0]["kind"] == "sensitive_call"


def test_an_sdks_running_total_of_drops_is_counted_once(api):
    for total in (3, 3, 8, 5):
        api.post(PATH, [], **{"Toolvitals-Dropped": f"sender1:{total}"})
    assert list(Loss.objects.values_list("source", "count")) == [("sdk", 8)]


def test_a_revoked_key_stops_at_once_or_if_very_busy_within_the_second(api, project, monkeypatch):
    clock = mock.Mock(**{"monotonic.return_value": 7.0})
    monkeypatch.setattr(auth, "time", clock)
    quiet, busy = api, Api(api.client, project)
    quiet.send([])
    for _ in range(auth.LOOKUPS_PER_SECOND):
        busy.send([])
    ApiKey.objects.all().delete()

    assert quiet.post(PATH, []).status_code == 401
    clock.monotonic.return_value = 8.0
    assert [busy.post(PATH, []).status_code for _ in range(3)] == [401] * 3


def test_a_key_that_stays_busy_is_looked_up_once_a_second_and_each_time_once_it_is_quiet(api, monkeypatch):
    monkeypatch.setattr(auth, "LOOKUPS_PER_SECOND", 3)
    monkeypatch.setattr(auth, "_look_up", look_up := mock.Mock(wraps=auth._look_up))
    for second, requests, lookups in ((7, 4, 3), (8, 4, 1), (9, 3, 1), (10, 4, 3), (12, 3, 3)):
        monkeypatch.setattr(auth, "time", mock.Mock(**{"monotonic.return_value": second}))
        look_up.reset_mock()
        for _ in range(requests):
            api.send([])
        assert look_up.call_count == lookups


@pytest.mark.parametrize("allowed", [3, auth.LOOKUPS_PER_SECOND + 3])
def test_a_key_gets_exactly_its_requests_in_each_second(api, monkeypatch, allowed):
    ApiKey.objects.update(requests_per_second=allowed)
    for second in (7.0, 8.0):
        monkeypatch.setattr(auth, "time", mock.Mock(**{"monotonic.return_value": second}))
        assert [api.post(PATH, []).status_code for _ in range(allowed + 2)] == [200] * allowed + [429] * 2


def test_ids_that_differ_only_slightly_stay_apart_and_each_project_has_its_own(api, client):
    ids = [
        *(f"{'x' * length}{n}{'y' * 12}" for length in (0, 11, 12, 150) for n in range(300)),
        *("a", "A", "a ", "é", "e\u0301"),
    ]
    other = Api(client, Project.named("Other"))
    for one, arguments in ((api, BROKEN), (other, "{}")):
        records = [chat(name, arguments, prompt=name) for name in ids]
        assert (one.send(records)["accepted"], one.send(records)["duplicates"]) == (len(ids), len(ids))
    assert [one.read("attempts/a")["findings"][0]["kind"] for one in (api, other)] == [
        "malformed_json",
        "missing_required",
    ]


def test_any_trace_id_reads_back_as_sent_and_finds_only_its_own_attempt(api):
    digits = "4bf92f3577b34da6a3ce929d0e0e4736"
    traces = [digits, digits.upper(), str(uuid.UUID(digits)), f"{digits}\n", digits[:31], "0" * 32]
    api.send([chat(f"a{n}", trace_id=trace) for n, trace in enumerate(traces)])
    for n, trace in enumerate(traces):
        found = api.read("attempts", trace_id=trace)["items"]
        assert [(one["id"], one["trace_id"]) for one in found] == [(f"a{n}", trace)]


def test_attempts_a_moment_apart_keep_their_order_and_their_side_of_a_periods_ends(api):
    times = [f"2026-01-05T09:00:00.{ms:03}Z" for ms in range(70, 240, 10)]
    api.send([chat(f"a{99 - n}", timestamp=at) for n, at in enumerate(times)])
    period, found, cursor = {"from": times[1], "to": times[-2]}, [], {}
    while cursor is not None:
        page = api.read("attempts", limit=3, **period | cursor)
        found += [one["id"] for one in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}

    assert found == [f"a{99 - n}" for n in reversed(range(1, len(times) - 2))]
    assert api.total(**period)["attempts"] == len(found)


def test_a_conversation_too_long_to_count_is_stored(api):
    record = chat("long")
    record["request"]["messages"] *= 40_000
    api.send([record])
    assert api.read("attempts/long")["turns"] == 32_767


def test_keys_reach_only_their_scopes_and_their_project(api, client):
    api.send(chat("ours", BROKEN))
    neighbour = Api(client, Project.named("Neighbour"))
    assert neighbour.send(chat("ours"))["accepted"] == 1
    assert (neighbour.total()["failures"], neighbour.read("groups")["items"]) == (0, [])
    assert neighbour.get(f"/api/v1/groups/{api.read('groups')['items'][0]['id']}").status_code == 404
    assert Api(client, api.project, ["ingest"]).get(PATH).status_code == 403
    assert Api(client, api.project, ["read"]).post(PATH, []).status_code == 403


@settings(derandomize=True, max_examples=300, database=None)
@given(
    st.lists(
        st.sampled_from([b"[", b"]", b"{", b"}", b",", b"\n", b'"', b"\\ud83d", b"\xff", b"NaN", LINES[0].encode()])
    ).map(b"".join)
)
def test_any_body_gives_records_and_rejections_or_a_clear_refusal(body):
    try:
        texts = splitting.records(body)
    except UnreadableBody as refusal:
        assert str(refusal).startswith("The body is")
    else:
        for text in texts:
            assert bytes(text) in body
            with suppress(BadRecord):
                assert isinstance(native.decode(text), Record)


@pytest.mark.parametrize("depth", [400, 700, 850])
@pytest.mark.parametrize("field", ["request", "error"])
def test_a_deep_and_large_record_does_not_fail_its_batch(api, depth, field):
    record = error("deep")
    record[field] |= {"long": "word " * 200_000, "deep": "DEEP"}
    body = json.dumps([record, chat("fine")]).replace('"DEEP"', "[" * depth + "]" * depth)
    assert api.post(PATH, body.encode()).json()["accepted"] == 2
    assert len(json.dumps(api.read("attempts/deep"))) < limits.KEPT_BODY_BYTES
