"""Calls through MCP's client are executions, with no change to the app."""

import asyncio

import pytest

import toolvitals
from tests.sdk.frameworks import UNPAYABLE, mcp_server
from tests.sdk.wire import TOOL
from toolvitals import faults


def call(*totals):
    from mcp import Client

    async def calls():
        async with Client(mcp_server()) as client:
            return [(await client.call_tool(TOOL, {"total": total})).is_error for total in totals]

    return asyncio.run(calls())


def test_a_call_is_recorded_with_the_error_that_its_result_flags(collector):
    assert call(399, UNPAYABLE) == [False, True]
    worked, failed = collector.executions()
    assert (worked["tool"], worked["source"], worked.get("error")) == (TOOL, "mcp-client", None)
    assert failed["error"] == {"type": "Error", "message": f"Error executing tool {TOOL}"} and failed["may_be_refusal"]


@pytest.mark.parametrize("options", [{"send_prompts": False}, {"before_send": dict}])
def test_an_app_that_guards_its_text_sends_no_message(collector, options):
    toolvitals.init(collector.url, "ingest-key", **options)
    call("Wilhelmina")
    assert [execution["error"] for execution in collector.executions()] == [{"type": "Error"}]


def test_a_hook_that_expects_a_request_in_every_record_loses_no_attempt(collector):
    toolvitals.init(collector.url, "ingest-key", before_send=lambda record: record if record["request"] else None)
    assert call(399) == [False]
    toolvitals.record(request={"model": "m"}, response={})
    assert collector.only()["request"] == {"model": "m"} and collector.executions() == []
    assert "Toolvitals-Dropped" not in collector.everything()
    faults._said.clear()
