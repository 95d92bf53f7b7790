"""A long run that arrives a step at a time is stored as if it had come whole, and a step loads only its tail."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from dashboard.rollups import folding
from ingest import flags, limits
from ingest.attempt import LINK_FIELDS
from ingest.runs import settling
from ingest.storage import sql
from ingest.storage.queries import chains
from tests.ingest.runs.steps import CRASH, T, after, call_id, report, run, step
from tests.records import BROKEN, GOOD, STRING

REFUSAL = "1 validation error for create_order"
TRACE = "0af7651916cd43dd8448eb211c80319c"
STORED = (
    "SELECT to_jsonb(run) - 'settled' FROM run",
    "SELECT * FROM run_member",
    "SELECT * FROM execution",
    f"SELECT id, flags & {~flags.KEPT}, {', '.join(LINK_FIELDS)} FROM attempt",
)


def long_run(name, chance, fields):
    """With faulty calls, detours to another tool, resends, branches and reports, in the order of time."""
    histories = [[{"role": "user", "content": f"Order {name}"}]]
    for number in range(28):
        id, at = f"{name}-{number}", T + 10 * number + chance.random()
        messages = chance.choice(histories) if chance.random() < 0.03 else histories[-1]
        arguments, result = chance.choices(
            [(GOOD, f"Done {id}"), (GOOD, CRASH), (STRING, f"Done {id}"), (BROKEN, REFUSAL)], [14, 2, 1, 2]
        )[0]
        record = step(id, messages, at, arguments, **fields)
        if chance.random() < 0.06:
            yield record | {"id": f"{id}-refused", "timestamp": at - 2, "response": None, "error": {"status": 429}}
        if chance.random() < 0.3:
            call = record["response"]["choices"][0]["message"]["tool_calls"][0]
            call["function"] = call["function"] | {"name": "find_order"}
            record["request"]["tools"] = [{"type": "function", "function": {"name": "find_order"}}]
            if chance.random() < 0.3:
                yield report(f"{id}-nested", timestamp=at + 0.7, **fields)
        elif arguments == GOOD and chance.random() < 0.5:
            names = fields if fields and chance.random() < 0.5 else {"tool_call_id": call_id(id)}
            yield report(f"{id}-report", timestamp=at + 0.6, **names)
        yield record
        histories.append(after(record, result))


def deliver(api, items):
    if attempts := [item for item in items if "tool" not in item]:
        api.send(attempts)
    if reports := [item for item in items if "tool" in item]:
        assert api.post("/api/v1/executions", reports).json()["accepted"] == len(reports)
    folding.fold()


def stored():
    return Counter(row for query in STORED for row in sql.rows(query))


@pytest.mark.parametrize("seed", [12, 14, 21])
def test_runs_that_arrive_live_and_partly_late_are_stored_as_if_they_came_whole(api, seed, monkeypatch):
    monkeypatch.setattr(settling, "TAIL_STEPS", 2)
    monkeypatch.setattr(settling, "TAIL_TIME", timedelta(seconds=5))
    monkeypatch.setattr(limits, "STEPS_PER_NAMED_RUN", 12)
    chance = Random(seed)
    kinds = {"plain": {}, "other": {}, "traced": {"trace_id": TRACE}, "named": {"run_id": "night"}}
    items = [item for name, fields in kinds.items() for item in long_run(name, chance, fields)]
    items.sort(key=lambda item: item["timestamp"] + (chance.random() < 0.08) * chance.uniform(0, 150))
    settled = 0
    for start in range(0, len(items), 7):
        deliver(api, items[start : start + 7])
        settled += len(sql.rows("SELECT FROM run WHERE settled IS NOT NULL"))
    live = stored()
    sql.run("DELETE FROM attempt; DELETE FROM body; DELETE FROM report; DELETE FROM link")
    sql.run("DELETE FROM run; DELETE FROM run_member; DELETE FROM execution")
    deliver(api, items)
    assert settled > 20
    assert live == stored()


@pytest.mark.parametrize("fields", [{}, {"trace_id": TRACE}, {"run_id": "night"}], ids=str)
def test_a_new_step_and_its_report_load_only_the_tail_of_their_run(api, fields, monkeypatch):
    *earlier, newest, _ = run("long", *(f"Done {number}" for number in range(80)), **fields)
    deliver(api, earlier)
    loaded, with_ids = set(), chains.with_ids
    monkeypatch.setattr(chains, "with_ids", lambda project, ids: loaded.update(ids) or with_ids(project, ids))
    told = report("newest", timestamp=newest["timestamp"] + 1, **(fields or {"tool_call_id": call_id(newest["id"])}))
    deliver(api, [newest, told])
    assert loaded == {f"long-{number}" for number in range(63, 80)}
    assert sql.rows("SELECT cardinality(attempt_ids), executions, duration_ms FROM run") == [(80, 80, 159_200)]
    assert (api.total()["runs"], api.total()["executions"]) == (1, 80)
