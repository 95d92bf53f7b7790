"""OpenInference's spans of the OpenAI Agents SDK for JavaScript, which differ from those in Python."""

import json

from tests.ingest.otlp.exports import START, send, span, traces
from tests.records import GOOD, ORDER, chat

CALL_ID = "call_3777e0aced12d1a3cb891dbc"
QUESTION = {"type": "message", "role": "user", "content": "Order a lamp"}


def model_span(number, sent, reply, **flattened):
    values = {"input.value": json.dumps(sent), "output.value": json.dumps(reply)}
    return span({"openinference.span.kind": "LLM"} | values | flattened, number, start=2 * (number - 1))


def response(*output):
    tools = [{"type": "function", "name": "create_order", "parameters": ORDER}]
    return {"object": "response", "status": "completed", "model": "gpt-4o", "tools": tools, "output": output}


def test_its_own_names_for_calls_and_results_link_a_run(api):
    call = {"type": "function_call", "name": "create_order", "arguments": GOOD}
    result = {"type": "function_call_result", "callId": CALL_ID, "output": {"type": "text", "text": "Error: down"}}
    answer = {"type": "message", "content": [{"type": "output_text", "text": "Sorry."}]}
    first = model_span(1, [QUESTION], response(call | {"call_id": CALL_ID}))
    send(api, traces(first, model_span(2, [QUESTION, call | {"callId": CALL_ID}, result], response(answer))))
    total = api.total()
    assert (total["runs"], total["executions"], total["execution_errors"], total["broken_history"]) == (1, 1, 1, 0)


def test_a_completion_in_a_list_counts_once_with_the_sdks_record(api):
    record = chat("a", timestamp=START)
    record["response"]["id"] = "chatcmpl-2fc67fd7fb1a14ac10726ec2"
    api.send(record)
    flattened = {"llm.model_name": "gpt-4o", "llm.output_messages.0.message.content": "Ordered."}
    send(api, traces(model_span(1, [QUESTION], [record["response"]], **flattened)))
    assert api.total()["attempts"] == 1
