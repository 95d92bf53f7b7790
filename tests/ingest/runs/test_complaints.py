import pytest

from ingest.attempt import Outcome
from ingest.core.tool_results import read_result
from ingest.runs.outcomes import of_data, of_error


@pytest.mark.parametrize(
    "text",
    [
        "Placed. Expected delivery: Tuesday",
        "Placed, no signature required",
        "Placed with no errors",
        "Placed. Errors: none",
        "5 sent, 0 failed",
        '[{"path": "/var/mail", "message": "Sent"}]',
        '{"placed": true, "errors": [], "validation_errors": [], "invalid_rows": 0}',
        '{"note": "The parcel must be signed for", "loc": [52.5, 13.4]}',
        "The lamp is not in stock",
    ],
)
def test_a_success_that_has_a_complaints_word_is_data(text):
    assert of_data(text) is Outcome.DATA


@pytest.mark.parametrize(
    "text",
    [
        "total must be a number",
        "total: expected a number, got text",
        "'total' is a required property",
        "'399' is not of type 'number'",
        "Bad arguments for create_order",
        '{"errors": ["\'total\' is a required property"]}',
        '{"validation_errors": ["total"]}',
        '{"status": "invalid_arguments"}',
        "{'valid': False}",
        '{"status": "rejected", "reason": "total must be a number"}',
        '{"detail": [{"type": "float_parsing", "loc": ["body", "total"]}]}',
    ],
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


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("Error: 502 Bad Gateway", Outcome.OTHER_ERROR),
        ("Error: Something went wrong", Outcome.OTHER_ERROR),
        ("Error: Card declined \u2013 no funds", Outcome.OTHER_ERROR),
        ("Error: Server error '500'\nFor more information, see its page", Outcome.OTHER_ERROR),
        ("Error: wrong total", Outcome.ERROR),
        ("Error: 400 Bad Request", Outcome.ERROR),
        ("Error: total no es un n\u00famero", Outcome.ERROR),
        ("Validation Error found:\n1 validation error for Order\nRecall the function", Outcome.NO_EXECUTION),
    ],
)
def test_an_errors_words_say_whether_it_may_be_feedback(text, outcome):
    assert of_error(read_result(text), text) is outcome
