import pytest

from ingest.attempt import Outcome
from ingest.runs.outcomes import of_data


@pytest.mark.parametrize(
    "text",
    [
        "Placed. Expected delivery: Tuesday",
        "Placed, no signature required",
        "Placed with no errors",
        "Placed. Errors: none",
        "5 sent, 0 failed",
        '[{"path": "/var/mail", "message": "Sent"}]',
    ],
)
def test_a_success_that_has_a_complaints_word_is_data(text):
    assert of_data(text) is Outcome.DATA


@pytest.mark.parametrize(
    "text", ["total must be a number", "total: expected a number, got text", "'total' is a required property"]
)
def test_an_apps_own_words_for_bad_arguments_are_a_complaint(text):
    assert of_data(text) is Outcome.COMPLAINT


@pytest.mark.parametrize(
    "text",
    [
        '[\n  {\n    "code": "too_small",\n    "path": [\n      "total"\n    ],\n    "message": "Too small"\n  }\n]',
        "[{'type': 'missing', 'loc': ('total',), 'msg': 'Field required'}]",
        '[{"instancePath": "/total", "keyword": "type", "message": "must be number"}]',
    ],
)
def test_a_validators_list_of_issues_is_a_complaint(text):
    assert of_data(text) is Outcome.COMPLAINT


def test_a_result_that_names_a_tool_which_is_not_offered_is_a_complaint():
    assert of_data("I have no makeOrder, sorry", unoffered_tool="makeOrder") is Outcome.COMPLAINT
    assert of_data("Placed", unoffered_tool="makeOrder") is Outcome.DATA
