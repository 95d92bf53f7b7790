import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest
from django.db import connection, transaction

from dashboard.metrics import offline, query
from dashboard.metrics.definitions import PUBLIC_METRICS
from dashboard.metrics.scope import Scope
from dashboard.rollups import folding, reading, rebuilding, writing
from dashboard.rollups.buckets import DAY, HOUR, MINUTE, WEEK
from dashboard.rollups.tables import ROLLUPS
from dashboard.upkeep.time_zone import change_zone
from ingest import limits, pipeline
from ingest.assess import Profile, assess
from ingest.core.execution_record import ExecutionRecord
from ingest.core.judge import WorkBudget
from ingest.models import Project
from ingest.sources.native import to_record
from ingest.storage import sql
from ingest.storage.queries.changes import ATTEMPTS
from tests.dashboard.rollups import oracle
from tests.records import chat

# Dense traffic makes attempts compete for failures. Sparse traffic leaves a chain's other attempts in quiet buckets.
DENSE, SPARSE = 1_500, 12 * 86_400


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def ever(project):
    return Scope(project, moment(1e9), moment(4e9))


def planned(seed, seconds, operations=240):
    return oracle.plans(seed, operations, int(time.time()) - seconds - 20_000, seconds)


def send(project, plans):
    assert not pipeline.ingest(project, [to_record(plan.record()) for plan in plans], "test").rejected


