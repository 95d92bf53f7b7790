"""One call that comes by several routes counts once, and calls that only share a reply id each count."""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from django.db import connection

from ingest import pipeline
from ingest.models import Project
from ingest.sources.native import to_record
from ingest.storage import sql
from tests.conftest import Api
from tests.ingest.otlp.exports import START, call, genai, send, span, stored, traces, verdicts
from tests.ingest.sources.test_litellm import entries
from tests.ingest.test_imports import load
from tests.records import BROKEN, GOOD, chat, error

REPLY = "chatcmpl-Bd0Kh8oOOL8d"
TRACE = f"{1:032x}"


def record(name, reply=REPLY, start=0, **fields):
    made = chat(name, BROKEN, **{"timestamp": START + start, "latency_ms": 900} | fields)
    made["response"]["id"] = reply
    return made


def trace(*parts, reply=REPLY, start=0, number=1):
    resource = {"service.name": "shop", "service.version": "1.4", "deployment.environment.name": "traced"}
    return traces(span(genai(*parts, id=reply), number, start=start), resource=resource)


def entry(reply=REPLY, start=0):
    [logged] = entries("healthy")
    logged["response"]["id"] = reply
    return logged | {"id": reply, "startTime": START + start, "endTime": START + start + 1, "response_cost": 0.5}


@pytest.fixture
def routes(api):
    return {
        "sdk": lambda reply, start: api.send(
            record(f"mine-{start}", reply, start, call_id=f"call-{start}", environment="prod", tags={"plan": "pro"})
        ),
        "trace": lambda reply, start: send(api, trace(call(), reply=reply, start=start, number=start + 1)),
        "litellm": lambda reply, start: api.post("/api/v1/litellm", entry(reply, start)),
        "import": lambda reply, start: load(api, [record("", reply, start)["response"] | {"created": START + start}]),
    }


@pytest.mark.parametrize("order", list(permutations(["sdk", "trace", "litellm"])), ids="-".join)
def test_twins_make_one_attempt_with_what_each_knows_in_any_order(api, routes, order):
    for name in (*order, "import", *order):
        routes[name](REPLY, 0)
        assert api.total()["attempts"] == 1
    found = api.read("attempts/mine-0")
    assert verdicts(api) == [("failed", "malformed_json")]
    assert (found["trace_id"], found["environment"], found["release"]) == (TRACE, "prod", "1.4")
    assert found["tags"].items() >= {"plan": "pro", "service": "shop"}.items()
    assert "create_order" in str(found["request"])
    assert sql.rows("SELECT call_id FROM attempt") == [("call-0",)]
    total = api.total(release="1.4")
    assert (total["attempts"], total["lost_chains"], total["cost_usd"]) == (1, 1, 0.5)


@pytest.mark.parametrize("order", [1, -1])
def test_a_trace_with_content_beats_a_bare_reply_with_no_time(api, order):
    reply = record("")["response"]
    for deliver in [lambda: load(api, [reply]), lambda: send(api, trace(call("{}")))][::order]:
        deliver()
    assert verdicts(api) == [("failed", "missing_required")]
    assert sql.rows("SELECT date_part('epoch', at), undated FROM attempt JOIN series ON series.id = series_id") == [
        (START, False)
    ]


def test_a_merged_record_is_a_duplicate_and_is_found_by_its_own_id(api):
    send(api, trace(call()))
    assert api.send(record("mine")) == {"accepted": 0, "duplicates": 1, "rejected": []}
    assert [item["id"] for item in api.read("attempts", id="mine")["items"]] == [REPLY]


@pytest.mark.parametrize("order", [1, -1])
def test_a_record_that_is_named_after_its_reply_still_gains_from_its_trace(api, order):
    for deliver in [lambda: api.send(record(REPLY)), lambda: send(api, trace(call()))][::order]:
        deliver()
    assert (verdicts(api), stored(api)[0]["trace_id"]) == ([("failed", "malformed_json")], TRACE)


@pytest.mark.parametrize("pair", list(permutations(["sdk", "trace", "litellm"], 2)), ids="-".join)
def test_a_cached_reply_fetched_at_another_time_is_another_call(api, routes, pair):
    routes[pair[0]](REPLY, 0)
    routes[pair[1]](REPLY, 30)
    assert api.total()["attempts"] == 2
    routes[pair[0]](REPLY, 30)
    routes[pair[1]](REPLY, 0)
    assert api.total()["attempts"] == 2


def test_a_short_id_that_mocks_repeat_joins_nothing(api, routes):
    for name in ("sdk", "trace", "litellm"):
        routes[name]("chatcmpl-123", 0)
    assert api.total()["attempts"] == 3


def test_records_of_one_route_never_merge(api):
    records = [record(f"load-{n}") for n in range(120)]
    assert [api.send(batch)["accepted"] for batch in (records[:70], records[70:], records)] == [70, 50, 0]


def test_a_reply_id_joins_nothing_across_projects(api, client):
    send(Api(client, Project.named("Other")), trace(call()))
    assert api.send(record("mine"))["accepted"] == 1


def test_twins_that_arrive_at_once_count_once(api):
    def deliver(source):
        numbers = range(60) if source == "API" else range(59, -1, -1)
        records = [to_record(record(f"{source}-{n}", f"{REPLY}{n}")) for n in numbers]
        try:
            return pipeline.ingest(api.project, records, source).accepted
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(deliver, ["API", "OTLP", "LiteLLM"])) == 60
    assert sql.rows("SELECT count(*) FROM attempt WHERE cardinality(other_ids) = 2") == [(60,)]


@pytest.mark.parametrize("order", [1, -1])
def test_each_provider_error_of_a_trace_counts_once_from_two_sources(api, order):
    fields = {"prompt": "Order a lamp", "trace_id": TRACE, "latency_ms": 100}
    tries = [error(f"try-{n}", timestamp=START + n, **fields) for n in range(2)]
    tries.append(chat("last", GOOD, timestamp=START + 2, **fields))
    spans = [span(genai(id=None), n + 1, start=n, seconds=0.1, error="429") for n in range(2)]
    for deliver in [lambda: api.send(tries), lambda: send(api, traces(*spans))][::order]:
        deliver()
    total = api.total()
    assert (total["attempts"], total["provider_errors"], total["retries"], total["lost_chains"]) == (3, 2, 2, 0)


def test_errors_of_another_trace_or_model_are_other_calls(api):
    api.send([error("a", timestamp=START, trace_id="other"), error("b", timestamp=START, trace_id=TRACE, asked="o3")])
    send(api, traces(span(genai(id=None), error="429")))
    assert api.total()["provider_errors"] == 3
