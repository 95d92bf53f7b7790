"""A project can name the tools whose results only read like errors."""

import pytest

from tests.ingest.otlp.exports import send, span, traces
from tests.ingest.runs.steps import report, run

TICKET = "Failed to log in after a password reset"
SETTINGS = {"name": "Shop", "time_zone": "UTC", "confidence_floor": 0.5, "error_patterns": "^Sorry"}


def counts(api):
    total = api.total()
    return total["executions"], total["execution_errors"], total["tool_error"]


@pytest.mark.parametrize(("listed", "errors"), [("search", 1), ("search\ncreate_order", 0)])
def test_only_a_listed_tools_result_is_taken_for_data(api, admin, listed, errors):
    admin.post("/p/shop/settings", SETTINGS | {"data_tools": listed})
    api.send(run("a", TICKET))
    send(api, traces(span({"openinference.span.kind": "TOOL", "tool.name": "create_order", "output.value": TICKET})))
    assert counts(api) == (2, 2 * errors, errors)


def test_a_listed_tool_still_fails_by_an_exception_or_a_pattern(api, admin):
    admin.post("/p/shop/settings", SETTINGS | {"data_tools": "create_order"})
    api.send(run("a", TICKET, "Sorry, the index is down"))
    api.post("/api/v1/executions", report("1", attempt_id="a-0", error={"type": "KeyError"}))
    assert counts(api) == (2, 2, 1)


@pytest.mark.parametrize("result", ["Sorry, the index is down", "create_order failed: no stock"])
def test_a_spans_result_is_read_by_the_same_rules_as_a_requests(api, admin, result):
    admin.post("/p/shop/settings", SETTINGS | {"data_tools": "create_order"})
    send(api, traces(span({"openinference.span.kind": "TOOL", "tool.name": "create_order", "output.value": result})))
    assert counts(api) == (1, 1, 0)


def test_a_listed_tools_refusal_is_still_feedback(api, admin):
    admin.post("/p/shop/settings", SETTINGS | {"data_tools": "create_order"})
    api.send(run("a", '{"error": "AI_InvalidToolInputError: Invalid input for tool create_order"}', arguments="{}"))
    assert counts(api) == (0, 0, 0) and api.total()["handled"] == 0
