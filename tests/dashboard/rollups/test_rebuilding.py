import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from random import Random

import pytest
from django.db import connection, transaction
from django.utils import timezone

from dashboard.metrics import query
from dashboard.rollups import folding, reading, rebuilding, writing
from dashboard.rollups.buckets import DAY
from dashboard.rollups.models import Rebuild
from dashboard.rollups.schema import add_sums
from dashboard.rollups.tables import ROLLUPS, Rollup
from dashboard.upkeep import job, time_zone
from ingest.storage import sql
from ingest.storage.queries.changes import Source
from ingest.storage.schema import add_queue
from tests.dashboard.rollups import oracle
from tests.dashboard.rollups.test_rollups import assert_exact, by_model, ever, moment, planned, send, shuffled_batches
from tests.records import BROKEN, chat

DAYS = 2 * 86_400


def stored():
    """Every row of every rollup that holds anything."""
    return {
        rollup.name: set(
            sql.rows(f"SELECT * FROM {rollup.name} WHERE NOT ROW({', '.join(rollup.columns)}) IS NULL"),
        )
        for rollup in ROLLUPS
    }


def damage(since=None):
    for rollup in ROLLUPS:
        column, where = next(iter(rollup.columns)), f"bucket >= '{since or moment(0)}'"
        sql.run(f"UPDATE {rollup.name} SET {column} = 7 WHERE {where}")
        sql.run(f"DELETE FROM {rollup.name} WHERE {where} AND hashtext(bucket::text || series_id) % 3 = 0")


def add_again(*names, rebuild=True):
    """Makes sums of the totals new, as a migration would."""
    sql.run(f"ALTER TABLE totals {', '.join(f'DROP COLUMN {name}' for name in names)}")
    add_sums("totals", *names, rebuild=rebuild).code()


@pytest.mark.django_db
@pytest.mark.parametrize("rollup", ROLLUPS, ids=lambda rollup: rollup.name)
def test_every_sum_has_its_migration(rollup):
    types = dict(
        sql.rows(f"SELECT column_name, udt_name FROM information_schema.columns WHERE table_name = '{rollup.name}'")
    )
    missing = [name for name in rollup.columns if types.get(name) != "float8"]
    assert not missing, f"write a migration with add_sums({rollup.name!r}, *{missing})"


def test_a_count_beyond_32_bits_does_not_stop_the_job(api):
    api.send([chat("a", timestamp=1.7e9)])
    folding.catch_up()
    sql.run("UPDATE totals SET attempts = 2^31 - 1")
    api.send([chat("b", timestamp=1.7e9)])
    assert api.total()["attempts"] == 2**31


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_a_rebuild_restores_every_row_of_every_rollup(project, zone, monkeypatch):
    monkeypatch.setattr(rebuilding, "ATTEMPTS_PER_STEP", 30)
    time_zone.change_zone(project, zone)
    plans = planned(1, DAYS, 60)
    send(project, plans[:100])
    folding.catch_up()
    send(project, plans[100:])
    right = stored()
    damage()
    sql.run(
        "INSERT INTO totals (grain, bucket, project_id, series_id, attempts) "
        f"VALUES ('hour', '2020-01-01Z', {project.pk}, 1, 5)"
    )

    rebuilding.request(project)
    assert not rebuilding.work(math.inf)
    assert stored() == right and not Rebuild.objects.exists()


def test_an_upgrade_fills_the_weeks_and_overall_rows_as_the_job_would(project):
    time_zone.change_zone(project, "America/St_Johns")
    send(project, planned(2, 8 * DAYS, 36))
    folding.catch_up()
    right = stored()
    for rollup in ROLLUPS:
        sql.run(f"DELETE FROM {rollup.name} WHERE grain NOT IN ('minute', 'hour', 'day')")
    assert stored() != right
    import_module("dashboard.rollups.migrations.0009_weeks_and_overall").add_partitions()
    assert stored() == right


def test_rebuilds_under_concurrent_ingest_and_folding_give_the_oracles_figures(project, monkeypatch):
    monkeypatch.setattr(rebuilding, "ATTEMPTS_PER_STEP", 40)
    plans, done = planned(4, DAYS, 120), threading.Event()
    send(project, plans[::2])
    folding.catch_up()
    damage()
    add_again("lost_chains", "retry_cost_usd")
    rebuilding.request(project)

    def until_done(work):
        while not done.is_set():
            work()
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(until_done, work) for work in (lambda: folding.fold(20), rebuilding.step, rebuilding.step)]
        try:
            for batch in shuffled_batches(plans, Random(4)):
                send(project, batch)
                rebuilding.step()
        finally:
            done.set()
        for one in jobs:
            one.result()
    rebuilding.work(math.inf)
    assert_exact(project, plans)


