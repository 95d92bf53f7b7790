"""The `tool` decorator: what it records, what it leaves alone, and which call it ties an execution to."""

import asyncio
import inspect
import json
import threading
import typing

import httpx2
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.trace import SpanKind

import toolvitals
from ingest.core.tool_results import as_text, read_result
from tests.sdk import frameworks
from tests.sdk.clients import CHAT, post
from tests.sdk.loopback import GOOD
from tests.sdk.wire import TOOL, Reply, chat
from toolvitals.capture import recent
from toolvitals.delivery import sender

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"]
WHOLE = [*PATHS, "/v1beta/models/g:generateContent", "/model/nova/converse"]
STREAMED = [*PATHS, "/v1beta/models/g:streamGenerateContent", "/model/nova/converse-stream"]


@toolvitals.tool(TOOL)
def order(total: "float", note: str = "") -> str:
    """Places an order."""
    return f"Ordered for {total}"


@toolvitals.tool
def fails(error, api_key=""):
    raise error


def failed(collector, error, **arguments):
    with pytest.raises(type(error)) as raised:
        fails(error, **arguments)
    assert raised.value is error
    return collector.executions()[-1].get("error")


def ask(*arguments, name=TOOL):
    """Records a reply with a call for each of these arguments, and gives the calls' ids."""
    response = chat(Reply(GOOD), "gpt-4o", False)
    calls = [{"id": Reply().call_id, "function": {"name": name, "arguments": one}} for one in arguments]
    response["choices"][0]["message"]["tool_calls"] = calls
    toolvitals.record(request=CHAT, response=response)
    return [call["id"] for call in calls]


def tied(collector):
    return [execution.get("tool_call_id") for execution in collector.executions()]


def test_without_init_a_tool_only_runs():
    assert order(3) == "Ordered for 3"


def test_a_tool_keeps_its_name_signature_annotations_and_docstring():
    assert (order.__name__, order.__doc__) == ("order", "Places an order.")
    assert list(inspect.signature(order).parameters) == ["total", "note"]
    assert typing.get_type_hints(order) == {"total": float, "note": str, "return": str}


def test_an_execution_has_its_labels_and_duration_and_none_of_its_data(collector):
    with toolvitals.context(release="v7", run_id="run-1"):
        order(3, note="for Wilhelmina")
    [execution] = collector.executions()
    assert (execution["tool"], execution["release"], execution["run_id"]) == (TOOL, "v7", "run-1")
    assert execution["duration_ms"] >= 0 and "error" not in execution
    assert "Wilhelmina" not in collector.everything() and "Ordered" not in collector.everything()


def test_every_kind_of_function_can_be_a_tool(collector):
    class Shop:
        @toolvitals.tool
        def method(self):
            return 1

        @toolvitals.tool()
        @staticmethod
        def static():
            return 2

        @toolvitals.tool(name="named")
        @classmethod
        async def coroutine(cls):
            return 3

        @toolvitals.tool
        def generator(self):
            yield 4
            raise KeyError("late")

    assert inspect.iscoroutinefunction(Shop.coroutine)
    items = Shop().generator()
    assert [Shop().method(), Shop().static(), asyncio.run(Shop.coroutine()), next(items)] == [1, 2, 3, 4]
    with pytest.raises(KeyError):
        next(items)
    seen = [(execution["tool"], "error" in execution) for execution in collector.executions()]
    assert sorted(seen) == [("generator", True), ("method", False), ("named", False), ("static", False)]


def test_a_frameworks_tool_object_is_left_alone(caplog):
    made = object()
    assert toolvitals.tool(made) is made and "below the framework's decorator" in caplog.text


def test_an_exception_is_recorded_and_passes_through(collector):
    assert failed(collector, TimeoutError("too slow")) == {"type": "TimeoutError", "message": "too slow"}


def test_an_exception_that_cannot_be_printed_keeps_its_type(collector):
    class Odd(Exception):
        __str__ = None

    assert failed(collector, Odd()) == {"type": "Odd", "message": ""}


def test_a_cancelled_tool_is_not_blamed(collector):
    @toolvitals.tool
    async def slow():
        await asyncio.Event().wait()

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(slow(), 0.001))
    assert [execution.get("error") for execution in collector.executions()] == [None]


def test_a_pause_for_approval_is_no_execution(collector):
    from pydantic_ai import ApprovalRequired

    with pytest.raises(ApprovalRequired):
        fails(ApprovalRequired())
    assert collector.executions() == []


