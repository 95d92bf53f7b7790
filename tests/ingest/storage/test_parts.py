import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import reduce

import pytest
from django.db import connection
from django.utils import timezone

from dashboard.rollups import folding
from dashboard.upkeep import definitions, erasure, job
from ingest import limits, pipeline
from ingest.encoding import decompress
from ingest.masking import Masker
from ingest.models import Project
from ingest.sources.native import to_record
from ingest.storage import bodies, parts, sql
from tests.agent_runs import failing_run, prose, with_many_tools
from tests.conftest import Api
from tests.records import BROKEN, chat

TABLES = ("attempt", "change", "body", "part", "released_parts", "toolset")


def stored_text():
    rows = sql.rows(" UNION ALL ".join(f"SELECT data FROM {table}" for table in ("body", "part", "toolset")))
    return b" ".join(decompress(data) for (data,) in rows if data).decode()


def count(table):
    return sql.rows(f"SELECT count(*) FROM {table}")[0][0]


def disk_bytes():
    return sum(sql.rows(f"SELECT pg_total_relation_size('{table}')")[0][0] for table in TABLES)


def assert_whole(api, records):
    for record in records:
        found = api.read(f"attempts/{record['id']}")
        assert (found["request"], found["response"], found["notes"]) == (record["request"], record["response"], [])


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_of_any_text_join_up_to_it(seed):
    chance = random.Random(seed)
    pieces = [b"},{", b"}],[", b"\\n", b"\\\\n", "汉".encode(), b"x" * 300, b"y" * 9_000, b"}"]
    text = b"".join(chance.choices(pieces, k=chance.randrange(200)))
    packed = parts.pack(text)
    assert b"".join(decompress(data) for data in (*(part.data for part in packed.parts), packed.rest)) == text


@pytest.mark.parametrize(
    "shape",
    [
        lambda texts: [{"role": "user", "content": text} for text in texts],
        lambda texts: [{"role": "user", "parts": [{"text": text} for text in texts]}],
        lambda texts: [{"role": "user", "content": "\n".join(texts)}],
    ],
)
def test_a_history_that_grows_or_slides_shares_most_of_its_parts(shape):
    texts = [prose(number, 50) for number in range(300)]
    before, after = (
        set(parts.pack(json.dumps(shape(some), separators=",:").encode()).parts) for some in (texts[:290], texts[7:])
    )
    assert len(after - before) < len(before) / 4


@pytest.mark.parametrize("arrival", ["in one batch", "one by one", "shuffled, at different processes"])
def test_a_run_that_fails_at_every_step_takes_under_8_kb_an_attempt(api, arrival):
    sql.run(f"TRUNCATE {', '.join(TABLES)}")
    # A table's first row and first vacuum add pages that later ones do not.
    api.send(chat("first", BROKEN, prompt=prose("first", 3_000)))
    sql.run(f"VACUUM {', '.join(TABLES)}")
    empty, records = disk_bytes(), failing_run("run")
    if arrival == "in one batch":
        api.send(records)
    elif arrival == "one by one":
        for record in records:
            api.send(record)
    else:
        for record in random.Random(1).sample(records, len(records)):
            parts._compressed.clear()
            bodies._masked_messages.clear()
            api.send(record)
    assert (disk_bytes() - empty) / len(records) < 8_000
    assert_whole(api, records[::13] + records[-1:])


def test_a_small_body_has_no_parts(api):
    api.send(chat("small", BROKEN))
    assert sql.rows("SELECT part_ids FROM body UNION ALL SELECT part_ids FROM toolset") == [(None,), (None,)]


def test_a_repeated_message_is_masked_once_and_again_when_the_patterns_change(api, project, monkeypatch):
    records, seen, value = failing_run("run", 6), [], Masker.value
    for record in records:
        record["request"]["messages"][1]["content"] = "amy@example.com ordered CUST-1"
    monkeypatch.setattr(Masker, "value", lambda self, item, *rest: seen.append(item) or value(self, item, *rest))
    api.send(records[2:5])
    assert seen.count(records[0]["request"]["messages"][1]) == 1

    project.mask_patterns = [r"CUST-\d"]
    project.save()
    Api(api.client, project).send(records[5])
    assert "CUST-1" not in str(api.read("attempts/run-5")) and "amy@" not in stored_text()