def test_what_is_folded_between_a_steps_reading_and_its_writing_is_kept(project, monkeypatch):
    plans = planned(5, 3_000, 36)
    late, exclusive = plans[1::2], writing.exclusive
    send(project, plans[::2])
    folding.catch_up()
    damage()

    def send_and_fold():
        send(project, [late.pop() for _ in late[:5]])
        folding.catch_up()
        connection.close()

    def after_other_work():
        if late and threading.current_thread() is threading.main_thread():
            with ThreadPoolExecutor(1) as pool:
                pool.submit(send_and_fold).result()
        return exclusive()

    rebuilding.request(project)
    with monkeypatch.context() as patch:
        patch.setattr(writing, "exclusive", after_other_work)
        rebuilding.work(math.inf)
    assert not late
    assert_exact(project, plans)


def test_a_rebuild_resumes_after_a_crash_in_any_step(project, monkeypatch):
    plans, chance, add = planned(6, DAYS, 36), Random(6), writing.add
    send(project, plans)
    folding.catch_up()
    damage()
    rebuilding.request(project)

    def crashing(*arguments):
        add(*arguments)
        if chance.random() < 0.3:
            raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(writing, "add", crashing)
        while Rebuild.objects.exists():
            with suppress(InterruptedError):
                job.run(timezone.now())
    assert_exact(project, plans)


def test_figures_are_exact_while_the_days_of_a_new_time_zone_are_rebuilt(project, monkeypatch):
    monkeypatch.setattr(time_zone, "_SECONDS_REBUILDING", -1)
    plans = planned(7, DAYS, 36)
    send(project, plans)
    folding.catch_up()
    time_zone.change_zone(project, "Asia/Tokyo")
    expected = oracle.figures(plans, lambda plan: moment(plan.at).astimezone(project.zone).date())
    assert Rebuild.objects.exists()
    while rebuilding.step():
        rows = query.figures(ever(project), oracle.COUNTED, step=DAY)
        assert {row.bucket.astimezone(project.zone).date(): oracle.comparable(row) for row in rows} == expected
        assert by_model(ever(project)) == oracle.figures(plans, lambda plan: plan.model)
    for partition in ("week", "day", "overall_day"):
        hours = f"SELECT DISTINCT extract(hour FROM bucket AT TIME ZONE 'Asia/Tokyo') FROM totals_by_{partition}"
        assert sql.rows(hours) == [(0,)]


def test_a_rollup_can_sum_another_table(project, monkeypatch):
    source = Source("visit", "visit_change", "visit_taken")
    rollup = Rollup("visits", (), {"visits": "sum(sign)"}, "{signed}", source=source)
    monkeypatch.setattr(folding, "SOURCES", (*folding.SOURCES, source))
    for module in (folding, rebuilding):
        monkeypatch.setattr(module, "ROLLUPS", (rollup,))
    insert = f"INSERT INTO visit VALUES ({project.pk}, 1, now())"
    with transaction.atomic():
        sql.run(f"""
            CREATE TABLE visit (project_id int4, series_id int8, at timestamptz);
            CREATE TABLE visits (project_id int8, series_id int8, bucket timestamptz, grain text, visits int4,
                PRIMARY KEY (project_id, bucket, series_id, grain));
            CREATE VIEW visits_by_day AS SELECT * FROM visits WHERE grain = 'day';
            CREATE VIEW visits_by_hour AS SELECT * FROM visits WHERE grain = 'hour';
            {insert}""")
        add_queue(source).code()
        sql.run(insert)
        folding.fold()
        covered = reading.covering(rollup, project, moment(0), moment(4e9), ["visits"], ["day"])
        total = f"SELECT sum(visits) FROM ({covered}) covered"
        assert sql.rows(total) == [(1,)]
        rebuilding.request(project)
        rebuilding.work(math.inf)
        assert sql.rows(total) == [(2,)]
        transaction.set_rollback(True)


def test_the_command_rebuilds_a_project_while_the_server_runs(server):
    shop = server.project("Rebuilt")
    shop.send([chat("a"), chat("b", BROKEN)])
    right = shop.metrics()
    miscount = (
        "from ingest.storage import sql; "
        "sql.run(\"UPDATE totals SET attempts = 9 WHERE project_id = (SELECT id FROM project WHERE name = 'Rebuilt')\")"
    )
    server.run("django", "shell", "-c", miscount)
    assert shop.metrics() != right
    assert server.run("rebuild", "--project", "rebuilt").returncode == 0
    assert shop.metrics() == right
    assert "no project named Nobody" in server.run("rebuild", "--project", "Nobody").stderr