@pytest.mark.parametrize(
    "message",
    [
        "cannot reach postgres://shop:hunter2hunter2@db/orders",
        "401 for url: https://pay.example/v1/charge?code=hunter2hunter2&x=1",
        "Max retries exceeded with url: /v1/charge?code=hunter2hunter2 (Caused by a timeout)",
        "sent {'Authorization': 'Bearer hunter2hunter2'}",
        "sent Authorization: Bearer hunter2hunter2",
        "login failed: user=shop password=hunter2hunter2",
        "the key from-the-environment is wrong",
        "the key from-an-argument is wrong",
    ],
)
def test_an_exceptions_secrets_stay_in_the_app(collector, monkeypatch, message):
    monkeypatch.setenv("PAYMENTS_API_KEY", "from-the-environment")
    sent = failed(collector, OSError(message), api_key="from-an-argument")["message"]
    assert "[removed]" in sent and sent[:4] == message[:4]
    assert "hunter2" not in sent and "from-" not in sent


def test_without_prompts_only_an_exceptions_type_is_sent(collector):
    toolvitals.init(collector.url, "ingest-key", send_prompts=False)
    assert failed(collector, KeyError("Wilhelmina")) == {"type": "KeyError"}


def test_before_send_sees_an_execution_with_the_tags_of_its_model_call(collector):
    toolvitals.init(collector.url, "ingest-key", before_send=lambda record: None if "tags" in record else record)
    with toolvitals.context(tenant="clinic"):
        ask(GOOD)
    order(399)
    order(5)
    assert tied(collector) == [None]


@pytest.mark.parametrize(("path", "stream"), [(path, False) for path in WHOLE] + [(path, True) for path in STREAMED])
def test_an_execution_is_tied_to_its_call_in_every_format(collector, provider, path, stream):
    replies = [Reply(GOOD), Reply('{"total": 5}')]
    provider.will(*replies)
    for _ in replies:
        post(provider.url, CHAT | {"stream": stream, "input": "Hi", "contents": [], "max_tokens": 9}, path)
    order(399.0)
    [execution] = collector.executions()
    assert execution["attempt_id"] == collector.records()[0]["id"]
    has_ids = "/api/chat" not in path and "/models/" not in path
    assert execution.get("tool_call_id") == (replies[0].call_id if has_ids else None)


def test_a_tool_that_starts_before_the_stream_ends_is_tied(collector, provider):
    provider.will(reply := Reply(GOOD))
    with httpx2.stream("POST", provider.url + PATHS[0], json=CHAT | {"stream": True}, verify=False) as response:
        frames = response.iter_bytes()
        next(frames)
        order(399)
    assert tied(collector) == [reply.call_id]


def test_parallel_calls_are_told_apart_by_their_arguments(collector):
    _refused, coerced, first, twin = ask("{}", '{"total": "5"}', GOOD, GOOD)
    for total in (399, 5, 399):
        order(total)
    assert tied(collector) == [first, coerced, twin]


def test_a_tool_that_is_run_again_answers_the_same_call(collector):
    ask("{}")
    [call] = ask(GOOD)
    order(399)
    order(399)
    assert tied(collector) == [call, call]


@pytest.mark.parametrize("label", ["session_id", "run_id"])
def test_edited_arguments_do_not_tie_an_execution_to_another_users_call(collector, label):
    with toolvitals.context(**{label: "a"}):
        ask("{}")
    with toolvitals.context(**{label: "b"}):
        edited = ask(GOOD)
        order(5)
    assert tied(collector) == edited


def test_a_tool_that_a_queue_runs_with_stale_labels_is_tied_by_its_arguments(collector):
    with toolvitals.context(session_id="a"):
        calls = ask(GOOD)
    with toolvitals.context(session_id="stale"):
        order(399)
    assert tied(collector) == calls


def test_arguments_that_do_not_fit_the_function_may_be_a_refusal(collector):
    with pytest.raises(TypeError):
        order(note="No total")
    with pytest.raises(TypeError):
        fails(TypeError("Its own"))
    assert [execution.get("may_be_refusal") for execution in collector.executions()] == [True, None]


def test_concurrent_runs_with_the_same_call_keep_their_own(collector):
    async def in_task(function, *arguments):
        return await asyncio.create_task(asyncio.to_thread(function, *arguments))

    async def run(asked):
        [call] = await in_task(ask, GOOD)
        await asked.wait()
        with toolvitals.context(run_id=call):
            await in_task(order, 399)

    async def main():
        asked = asyncio.Barrier(5)
        await asyncio.gather(*(run(asked) for _ in range(5)))

    asyncio.run(main())
    assert tied(collector) == [execution["run_id"] for execution in collector.executions()]
    assert len(set(tied(collector))) == 5


def test_a_worker_thread_and_a_prefixed_name_are_tied(collector):
    calls = ask(GOOD, name=f"shop-{TOOL}")
    worker = threading.Thread(target=order, args=[399])
    worker.start()
    worker.join()
    assert tied(collector) == calls and collector.executions()[0]["tool"] == f"shop-{TOOL}"


def test_the_replies_that_are_kept_are_bounded(collector, monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 5_000)
    for _ in range(30):
        ask(GOOD)
    assert 4_000 < sum(reply.size for reply in recent.replies.now()) <= 5_000


