import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.tool_results import fold, read_result, withheld_error

TRACEBACK = 'Traceback (most recent call last):\n  File "/app/pay.py", line 12, in charge\nValueError: card expired'

DATA = [
    "",
    "Order placed",
    "No errors found",
    "No orders found for this customer.",
    "Could not find any flights on that day.",
    "Error handling in Python\n\nAn exception is raised when a call fails.",
    "Error handling: a guide",
    "Error rate: 2%",
    "Errors: 0",
    "Error: none",
    "Error: 0.02",
    "Standard error: 0.3 (n=40)",
    "Last error: disk full",
    "One exception: Sundays.",
    "Failed payments: 3",
    "Failed: 3 of 10",
    "Exception handling is covered in chapter 4.",
    "Order A-17 failed: the card expired.",
    "ERROR 2026-03-02 10:14:07 checkout: gateway down",
    "ERROR: gateway down\nINFO: gateway back",
    "Error: gateway down\n2026-03-02T10:14:09Z cart paid",
    "Error: card expired\nError: card declined\nError: card stolen",
    f"2026-03-02T10:14:07Z cart opened\n{TRACEBACK}",
    "ValueError: what it means\n\n## Causes\n\nA bad value.",
    'def pay():\n    raise ValueError("Error: no card")',
    "Function charge_card takes an amount.",
    "Function charge_card was not used in this module.",
    "Tool rental is available on Mondays.",
    '{"errors": []}',
    '{"errors": ["line 3: unused import"]}',
    '{"valid": false, "errors": [{"message": "no postcode"}]}',
    '{"result": "packed", "error": null}',
    "{'result': 'packed', 'error': None}",
    '{"error": false, "data": 1}',
    '{"error": "", "data": 1}',
    '{"error": "none"}',
    '{"error": {"code": 0, "message": ""}}',
    '{"mean": 3.1, "error": 0.2}',
    '{"info": 120, "warning": 9, "error": 3}',
    '{"error_rate": 0.02, "error_count": 4}',
    '{"status": "failed"}',
    '{"status": "failed", "message": "The card was declined."}',
    '{"order_id": "A-17", "status": "failed", "total": 399}',
    '{"job_id": 7, "status": "failed", "error": "out of memory"}',
    '{"host": "db1", "status": "error"}',
    '{"level": "error", "message": "down", "error": "ECONNRESET"}',
    '{"id": 4, "error_type": "KeyError", "error_message": "sku"}',
    '{"url": "https://shop.example", "status": 503, "message": "Service Unavailable"}',
    '{"success": true, "error": "2 rows were skipped"}',
    '{"lines": ["Error: card expired", "ValueError: card expired"]}',
    '[{"error": "a"}, {"error": "b"}]',
    '[{"row": 1, "error": "no postcode"}]',
    '{"log": {"error": "old"}}',
    '["Error: card expired"]',
    "[withheld:0123456789abcdef]",
    "Error: gateway down\\n2026-03-02T10:14:09Z cart paid",
    "Expected delivery is in line 3, column 2 of the sheet.",
    "Fixing input validation errors in forms",
    '[{"path": ["total"], "message": "Invalid input"}]',
]

