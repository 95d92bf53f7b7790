import time
from random import Random

import pytest

from dashboard.metrics.statistics import difference, proportion
from tests.records import BROKEN, GOOD, STRING, chat

COUNTS = [(0, 10), (10, 10), (1, 3), (5, 500), (40, 500), (123_456, 1_000_000)]


@pytest.mark.parametrize("old", COUNTS)
@pytest.mark.parametrize("new", COUNTS)
def test_intervals_equal_statsmodels(old, new):
    # Imported here, so that only the worker that runs this test loads SciPy.
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    before, after = (proportion(count / size, size) for count, size in (old, new))
    assert before[1:] == pytest.approx(proportion_confint(*old, method="wilson"), abs=1e-9)
    assert difference(before, after)[1:] == pytest.approx(
        confint_proportions_2indep(*new, *old, method="newcomb"), abs=1e-9
    )


def compared(api, **query):
    return api.read("compare", **{"by": "version", "baseline": "old", "candidate": "new"} | query)


def versions(old, new, size=500):
    return [
        chat(f"{name}-{n}", STRING if n < bad else GOOD, served=name)
        for name, bad in (("old", old), ("new", new))
        for n in range(size)
    ]


@pytest.mark.parametrize(("old", "new", "verdict"), [(5, 6, "unclear"), (5, 40, "worse"), (40, 5, "better")])
def test_only_a_difference_beyond_chance_gets_a_verdict(api, old, new, verdict):
    api.send(versions(old, new))
    answer = compared(api)
    change = answer["metrics"]["schema_failure_rate"]
    assert (change["baseline"], change["candidate"], change["verdict"]) == (old / 500, new / 500, verdict)
    assert answer["metrics"]["first_try_rate"]["verdict"] == verdict
    assert [group["path"] for group in answer["groups"]] == ["$.total"] * (verdict == "worse")


def test_many_retries_of_one_bad_input_are_not_evidence(api):
    api.send(versions(0, 0) + [chat(f"again-{n}", BROKEN, served="new", chain_id="stuck") for n in range(40)])
    assert compared(api)["metrics"]["parse_failure_rate"]["verdict"] == "unclear"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "unclear"), (1.5, "worse")])
def test_cost_and_latency_are_compared_by_their_own_spread(api, factor, verdict):
    chance = Random(3)
    scales = {"old": 1, "new": factor}
    api.send(
        [
            chat(
                f"{name}{n}",
                served=name,
                cost_usd=scale * chance.expovariate(100),
                latency_ms=scale * chance.lognormvariate(7, 0.5),
            )
            for name, scale in scales.items()
            for n in range(400)
        ]
    )
    metrics = compared(api)["metrics"]
    assert [metrics[name]["verdict"] for name in ("cost_per_success_usd", "latency_p50_ms")] == [verdict] * 2


def test_a_period_is_compared_with_the_one_before(api):
    api.send(
        [
            chat(f"{days}-{n}", BROKEN if not days and n < 30 else GOOD, timestamp=time.time() - days * 86_400 - 600)
            for days in (0, 1)
            for n in range(100)
        ]
    )
    api.total()
    assert api.get("/api/v1/compare", by="period").json()["metrics"]["parse_failure_rate"]["verdict"] == "worse"


def test_no_reply_is_not_compared_as_a_version(api):
    assert api.get("/api/v1/compare", by="version", baseline="a", candidate="(no reply)").status_code == 400