@pytest.mark.parametrize("status", [404, 503])
def test_a_server_that_takes_no_executions_still_gets_every_attempt(collector, monkeypatch, status):
    monkeypatch.setattr(sender, "QUEUE_RECORDS", 10)
    collector.refuses = lambda records: status if "tool" in records[0] else None
    for _ in range(5):
        ask(GOOD)
        for _ in range(10):
            order(399)
        toolvitals.flush(0.01)
    collector.refuses = lambda records: 404 if "tool" in records[0] else None
    assert len(collector.records()) == 5 and "Toolvitals-Dropped" not in collector.everything()


def test_records_carry_the_active_trace_unless_the_app_names_one(collector):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("app")
    with tracer.start_as_current_span("request") as span:
        ask(GOOD)
        order(399)
        with toolvitals.context(trace_id="mine"):
            ask(GOOD)
    ask(GOOD)
    with tracer.start_as_current_span("chat", kind=SpanKind.CLIENT) as alone:
        ask(GOOD)
    trace, own = (f"{one.get_span_context().trace_id:032x}" for one in (span, alone))
    sent = [(record.get("trace_id"), record.get("own_trace")) for record in collector.records()]
    assert sent == [(trace, None), ("mine", None), (None, None), (own, True)]
    assert collector.executions()[0]["trace_id"] == trace


def test_a_trace_that_may_hold_only_one_try_does_not_keep_retries_apart(collector):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("app")
    span, chat = tracer.start_as_current_span, {"gen_ai.operation.name": "chat"}
    with span("chat", attributes=chat):
        ask(GOOD)
        with span("POST", kind=SpanKind.CLIENT, attributes={"http.request.method": "POST"}):
            ask(GOOD)
    with TracerProvider(ALWAYS_OFF, shutdown_on_exit=False).get_tracer("app").start_as_current_span("chat"):
        ask(GOOD)
    with span("request"), span("chat", kind=SpanKind.CLIENT, attributes=chat):
        ask(GOOD)
    assert [record.get("own_trace") for record in collector.records()] == [True, True, True, None]


@pytest.mark.parametrize(
    ("result", "sent"),
    [
        ("Ordered for Wilhelmina", None),
        ("Error: RuntimeError('Wilhelmina has no card')", ["error"]),
        ("1 validation error for Wilhelmina", ["error", "refusal"]),
    ],
)
def test_a_withheld_result_says_only_whether_it_was_an_error_or_a_refusal(collector, result, sent):
    toolvitals.init(collector.url, "ingest-key", send_prompts=False)
    toolvitals.record(request={"messages": [{"role": "tool", "content": result}]}, response={})
    content = collector.only()["request"]["messages"][0]["content"]
    assert (list(json.loads(content)) if content.startswith("{") else None) == sent
    assert "Wilhelmina" not in collector.everything() and "Runtime" not in collector.everything()


@pytest.mark.parametrize("app", [frameworks.openai_agents, frameworks.langgraph, frameworks.pydantic_ai])
def test_a_framework_offers_a_watched_tool_unchanged_and_its_runs_are_tied(collector, provider, app):
    calls = [Reply(GOOD), Reply(GOOD)]
    provider.will(Reply(text="No."), *calls, Reply(text="Done."))
    for function in (frameworks.order, toolvitals.tool(TOOL)(frameworks.order)):
        asyncio.run(app(provider.url, function))
    assert provider.received[0]["tools"] == provider.received[1]["tools"]
    assert tied(collector) == [call.call_id for call in calls]


def test_results_written_as_user_text_keep_their_headings_and_tools_when_withheld(collector):
    toolvitals.init(collector.url, "ingest-key", send_prompts=False)
    task = "New task:\nServe Wilhelmina."
    crash = f"{task}\nError:\nError executing tool '{TOOL}' with arguments {{}}: OSError: Wilhelmina\n"
    called = f"Calling tools:\n[{{'id': 'c1', 'function': {{'name': '{TOOL}', 'arguments': 'Wilhelmina'}}}}]"
    texts = [("user", task), ("user", crash), ("assistant", called), ("user", "Error:\nUnknown tool 'Wilhelmina'.")]
    tools = [*CHAT["tools"], {"function": {"name": as_text.ANSWER_TOOL}}]
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in texts]
    toolvitals.record(request={"messages": messages, "tools": tools}, response={})
    task, crash, called, refusal = (one["content"][0]["text"] for one in collector.only()["request"]["messages"])
    error = crash.removeprefix(f"{task}\nError:\n")
    assert (read_result(error).refusal, as_text.BLAMED_TOOL.match(error)[1]) == (False, TOOL)
    assert as_text.QUOTED_CALL.findall(called) == [("c1", TOOL)]
    assert read_result(refusal.removeprefix("Error:\n")).refusal
    assert "Wilhelmina" not in collector.everything()