ERRORS = [
    ("Error: payments are down", "Error", "payments are down"),
    ("charge raised RuntimeError: down", "RuntimeError", "down"),
    ("Failed: payments are down", "Error", "Failed: payments are down"),
    ("TOOL_ERROR: down", "Error", "TOOL_ERROR: down"),
    ("Error: RuntimeError('down')\n Please fix your mistakes.", "RuntimeError", "down"),
    ("Error: ConnectionError - down", "ConnectionError", "down"),
    ("Error: Function failed.", "Error", "Function failed."),
    ("Error: Internal Server Error", "Error", "Internal Server Error"),
    ("Error: Exception while invoking function. down", "Error", "Exception while invoking function. down"),
    ("An error occurred while running the tool.", "Error", "An error occurred while running the tool."),
    ("An error occurred while running the tool. Please try again. Error: down", "Error", "down"),
    ("An error occurred while invoking the function shop-pay: down", "Error", "down"),
    ("Error executing tool: down", "Error", "down"),
    ("Error executing tool pay: down", "Error", "down"),
    ("Error calling tool 'pay': down", "Error", "down"),
    ("Error executing tool 'pay' with arguments {'a': 1}: KeyError: 'sku'\nPlease try again", "KeyError", "'sku'"),
    ("Error fetching the weather: down", "Error", "Error fetching the weather: down"),
    ("Failed to invoke Tool `pay` with parameters {'a': 1}. Error: down", "Error", "down"),
    ("\nI encountered an error while trying to use the tool. This was the error: down", "Error", "down"),
    ("Tool 'pay' failed after 1 attempt with OSError: down. Please try again.", "OSError", "down"),
    ("Tool execution failed: down", "Error", "down"),
    (f"Execution error in pay: \n{TRACEBACK}", "ValueError", "card expired"),
    ("An error occurred when calling tool `pay`:\nOSError: down", "OSError", "down"),
    ("❌ Error: down", "Error", "❌ Error: down"),
    ("错误：库存服务不可用", "Error", "错误：库存服务不可用"),
    ('{"error": "OUT_OF_STOCK", "message": "none left"}', "OUT_OF_STOCK", "none left"),
    ("Tool error: down", "Error", "down"),
    ("`pay` failed; fix the input and retry.", "Error", "`pay` failed"),
    ("Tool 'pay' timed out after 0.5 seconds.", "TimeoutError", "Tool 'pay' timed out after 0.5 seconds."),
    ("<tool_use_error>down</tool_use_error>", "Error", "down"),
    ("The country is not supported.\n\nFix the errors and try again.", "Error", "The country is not supported."),
    ("java.lang.IllegalStateException: down", "IllegalStateException", "down"),
    ("httpx.ReadTimeout: slow", "ReadTimeout", "slow"),
    ("TypeError: no date\n    at pay (shop.js:4:1)", "TypeError", "no date"),
    (TRACEBACK, "ValueError", "card expired"),
    ("[Errno 111] Connection refused", "Error", "[Errno 111] Connection refused"),
    ("404 Client Error: Not Found", "Error", "404 Client Error: Not Found"),
    ('"Error: down"', "Error", "down"),
    ('{"error": "down"}', "Error", "down"),
    ('{"error": "down", "order_id": 7}', "Error", "down"),
    ("{'error': \"it's down\", 'retry': True}", "Error", "it's down"),
    ('{"error": "RangeError: too late"}', "RangeError", "too late"),
    ('{"error": {"type": "card_error", "message": "declined"}}', "card_error", "declined"),
    ('{"error": true, "message": "down"}', "Error", "down"),
    ('{"success": false, "message": "down"}', "Error", "down"),
    ('{"ok": false}', "Error", ""),
    ('{"status": "error", "error_message": "down"}', "Error", "down"),
    ('{"status": "error", "message": "down"}', "Error", "down"),
    ('{"status": "Failed", "message": "Error executing function pay: OSError: down"}', "OSError", "down"),
    ('{"statusCode": 503, "message": "down"}', "Error", "down"),
    ('{"errorType": "OSError", "errorMessage": "down", "stackTrace": []}', "OSError", "down"),
    ('{"name": "TypeError", "message": "down"}', "TypeError", "down"),
    ('{"message": "down", "domain": "TOOL", "code": "TOOL_EXECUTION_FAILED"}', "TOOL_EXECUTION_FAILED", "down"),
    ('{"data": null, "errors": [{"message": "down"}]}', "Error", '[{"message": "down"}]'),
    ('{"content": [{"type": "text", "text": "down"}], "isError": true}', "Error", "down"),
    ('[{"type": "text", "text": "Error executing tool pay: down"}]', "Error", "down"),
    ('{"result": {"error": "down"}}', "Error", "down"),
    ('[{"error": "down"}]', "Error", "down"),
    ("Error: ", "Error", "Error:"),
    ("Expecting value: line 1 column 1 (char 0)", "Error", "Expecting value: line 1 column 1 (char 0)"),
    ("Unterminated string in JSON at position 20", "Error", "Unterminated string in JSON at position 20"),
    ("Unexpected end of JSON input", "Error", "Unexpected end of JSON input"),
]

REFUSALS = [
    "Activity input JSON validation error: Missing key: 'total'",
    "Model tried to call unavailable tool 'pay'. Available tools: look_up.",
    "1 validation error for create_order\ntotal\n  Field required",
    "create_order() missing 1 required positional argument: 'total'",
    "create_order() got an unexpected keyword argument 'colour'",
    "Tool pay not found. Please select a tool that is available.",
    "Unknown tool: pay",
    'There is no tool called "pay".',
    "FunctionNotFoundError: Cannot find the function named pay",
    "Error executing tool: Tool 'pay' arguments validation failed: no total",
    "Unknown tool pay, should be one of: create_order.",
    "Argument total is required",
    "Error: pay is not a valid tool, try one of [create_order].",
    "Error: The requested tool does not exist or is not available.",
    'Error: Requested function "pay" not found.',
    "Error: Argument parsing failed.",
    "Error: Validation failed for input parameters: 1 validation error for PayTool",
    "Error: Received tool input did not match expected schema\n Please fix your mistakes.",
    "Error: Expecting property name enclosed in double quotes: line 1 column 33 (char 32)",
    "Error invoking tool 'pay' with kwargs {'a': 1} with error:\n total: Field required",
    "The tool call arguments are malformed. Arguments must be in JSON format. Please try again.",
    "The tool call with name `pay` is not part of the provided tools, please try again.",
    "Missing required argument(s): ['total']. Please revise the arguments to match the function signature.",
    "Failed to invoke Tool `pay` with parameters {}. Error: pay() missing 1 required positional argument: 'total'",
    "<tool_use_error>Error: No such tool available: pay</tool_use_error>",
    "<tool_use_error>InputValidationError: pay failed due to the following issue</tool_use_error>",
    "MCP error -32602: Invalid arguments for tool pay",
    "Input validation error: 'total' is a required property",
    "ValueError('Invalid arguments for function pay: total: Missing required argument')",
    '{"error": true, "message": "Tool input validation failed for pay", "validationErrors": {}}',
    '{"error": [{"type": "missing", "loc": ["total"], "msg": "Field required"}]}',
    '{"error": "AI_NoSuchToolError: Model tried to call unavailable tool \'pay\'."}',
    '{"error": "Invoking `pay()` failed as no tool with that name is available."}',
]


