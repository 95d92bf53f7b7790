import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.judge import schema_problem
from ingest.core.judge.schema.patterns import SchemaPattern
from tests.ingest.core.formats.wire import Scene, verdict_of, whole

NAME = r"^[\p{L} ]{1,100}$"


def judged(schema, value):
    return verdict_of(whole("chat", Scene(tools={"f": schema}, calls=[("c", "f", json.dumps(value))])))


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (NAME, "Zoë 张三", "R2D2"),
        (NAME, "a" * 100, "a" * 101),
        (r"^[\p{L}\p{N}\p{P}\s]{1,5000}$", "Καλημέρα, 7!", "a+b"),
        (r"^\d{3}$", "123", "١٢٣"),
        (r"^\w+$", "a_1", "é"),
        (r"^a$", "a", "a\n"),
        (r"(?m)^a$", "b\na\nc", "ba"),
        (r"^[\w-.]+@[.-\w]+$", "a-b.c@d-e.f", "a@b/c"),
        (r"^(?=.*[A-Z])(?!.* ).{8,}$", "Password", "Pass word"),
        (r"^\u{1F600}\u00e9\cJ$", "😀é\n", "😀e\n"),
        (r"(?i)^(?<x>ab)-{e}$", "AB-{e}", "ab-"),
        (r"^([a-zA-Z]+\s?)*$", "some words", "a sentence of perfectly ordinary length that ends in a stop."),
        (r"^(a|aa)+$", "aaa", "a" * 100 + "b"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_pattern_is_judged_as_json_schema_defines_it(pattern, good, bad):
    schema = {"properties": {"x": {"pattern": pattern}}}
    for value in (good, 7):
        verdict = judged(schema, {"x": value})
        assert (verdict.outcome, verdict.notes) == ("ok", ())
    (finding,) = judged(schema, {"x": bad}).findings
    assert (finding.cause, finding.path, finding.rule) == ("pattern", "$.x", {"pattern": pattern})


@pytest.mark.parametrize(
    ("schema", "value", "cause"),
    [
        ({"propertyNames": {"pattern": NAME}}, {"7": 1}, "propertyNames"),
        (
            {"properties": {"x": {"anyOf": [{"type": "string", "pattern": NAME}, {"type": "null"}]}}},
            {"x": "7"},
            "pattern",
        ),
        ({"patternProperties": {NAME: {"maximum": 0}}}, {"é": 1, "7": 1}, "maximum"),
    ],
)
def test_patterns_work_on_keys_and_within_unions(schema, value, cause):
    assert [finding.cause for finding in judged(schema, value).findings] == [cause]


@pytest.mark.parametrize("wrap", [lambda rule: rule, lambda rule: {"not": rule}])
def test_a_match_that_takes_too_long_is_noted_and_blames_nobody(wrap):
    verdict = judged({"properties": {"x": wrap({"pattern": r"^(a|aa)+\1b$"})}}, {"x": "a" * 200 + "cb"})
    assert verdict.outcome == "ok" and "a pattern takes too long" in verdict.notes[0]


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        (r"(?:\w{9999}){1000}", "repeats too much"),
        ("(" * 40 + "a" + ")+" * 40, "repeats too much"),
        ("a" * 5_001, "over 5,000 characters"),
        (r"(?x)a{9 999 999}", "not a valid value"),
        (r"[a-z&&[^b]]", "not a valid value"),
        (r"\p{Nonsense}", "not a valid value"),
        (7, "not a valid value"),
    ],
    ids=range(7),
)
def test_a_pattern_past_the_limits_is_refused_before_it_is_compiled(pattern, problem):
    assert problem in schema_problem({"pattern": pattern})


ATOMS = st.sampled_from(
    [*"a7é.-", r"\d", r"\D", r"\w", r"\W", r"\s", r"\p{L}", r"\.", r"[^\d]", r"[\W7]", r"[\Da]", r"[a-c\w-]", r"[^a\]]"]
)
REPEATS = st.sampled_from(["", "", "*", "+", "?", "{2}", "{1,2}", "+?"])
BODIES = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map("|".join),
        st.tuples(inner, REPEATS).map(lambda pair: f"({pair[0]}){pair[1]}"),
    ),
    max_leaves=4,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(BODIES, st.lists(st.text("a7é٣_`]. -\n", max_size=3), min_size=8, max_size=8))
def test_patterns_match_what_the_validators_own_engine_does(body, texts):
    source = f"^(?:{body})$"
    ours, theirs = SchemaPattern(source), jsonschema_rs.Draft202012Validator({"pattern": source})
    assert [ours.matches(text) for text in texts] == [theirs.is_valid(text) for text in texts]