def shuffled_batches(plans, chance):
    rest = chance.sample(plans, len(plans)) + chance.sample(plans, len(plans) // 5)
    while rest:
        size = chance.choice((1, 5, 40))
        yield rest[:size]
        rest = rest[size:]


def by_model_and_bucket(project, step):
    rows = query.figures(ever(project), oracle.COUNTED, ["model"], step)
    return {(row.labels["model"], row.bucket.timestamp()): oracle.comparable(row) for row in rows}


def by_model(scope):
    """It is read from weeks, where the scope holds whole ones."""
    return {row.labels["model"]: oracle.comparable(row) for row in query.figures(scope, oracle.COUNTED, ["model"])}


def assert_exact(project, plans):
    folding.catch_up()
    assert not sql.rows("SELECT 1 FROM change")
    for step in (MINUTE, HOUR, DAY):
        size = step.total_seconds()
        expected = oracle.figures(plans, lambda plan, size=size: (plan.model, plan.at // size * size))
        assert by_model_and_bucket(project, step) == expected
        overall = query.figures(ever(project), oracle.COUNTED, step=step)
        expected = oracle.figures(plans, lambda plan, size=size: plan.at // size * size)
        assert {row.bucket.timestamp(): oracle.comparable(row) for row in overall} == expected
    assert by_model(ever(project)) == oracle.figures(plans, lambda plan: plan.model)


@pytest.mark.parametrize("seconds", [DENSE, SPARSE])
@pytest.mark.parametrize("seed", range(4))
def test_late_repeated_and_shuffled_batches_give_the_oracles_figures(project, seed, seconds):
    plans, chance = planned(seed, seconds), Random(seed)
    for batch in shuffled_batches(plans, chance):
        send(project, batch)
        if chance.random() < 0.7:
            folding.fold(most=chance.choice((3, 1000)))
    assert_exact(project, plans)


def test_traffic_in_time_order_gives_the_oracles_figures(project):
    plans = sorted(planned(9, DENSE), key=lambda plan: plan.end)
    for start in range(0, len(plans), 12):
        send(project, plans[start : start + 12])
        folding.fold()
    assert_exact(project, plans)


def test_concurrent_writers_and_jobs_give_the_oracles_figures(project):
    plans, done = planned(5, DENSE), threading.Event()

    def write(seed):
        for batch in shuffled_batches(plans, Random(seed)):
            send(project, batch)
        connection.close()

    def fold():
        while not done.is_set():
            folding.fold(most=50)
        connection.close()

    with ThreadPoolExecutor(5) as pool:
        jobs = [pool.submit(fold) for _ in range(2)]
        try:
            list(pool.map(write, range(3)))
        finally:
            done.set()
        for job in jobs:
            job.result()
    assert_exact(project, plans)


def test_a_batch_that_commits_late_counts_and_one_rolled_back_does_not(project):
    plans = planned(6, DENSE, 60)
    send(project, plans[20:])
    stored, released = threading.Event(), threading.Event()

    def write_slowly():
        with transaction.atomic():
            send(project, plans[:10])
            stored.set()
            released.wait()
        with transaction.atomic():
            send(project, plans[10:20])
            transaction.set_rollback(True)
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write_slowly)
        stored.wait()
        folding.catch_up()
        released.set()
        writer.result()
    assert_exact(project, plans[:10] + plans[20:])


def test_a_richer_record_replaces_its_twin_in_the_figures_and_in_its_chain(project):
    plans, chance = planned(7, DENSE), Random(7)
    send(project, plans)
    folding.catch_up()
    for plan in chance.sample([plan for plan in plans if not any(other.answers is plan for other in plans)], 60):
        plan.result, plan.at = chance.choice(("ok", "empty", "unchecked")), plan.at + chance.choice((0, -1, 90))
        pipeline.ingest(project, [to_record(plan.record() | {"detail": 1})], "test")
        if chance.random() < 0.5:
            folding.fold()
    assert_exact(project, plans)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/St_Johns"])
def test_any_period_is_exact_to_the_second_after_a_change_of_zone(project, zone):
    plans, chance = planned(8, SPARSE), Random(8)
    send(project, plans[:300])
    folding.catch_up()
    send(project, plans[300:])
    change_zone(project, zone)
    rebuilding.work(math.inf)
    folding.catch_up()
    for _ in range(8):
        start, end = sorted(plan.at for plan in chance.sample(plans, 2))
        expected = oracle.figures(plans, lambda plan, start=start, end=end: start <= plan.at < end or None)
        scope = Scope(project, moment(start), moment(end))
        assert oracle.comparable(query.total(scope, oracle.COUNTED)) == expected.get(True, {})
    days = {
        row.bucket.astimezone(project.zone).date(): oracle.comparable(row)
        for row in query.figures(ever(project), oracle.COUNTED, step=DAY)
    }
    assert days == oracle.figures(plans, lambda plan: moment(plan.at).astimezone(ZoneInfo(zone)).date())
    cut = sorted(plan.at for plan in plans)[len(plans) // 2]
    for start, end in ((1e9, cut), (cut, 4e9), (1e9, 4e9)):
        expected = oracle.figures(
            plans, lambda plan, start=start, end=end: plan.model if start <= plan.at < end else None
        )
        assert by_model(Scope(project, moment(start), moment(end))) == {
            model: row for model, row in expected.items() if model
        }


@pytest.mark.parametrize("rollup", ROLLUPS, ids=lambda rollup: rollup.name)
def test_every_rollup_holds_what_its_query_gives_on_the_attempts(project, rollup):
    for batch in shuffled_batches(planned(3, DENSE, 60), Random(3)):
        send(project, batch)
        folding.fold()
    timed = [ExecutionRecord(tool="create_order", duration_ms=3**n, error="Down" * (n % 2)) for n in range(9)]
    pipeline.ingest_executions(project, timed, "test")
    folding.fold()
    columns = list(rollup.columns)
    sums = ", ".join(f"coalesce(sum({column}), 0)" for column in columns)

    def read(*grains, by_series=True):
        covered = reading.covering(rollup, project, moment(1e9), moment(4e9), columns, grains, by_series=by_series)
        keys = ", ".join(("series_id" if by_series else "project_id", *rollup.keys))
        rows = sql.rows(f"SELECT {keys}, {sums} FROM ({covered}) covered GROUP BY {keys}")
        return {row for row in rows if any(row[-len(columns) :])}

    assert read() == read("minute") == read("hour") == read("day") == read("week") != set()
    assert read(by_series=False) == read("hour", by_series=False) == read("day", by_series=False)


def test_figures_in_memory_equal_the_servers(project):
    plans = planned(2, DENSE)
    send(project, plans)
    folding.catch_up()
    items = [assess(to_record(plan.record()), Profile(), 0, WorkBudget()) for plan in plans]
    series = {item.attempt.series_id: item.series for item in items}
    in_memory = offline.summarise([item.attempt for item in items], series, ["model", "version"])
    stored = query.figures(ever(project), PUBLIC_METRICS, ["model", "version"])
    assert [(row.labels, {name: row[name] for name in stored[0].numbers}) for row in in_memory] == [
        (row.labels, row.numbers) for row in stored
    ]


def test_a_day_of_25_hours_is_one_bucket(project):
    change_zone(project, "Europe/Berlin")
    times = ("2024-10-27T00:10:00+02:00", "2024-10-27T23:50:00+01:00", "2024-10-28T00:10:00+01:00")
    pipeline.ingest(project, [to_record(chat(at, timestamp=at)) for at in times], "test")
    folding.catch_up()
    assert [row["attempts"] for row in query.figures(ever(project), [], step=DAY)] == [2, 1]


def test_a_week_runs_from_monday_in_the_projects_zone_whatever_its_length(project):
    change_zone(project, "Europe/Berlin")
    times = (
        "2024-10-20T23:50:00+02:00",
        "2024-10-21T00:10:00+02:00",
        "2024-10-27T23:50:00+01:00",
        "2024-10-28T00:10:00+01:00",
    )
    pipeline.ingest(project, [to_record(chat(at, timestamp=at)) for at in times], "test")
    folding.catch_up()
    start = datetime(2024, 10, 20, 22, tzinfo=UTC)
    assert sql.rows(f"SELECT attempts FROM totals_by_week WHERE bucket = '{start}'") == [(2,)]
    assert [row.attempts for row in query.figures(Scope(project, start, start + WEEK + HOUR), [], ["model"])] == [2]


def test_a_period_around_one_midnight_splits_there_in_a_half_hour_zone(project):
    change_zone(project, "Asia/Kolkata")
    times = ("2024-03-01T23:50:00+05:30", "2024-03-02T00:10:00+05:30")
    pipeline.ingest(project, [to_record(chat(at, timestamp=at)) for at in times], "test")
    folding.catch_up()
    start = datetime(2024, 3, 1, 10, tzinfo=UTC)
    assert [row["attempts"] for row in query.figures(Scope(project, start, start + DAY), [], step=DAY)] == [1, 1]


@pytest.mark.parametrize(
    "fields",
    [{"latency_ms": 5e-324}, {"latency_ms": 2e9}, {"cost_usd": 5e-324}, {"cost_usd": 1e5}, {"attempt": 10**6}],
)
def test_an_extreme_value_cannot_stop_the_job(api, fields):
    api.send([chat(f"{n}", chain_id="c", **fields) for n in range(2)])
    assert api.total()["attempts"] == 2


@pytest.mark.parametrize("fields", [{"chain_id": "for ever"}, {"prompt": "stuck"}])
def test_an_endless_chain_is_cut_at_the_limit(api, monkeypatch, fields):
    monkeypatch.setattr(limits, "TRIES_PER_CHAIN", 10)
    start = time.time() - 1000
    for first in range(0, 35, 7):
        api.send([chat(f"{n:02}", None, timestamp=start + n, **fields) for n in range(first, first + 7)])
        total = api.total()
    assert (total["attempts"], total["lost_chains"], total["retries"]) == (35, 4, 31)


def test_a_flood_in_one_project_holds_up_no_other(project):
    quiet = Project.named("Quiet")
    send(project, planned(1, DENSE, 60))
    send(quiet, planned(2, DENSE, 12)[:5])
    folding.fold(most=10)
    assert list(ATTEMPTS.waiting()) == [project.pk]


def test_a_second_worker_takes_the_projects_that_the_first_is_not_folding(project):
    other = Project.named("Other")
    for each in (project, other):
        send(each, planned(1, DENSE, 12))

    def second_worker():
        folding.fold(wait=False)
        connection.close()

    with writing.exclusive_to([project.pk], wait=True), ThreadPoolExecutor(1) as pool:
        pool.submit(second_worker).result()
    assert list(ATTEMPTS.waiting()) == [project.pk]
