"""Real frameworks' runs against a scripted mock give the figures that were true inside the app."""

import gzip
import json
import re
from pathlib import Path
from random import Random

import pytest

from dashboard.metrics import offline
from dashboard.rollups import folding
from ingest import flags
from ingest.assess import Profile, assess
from ingest.core.judge import WorkBudget
from ingest.sources.native import to_record
from toolvitals.encoding.withhold.prompts import Withholder

DATA = Path(__file__).parents[2] / "data"
SCENARIOS = [
    json.loads(line)
    for name in ("agents", "more-agents", "other-agents", "fallback-agents", "middleware-agents")
    for line in gzip.decompress((DATA / f"{name}.jsonl.gz").read_bytes()).splitlines()
]
RECORDS = [record | {"release": scenario["id"]} for scenario in SCENARIOS for record in scenario["records"]]
KNOWN_MISSES = {
    # The second request lists no tools, and was recorded by an SDK that did not add those of its thread.
    "anthropic-runner-coerced-twice",
}
# Their first request to Gemini drops the id of the call that it answers, so it begins a second run.
SPLIT = re.compile(r"(langchain-(chat|anthropic)-to-gemini.|litellm-(chat|anthropic)-to-gemini2)-healthy-switch")


def mistakes(rows):
    """An error that the framework sends with no marker cannot be told from data."""
    return {
        (scenario["id"], name): (rows[scenario["id"]][name], expected)
        for scenario in SCENARIOS
        if scenario["id"] not in KNOWN_MISSES
        for name, expected in (scenario["expect"] | ({"runs": 2} if SPLIT.match(scenario["id"]) else {})).items()
        if rows[scenario["id"]][name] != expected and not (scenario.get("unmarked") and name == "execution_errors")
    }


def test_every_scenario_is_exact_in_memory():
    items = [assess(to_record(record), Profile(), 0, WorkBudget()) for record in RECORDS]
    series = {item.attempt.series_id: item.series for item in items}
    rows = offline.summarise([item.attempt for item in items], series, ["release"])
    assert mistakes({row.labels["release"]: row for row in rows}) == {}


@pytest.mark.parametrize("framework", ["langchain", "litellm", "vercel"])
def test_a_fallback_to_another_format_is_a_retry_when_prompts_are_withheld(framework):
    scenarios = [one for one in SCENARIOS if re.match(rf"{framework}-\w+-to-", one["id"])]
    records = [record for one in scenarios for record in one["records"]]
    withheld = [to_record(record | {"request": Withholder().request(record["request"])}) for record in records]
    items = [assess(record, Profile(), 0, WorkBudget()) for record in withheld]
    [total] = offline.summarise(
        [item.attempt for item in items], {one.attempt.series_id: one.series for one in items}, []
    )
    assert total["lost_chains"] == 0 and total["retries"] == sum(one["expect"]["retries"] for one in scenarios) > 0


def test_no_healthy_run_has_a_finding():
    healthy = [record for record in RECORDS if "healthy" in record["release"]]
    attempts = [assess(to_record(record), Profile(), 0, WorkBudget()).attempt for record in healthy]
    found = {
        (record["release"], kind)
        for record, one in zip(healthy, attempts, strict=True)
        for kind in flags.kinds_in(one.flags)
    }
    assert found == set()


def test_every_scenario_is_exact_when_shuffled_and_partly_sent_twice(api):
    records = Random(1).sample(RECORDS, len(RECORDS))
    for start in range(0, len(records), 200):
        api.send(records[start : start + 220])
        folding.fold()
    assert mistakes({row["release"]: row for row in api.read("metrics", group_by="release")["rows"]}) == {}
