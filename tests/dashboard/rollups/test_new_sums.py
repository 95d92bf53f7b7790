import math
import re

from django.utils import timezone

from dashboard.metrics import query
from dashboard.metrics.scope import Scope
from dashboard.rollups import folding, rebuilding
from dashboard.rollups.buckets import DAY, HOUR
from dashboard.upkeep import expiry
from ingest.core.kinds import Kind
from ingest.storage import sql
from tests.dashboard.pages.test_pages import fill, get
from tests.dashboard.rollups.test_rebuilding import add_again, damage
from tests.dashboard.rollups.test_rollups import ever
from tests.records import BROKEN, chat


def by_day(project, name):
    project.refresh_from_db()
    return [row[name] for row in query.figures(ever(project), [name], step=DAY)]


def expire(project, days):
    project.attempt_days = days
    project.save()
    for now in (timezone.now(), timezone.now() + expiry.CUT_OFF_SETTLES):
        project.refresh_from_db()
        expiry.apply(project, now, math.inf)
    project.refresh_from_db()


def test_a_new_sum_is_null_until_it_is_rebuilt_and_a_late_retry_never_makes_it_negative(api, project):
    start = timezone.now().replace(hour=12) - 3 * DAY
    api.send([chat(f"{n}", BROKEN, chain_id=f"{n}", timestamp=(start + n * DAY).isoformat()) for n in range(3)])
    folding.catch_up()
    add_again("lost_chains")
    api.send([chat("retry", chain_id="0", timestamp=(start + HOUR / 60).isoformat())])

    total = api.total()
    assert (total["lost_chains"], total["lost_chain_rate"], total["chains"]) == (None, None, 3)
    seen = [by_day(project, "lost_chains")]
    while rebuilding.step():
        seen.append(by_day(project, "lost_chains"))
    stages = [(None, None, None), (None, None, 1), (None, 1, 1), (0, 1, 1)]
    assert list(dict.fromkeys(map(tuple, seen))) == stages


def test_figures_that_retention_has_outlived_stay_and_a_new_sum_is_null_for_them(api, project):
    today = timezone.now().replace(hour=0)
    api.send([chat(f"{n}", BROKEN, timestamp=(today - n * DAY).isoformat()) for n in (1, 2, 9)])
    folding.catch_up()
    expire(project, 5)
    add_again("lost_chains")
    damage(since=today - 4 * DAY)
    rebuilding.request(project)
    rebuilding.work(math.inf)

    assert by_day(project, "parse_failures") == by_day(project, "attempts") == [1, 1, 1]
    assert by_day(project, "lost_chains") == [None, 1, 1]
    assert query.total(Scope(project, today - 4 * DAY, today), ["lost_chains"])["lost_chains"] == 2


def test_a_sum_that_old_attempts_cannot_give_stays_null_for_the_past(api, project):
    now = timezone.now()
    api.send([chat("old", BROKEN, timestamp=(now - DAY).isoformat())])
    folding.catch_up()
    add_again("lost_chains", rebuild=False)
    api.send([chat("new", BROKEN, timestamp=(now + DAY).isoformat())])
    folding.catch_up()
    rebuilding.request(project)
    rebuilding.work(math.inf)
    assert by_day(project, "lost_chains") == [None, 1]


def test_a_new_sum_is_known_for_a_model_that_came_later_in_the_week_of_the_upgrade(api, project):
    api.send([chat("wednesday", BROKEN, timestamp="2024-05-08T12:00:00Z")])
    folding.catch_up()
    add_again("lost_chains", rebuild=False)
    sql.run("UPDATE rebuild SET before = '2024-05-09Z'")
    api.send([chat("friday", BROKEN, asked="later", timestamp="2024-05-10T12:00:00Z")])
    assert [row["lost_chains"] for row in api.read("metrics", group_by="model")["rows"]] == [None, 1]


def test_pages_and_the_api_cope_while_every_kind_is_new(api, viewer):
    pages = *fill(api, 3), "samples?show=wrong_type", "failures/common?kind=wrong_type"

    def raw_nulls():
        return {page: re.findall(r"\b(?:None|NaN|nan)\b", get(viewer, page).text) for page in pages}

    before = raw_nulls()
    add_again(*Kind)
    assert api.total()["wrong_type"] is None
    assert len(api.read("attempts", counted_in="wrong_type")["items"]) == 3
    assert raw_nulls() == before
    for path in ("/metrics", "/api/v1/compare?by=version&baseline=gpt-4o-v0&candidate=gpt-4o-v1"):
        assert api.client.get(path, headers=api.headers).status_code == 200
