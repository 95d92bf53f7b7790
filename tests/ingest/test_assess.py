import pytest

from ingest import assess
from ingest.core.judge import WorkBudget
from ingest.sources.native import to_record
from tests.records import BROKEN, chat


@pytest.mark.parametrize(
    "stage", ["_flags", "_add_facts", "_add_cost", "_add_links", "_add_calls", "_add_results", "_add_outcome"]
)
def test_a_record_that_overflows_the_stack_in_any_stage_is_rejected_alone(stage, monkeypatch):
    records = [to_record(chat(name, BROKEN)) for name in ("before", "deep", "after")]
    whole = getattr(assess, stage)

    def assessed():
        return assess.assess_all(records, assess.Profile(), [1.8e9] * 3, WorkBudget(), live=True)

    def overflowing(first, *rest):
        if getattr(first, "record", first).id == "deep":
            raise RecursionError
        return whole(first, *rest)

    expected = [item.attempt for item in assessed()[::2]]
    monkeypatch.setattr(assess, stage, overflowing)
    before, deep, after = assessed()

    assert str(deep) == "nested too deeply"
    assert [before.attempt, after.attempt] == expected