def test_deleting_a_session_takes_its_text_and_leaves_other_bodies_whole(api, project):
    theirs, others = (
        [with_many_tools(record, f"Looks up orders of {name}-the-user") for record in failing_run(name, 5)]
        for name in ("amy", "bob")
    )
    api.send(theirs + others)
    private = [prose("amy", 40), prose("amy-1", 400)]
    assert all(text in stored_text() for text in [*private, "amy-the-user"])

    erasure.delete_session_bodies(project, "amy")
    assert not any(text in stored_text() for text in private)
    job.run(timezone.now() + definitions.SETTLES)
    assert "amy-the-user" not in stored_text()
    assert_whole(api, others)

    api.send(theirs)
    assert not any(text in stored_text() for text in private)


def test_retention_and_deleting_a_project_leave_no_part_and_spare_another_projects(api, client, project):
    other = Api(client, Project.named("Other"))
    records = [with_many_tools(record, "") for record in failing_run("run", 4)]
    api.send(records)
    other.send(records)
    tools, both = api.read("tools"), count("part")
    Project.objects.filter(pk=project.pk).update(body_days=1)
    job.run(timezone.now() + timedelta(days=2))
    job.run(timezone.now() + timedelta(days=3))
    assert count("part") == both / 2 and api.read("tools")["items"] == tools["items"]
    assert_whole(other, records)

    erasure.delete_project(other.project, float("inf"))
    assert count("part") == count("released_parts") == 0


def test_clean_up_waits_for_a_writer_that_has_found_its_parts_stored(api, project):
    first, second = failing_run("run", 6)[4:]
    api.send(first)
    sql.run("DELETE FROM body")
    waiting, collected = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted", threading.Event()

    def collect():
        parts.collect(project.pk)
        collected.set()
        connection.close()

    def collect_before_the_commit(execute, statement, *rest):
        result = execute(statement, *rest)
        if "listed WHERE NOT" in statement:
            elsewhere.submit(collect)
            while not (sql.rows(waiting) or collected.wait(0.01)):
                pass
        return result

    with ThreadPoolExecutor() as elsewhere, connection.execute_wrapper(collect_before_the_commit):
        api.send(second)
    assert collected.is_set()
    assert_whole(api, [second])


def test_a_list_with_one_description_for_each_session_shares_the_other_tools(api):
    records = [with_many_tools(chat(f"a{n}", BROKEN), f"For user number {n}") for n in range(11)]
    size = "SELECT (SELECT sum(pg_column_size(toolset)) FROM toolset) + (SELECT sum(pg_column_size(part)) FROM part)"
    api.send(records[0])
    [(first,)] = sql.rows(size)
    api.send(records[1:])
    assert (sql.rows(size)[0][0] - first) / 10 < min(first / 5, 4_500)
    assert_whole(api, records[::5])


def test_released_definitions_stay_while_a_body_needs_them_and_return_when_offered_again(api, project, monkeypatch):
    monkeypatch.setattr("ingest.storage.registry.TRUSTED_SECONDS", 0)
    first, second = (with_many_tools(chat(name, BROKEN), "Rare") for name in "ab")
    api.send(first)
    folding.catch_up()
    now = timezone.now()
    definitions.release_short_lived(project, now)
    definitions.delete_released(project, now + definitions.SETTLES)
    assert_whole(api, [first])

    sql.run("DELETE FROM body")
    definitions.delete_released(project, now + timedelta(days=1))
    assert stored_text() == ""
    api.send(second)
    assert_whole(api, [second])


def test_a_long_body_nested_to_any_depth_is_stored_or_rejected_alone(api):
    record = chat("@id", BROKEN, prompt=[{"role": "user", "content": prose(0, 2_000), "extra": "@deep"}])
    record["request"]["tools"].insert(0, {"@id": "@deep"})
    depths = range(850, 1_000)
    text = json.dumps(record)
    lines = [text.replace("@id", f"{depth}").replace('"@deep"', "[" * depth + "]" * depth) for depth in depths]
    receipt = api.send("\n".join(lines).encode())
    assert receipt["accepted"] and receipt["accepted"] + len(receipt["rejected"]) == len(depths)


def test_a_conversation_over_the_limit_is_kept_though_a_message_is_too_deep_to_encode(api, project):
    deep = reduce(lambda inner, _: [inner], range(20_000), [])
    prompt = [{"role": "user", "content": "word " * limits.KEPT_BODY_BYTES, "extra": deep}]
    records = [to_record(chat("deep", BROKEN, prompt=prompt)), to_record(chat("plain"))]
    assert pipeline.ingest(project, records, "test").accepted == 2


def test_a_long_conversation_is_kept_whole_beside_half_a_surrogate_pair(api):
    record = chat("odd", BROKEN, prompt=prose("odd", 3_000))
    record["request"]["user"] = "\ud83d"
    api.send(record)
    assert_whole(api, [record])
