from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from django.db import IntegrityError, OperationalError, connection
from msgspec.structs import replace

from ingest import pipeline
from ingest.sources.native import to_record
from ingest.storage import group_commit, sql
from ingest.storage.queries import writes
from tests.records import BROKEN, chat
from tests.server import wait_for

WAITING = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'attempt'::regclass"


@pytest.fixture
def blocker(api, postgres):
    """Holds up every commit of attempts until it is rolled back."""
    api.send([chat("stored", BROKEN)])
    with closing(psycopg.connect(postgres.url, dbname=connection.settings_dict["NAME"])) as blocking:
        blocking.execute("LOCK attempt IN SHARE MODE")
        yield blocking


def send(project, *ids):
    try:
        return pipeline.ingest(project, [to_record(chat(name, BROKEN, prompt=name)) for name in ids], "test").accepted
    finally:
        connection.close()


def line_up(pool, project, *requests):
    """Starts the requests, and returns once all are waiting to commit."""
    started = [pool.submit(send, project, *ids) for ids in requests]
    wait_for(lambda: len(sql.rows(WAITING)) == len(requests))
    return started


def queue_up(pool, project, *requests):
    """As `line_up`, but one request is being committed and the others have joined the next commit."""
    [first] = line_up(pool, project, ["first"])
    started, ids = [pool.submit(send, project, *ids) for ids in requests], {name for ids in requests for name in ids}
    wait_for(lambda: (group := group_commit._open.get(project.pk)) and group.rows.keys() == ids)
    return first, *started


@pytest.fixture
def large_requests(monkeypatch):
    monkeypatch.setattr(group_commit, "_MOST_ROWS", 0)


def test_requests_that_commit_together_each_hear_of_their_own_records(api, project, blocker, large_requests):
    with ThreadPoolExecutor(4) as pool, closing(blocker):
        requests = line_up(pool, project, ["a", "b"], ["stored", "c"], ["d"], ["d"])

    accepted = [one.result() for one in requests]
    assert (accepted[:2], sum(accepted[2:])) == ([2, 1], 1)
    assert api.total()["attempts"] == sql.rows("SELECT count(*) FROM body")[0][0] == 5


def test_a_request_whose_commit_fails_is_not_acknowledged(api, project, blocker, large_requests):
    with ThreadPoolExecutor(2) as pool, closing(blocker):
        requests = line_up(pool, project, ["a"], ["b"])
        sql.run(f"SELECT pg_terminate_backend(pid) FROM ({WAITING}) waiting")
        assert {type(one.exception()) for one in requests} == {OperationalError}

    assert api.total()["attempts"] == 1
    assert send(project, "a", "b") == 2


def test_small_requests_share_a_commit_and_each_hears_of_its_own_records(api, project, blocker):
    with ThreadPoolExecutor(5) as pool, closing(blocker):
        requests = queue_up(pool, project, ["a", "b"], ["stored", "c"], ["d"])
        again = pool.submit(send, project, "d")
        wait_for(lambda: len(sql.rows(WAITING)) == 2)

    accepted = [one.result() for one in (*requests, again)]
    assert (accepted[:3], sum(accepted[3:])) == ([1, 2, 1], 1)
    assert sql.rows("SELECT count(DISTINCT xmin::text) FROM attempt WHERE id IN ('a', 'b', 'c')") == [(1,)]
    assert api.total()["attempts"] == sql.rows("SELECT count(*) FROM body")[0][0] == 6


def test_when_a_shared_commit_loses_its_connection_only_stored_records_are_acknowledged(api, project, blocker):
    with ThreadPoolExecutor(3) as pool, closing(blocker):
        first, *sharing = queue_up(pool, project, ["a"], ["b"])
        [(ended, _)] = sql.rows(f"SELECT pid, pg_terminate_backend(pid) FROM ({WAITING}) waiting")
        assert isinstance(first.exception(), OperationalError)
        wait_for(lambda: sql.rows(f"SELECT pg_terminate_backend(pid) FROM ({WAITING} AND pid <> {ended}) waiting"))
        wait_for(lambda: any(one.done() for one in sharing))

    outcomes = {name: type(one.exception() or one.result()) for name, one in zip("ab", sharing, strict=True)}
    assert set(outcomes.values()) == {OperationalError, int}
    assert {name: send(project, name) for name in "ab"} == {name: outcomes[name] is not int for name in "ab"}


def test_a_row_that_postgres_refuses_fails_only_its_own_request(api, project, blocker, monkeypatch):
    def insert(project_id, attempts, bodies, whole=writes.insert):
        spoiled = [replace(one, series_id=None) if one.id == "bad" else one for one in attempts]
        return whole(project_id, spoiled, bodies)

    monkeypatch.setattr(writes, "insert", insert)
    with ThreadPoolExecutor(4) as pool, closing(blocker):
        _, before, bad, after = queue_up(pool, project, ["a", "stored"], ["bad"], ["b"])

    assert isinstance(bad.exception(), IntegrityError)
    assert (before.result(), after.result()) == (1, 1)
    assert api.total()["attempts"] == 4
