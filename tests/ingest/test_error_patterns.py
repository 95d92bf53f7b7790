import pytest

from ingest.assess import Profile, assess
from ingest.core.judge import WorkBudget
from ingest.core.verdict import Policy
from ingest.error_patterns import ErrorPatterns
from ingest.models import Project
from tests.ingest.core.formats.wire import Scene, verdict_of, whole

CALL = ("call_1", "check_stock", '{"sku": "B-1"}')


@pytest.mark.parametrize(
    ("result", "kinds"),
    [("Sorry, the warehouse is shut", ["tool_error"]), ('{"reviews": ["Sorry, too small"]}', []), ("4 left", [])],
)
def test_a_projects_pattern_makes_a_result_an_error(result, kinds):
    policy = Project(error_patterns=["^Sorry,"]).profile.policy
    record = whole("chat", Scene(text="Done.", turns=[("user", "Hi"), ("assistant", [CALL]), ("tool", CALL, result)]))
    assert [finding.kind for finding in verdict_of(record, policy).findings] == kinds


def test_a_result_is_searched_once_for_both_its_finding_and_its_execution():
    searched = []
    profile = Profile(policy=Policy(matches_error_pattern=lambda text: not searched.append(text)))
    record = whole("chat", Scene(text="Done.", turns=[("user", "Hi"), ("assistant", [CALL]), ("tool", CALL, "Shut")]))
    item = assess(record, profile, 0, WorkBudget())
    assert searched == ["Shut"] and item.verdict.findings and item.errors


@pytest.mark.parametrize(
    ("pattern", "result"),
    [
        ("x*", "4 left"),
        (r"\d", "[withheld:0123456789abcdef]"),
        ("down", " " * 2_000 + "down"),
        ("(a{999}){999}|a", "a"),
    ],
)
def test_empty_matches_digests_late_matches_and_costly_patterns_make_no_error(pattern, result):
    assert not ErrorPatterns([pattern]).match(result)