@pytest.mark.parametrize("text", DATA)
def test_data_that_mentions_errors_is_data(text):
    assert read_result(text) is None


@pytest.mark.parametrize(("text", "kind", "message"), ERRORS)
def test_an_error_gives_its_type_and_message(text, kind, message):
    assert read_result(text) == (False, kind, message)


@pytest.mark.parametrize("text", REFUSALS)
def test_bad_arguments_and_unknown_tools_are_refusals(text):
    assert read_result(text).refusal


@pytest.mark.parametrize(
    "text",
    [
        "Tool execution was not approved.",
        "The tool call was denied.",
        "Error: Tool call was rejected by user.",
        "The tool call `pay` was blocked because it is risky.",
        "Tool call limit exceeded.",
        "Tool not executed - the run has its answer.",
        "Tool call pay with id call_1 did not complete - no result was recorded.",
        "The tool call was interrupted before a result came.",
        "Error: Failed to parse structured output for tool 'Receipt': the total is too high",
    ],
)
def test_a_call_that_was_turned_down_or_skipped_is_declined_even_when_withheld(text):
    error = read_result(text)
    assert error[:2] == read_result(json.dumps(withheld_error(error, "[withheld:0123]")))[:2] == (True, "Declined")


@pytest.mark.parametrize(
    "text", ["Error: Tool pay was not executed: the bank is down", "Error: function call blocked by WAF"]
)
def test_an_error_that_only_sounds_like_a_denial_is_an_error(text):
    assert not read_result(text).refusal


def test_a_call_whose_arguments_could_not_be_read_is_refused():
    assert read_result("Tool call pay with id call_1 could not be executed - arguments were malformed.").refusal


def test_a_flag_makes_any_result_an_error():
    assert read_result("payments are down", flagged=True) == (False, "Error", "payments are down")
    assert read_result('[{"type":"missing","loc":["total"]}]', flagged=True).refusal
    assert read_result("[withheld:0123456789abcdef]", flagged=True) == (False, "Error", "")


@pytest.mark.parametrize("text", ["Error: down", "Unknown tool: pay"])
def test_a_withheld_error_keeps_only_whether_it_was_a_refusal(text):
    error = read_result(text)
    assert read_result(json.dumps(withheld_error(error, "[withheld:0123]"))) == (error.refusal, "Error", "")


@pytest.mark.parametrize(
    ("message", "folded"),
    [
        ("order A-17 is 3 days late", "order <id> is <n> days late"),
        ("no row 550e8400-e29b-41d4-a716-446655440000", "no row <id>"),
        ("timed out after 0.5s at 10.0.0.7:5432", "timed out after <n>s at <n>"),
        ("HTTP 503 from https://pay.example/v1/7?key=x", "HTTP 503 from <url>"),
        ("ann@shop.example has\n no S3 bucket", "<email> has no S3 bucket"),
        ("bad input {'sku': 'lamp'}", "bad input <data>"),
        ("'lamp-01'", "<id>"),
        ("订单1042不存在", "订单<n>不存在"),
    ],
)
def test_folding_takes_out_what_varies(message, folded):
    assert fold(message) == folded


PIECES = ["Error", ": ", "{", "}", "'", '"', "\\", "error", "[", "]", "\n", "(", "ValueError", "tool ", "7", "\ud800"]
KEYS = st.sampled_from(["error", "errors", "status", "message", "type", "text", "code", "result", "ok", "id", "name"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 500, 0.5, "error", "text", "failed", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | VALUES.map(json.dumps) | VALUES.map(repr))
def test_any_result_can_be_read_and_a_flagged_one_is_an_error(text):
    read_result(text)
    assert len(fold(read_result(text, flagged=True).message)) <= 200


def test_a_flagged_result_is_an_error_however_deeply_it_is_nested():
    # Just short of the interpreter's limit, it can be decoded and not encoded again.
    for depth in range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()):
        assert read_result('{"result": ' * depth + '"x"' + "}" * depth, flagged=True).type == "Error"
