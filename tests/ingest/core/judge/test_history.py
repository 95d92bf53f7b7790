import hashlib
import json

import pytest

from ingest.chains.keys import link_keys, reply_key
from ingest.core.formats.reader import read
from ingest.core.record import Record
from tests.ingest.core.formats.wire import FORMATS, GOOD, Scene, calling, kinds_of, verdict_of, whole

ASK = ("user", "Order two of A-7.")
FIRST, SECOND = ("call_1", "create_order", GOOD), ("call_2", "create_order", '{"quantity":2,"sku":"A-7"}')
STOCK = ("call_3", "check_stock", '{"sku": "A-7"}')


def step(call, result):
    return [("assistant", [call]), ("tool", call, result)]


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hidden(call):
    canonical = json.dumps(json.loads(call[2]), sort_keys=True, separators=(",", ":"))
    return *call[:2], json.dumps({"withheld": digest(canonical)})


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize(
    ("turns", "kinds"),
    [
        ([*step(FIRST, "busy"), *step(SECOND, "busy")], {"call_loop"}),
        ([*step(hidden(FIRST), "[withheld:0]"), *step(hidden(SECOND), "[withheld:0]")], {"call_loop"}),
        ([*step(FIRST, "10%"), *step(SECOND, "60%")], set()),
        ([*step(FIRST, "busy"), *step(STOCK, "4"), *step(SECOND, "busy")], set()),
        ([*step(STOCK, "4"), *step(STOCK, "4")], set()),
        ([("assistant", [FIRST, STOCK]), ("tool", STOCK, "4"), ("tool", FIRST, "[]")], set()),
        ([("assistant", [FIRST, STOCK]), ("tool", STOCK, "4")], {"broken_history"}),
        ([("tool", STOCK, "4")], {"broken_history"}),
        (step(STOCK, '{"error": {"message": "down"}}'), {"tool_error"}),
        (step(STOCK, "An error occurred while running the tool."), {"tool_error"}),
        (step(hidden(STOCK), '{"error": "[withheld:0]"}'), {"tool_error"}),
        (step((*FIRST[:2], "{}"), "An error occurred while running the tool."), set()),
        (step(STOCK, "Unknown tool: check_stock"), set()),
        (step(STOCK, '{"error": null, "log": {"error": "old"}}'), set()),
        ([("assistant", [FIRST, STOCK]), ("tool", FIRST, '{"error": "x"}'), ("tool", STOCK, "4")], {"tool_error"}),
        ([*step(STOCK, '{"error": "down"}'), ("assistant", "It is down."), ("user", "Order anyway.")], set()),
    ],
)
def test_the_history_gives_the_same_warnings_in_every_format(wire, turns, kinds):
    assert kinds_of(whole(wire, calling(turns=[ASK, *turns]))) == kinds


def test_an_empty_result_names_its_tool_and_survives_an_error():
    record = whole("chat", Scene(turns=[ASK, *step(STOCK, " ")]))
    findings = verdict_of(Record(request=record.request, error={"status": 400})).findings
    assert [(f.kind, f.tool, f.cause) for f in findings[1:]] == [("broken_history", "check_stock", "empty_result")]


def run_of(steps):
    calls = [(f"step_{n}", "check_stock", json.dumps({"sku": f"B-{n}"})) for n in range(steps)]
    return [turn for n, call in enumerate(calls) for turn in step(call, f"{n} left")]


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (step(FIRST, '{"error": "down"}'), "tool_error"),
        ([("assistant", [FIRST, STOCK]), ("tool", STOCK, "4")], "broken_history"),
        ([*step(STOCK, "4"), ("tool", FIRST, "done")], "broken_history"),
        ([*step(FIRST, "busy"), *step(SECOND, "busy")], "call_loop"),
    ],
)
def test_a_warning_belongs_to_the_step_that_introduced_it(wire, fault, kind):
    assert kinds_of(whole(wire, calling(turns=[ASK, *fault]))) == {kind}
    for steps in (1, 5):
        assert kinds_of(whole(wire, calling(turns=[ASK, *fault, *run_of(steps)]))) == set()


def test_a_silent_tool_early_in_a_long_run_warns_at_one_step():
    turns = [ASK, *step(STOCK, ""), *run_of(59)]
    found = [kinds_of(whole("chat", calling(turns=turns[: 3 + 2 * n]))) for n in range(60)]
    assert found == [{"broken_history"}] + [set()] * 59


def test_a_result_that_comes_some_steps_after_its_call_has_that_call():
    turns = [ASK, ("assistant", [FIRST, STOCK]), ("tool", STOCK, "4"), *run_of(2), ("tool", FIRST, '{"error": "x"}')]
    findings = verdict_of(whole("chat", calling(turns=turns))).findings
    assert [(f.kind, f.tool) for f in findings] == [("tool_error", "create_order")]


def test_an_older_turn_that_trimming_broke_is_found():
    trimmed = [("tool", STOCK, "4"), *run_of(3)]
    assert kinds_of(whole("chat", calling(turns=[("system", "Be brief."), *trimmed]))) == {"broken_history"}
    rejected = Record(request=whole("chat", Scene(turns=[ASK, *trimmed])).request, error={"status": 400})
    assert kinds_of(rejected) == {"provider_error", "broken_history"}


@pytest.mark.parametrize(("name", "kinds"), [("check_stock", {"tool_error"}), ("notes.txt", set())])
@pytest.mark.parametrize("content", ["Error: the index is down", {"error": "down"}])
def test_a_result_is_read_beside_its_own_tools_name_in_gemini(name, content, kinds):
    result = json.dumps({"name": name, "content": content})
    assert kinds_of(whole("gemini", calling(turns=[ASK, *step(STOCK, result)]))) == kinds


def keys(wire, scene):
    return link_keys(read(whole(wire, scene)))


def reply(wire, scene):
    return reply_key(read(whole(wire, scene)))


def test_a_fallback_to_another_format_has_the_same_prompt():
    scene = Scene(turns=[ASK, *step(STOCK, "4 left")])
    (prompt,) = {keys(wire, scene).prompt for wire in FORMATS}
    assert -(2**63) <= prompt < 2**63


def test_other_words_tools_images_or_stored_turns_make_another_prompt():
    def with_image(data):
        record = whole("chat", Scene())
        record.request["messages"][0]["content"] = [{"type": "image_url", "image_url": {"url": f"data:;base64,{data}"}}]
        return record

    records = [whole("chat", scene) for scene in (Scene(), Scene(tools={}), Scene(turns=[("user", "Other.")]))]
    records += [with_image("AAAA"), with_image("BBBB"), whole("responses", Scene())]
    records[-1].request["previous_response_id"] = "resp_1"
    assert len({link_keys(read(record)).prompt for record in records}) == len(records)


@pytest.mark.parametrize("wire", FORMATS)
def test_feedback_on_a_call_points_at_its_attempt_even_with_rewritten_arguments(wire):
    failed = calling('{"sku": 7}')
    rewritten = ("call_1", "create_order", '{"INVALID_JSON": "x"}')
    retry = keys(wire, calling(turns=[ASK, *step(rewritten, "Fix it."), ("user", "Try again.")]))
    assert (retry.feedback, retry.echo) == (keys(wire, failed).prompt, reply(wire, failed))
    assert retry.echo != reply(wire, Scene(calls=[STOCK]))


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize("quoted", ["Not JSON", f"[withheld:{digest('Not JSON')}]"])
def test_feedback_on_text_points_at_its_attempt(wire, quoted):
    failed = Scene(text="Not JSON")
    retry = keys(wire, Scene(turns=[ASK, ("assistant", quoted), ("user", "JSON only.")]))
    assert (retry.feedback, retry.echo, retry.nudge) == (keys(wire, failed).prompt, reply(wire, failed), None)


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize("before", [[ASK], [ASK, *step(STOCK, "4")]])
@pytest.mark.parametrize("tail", [[("user", "Answer.")], [("system", "Answer.")], [("assistant", ""), ("user", "Go")]])
def test_a_nudge_after_an_empty_reply_points_at_its_attempt(wire, before, tail):
    assert keys(wire, Scene(turns=before + tail)).nudge == keys(wire, Scene(turns=before)).prompt


def test_a_nudge_merged_into_the_last_message_is_found():
    record = whole("anthropic", Scene())
    record.request["messages"][0]["content"].append({"type": "text", "text": "Answer."})
    assert link_keys(read(record)).nudge == keys("anthropic", Scene()).prompt


def test_a_first_request_continues_nothing_and_no_request_has_no_prompt():
    first = keys("chat", Scene(turns=[("system", "Be brief."), ASK]))
    assert (first.feedback, first.echo, first.nudge) == (None, None, None)
    assert link_keys(read(Record(response=whole("chat", calling()).response))).prompt is None


def test_results_without_ids_break_the_history_only_where_the_provider_refuses_them():
    turns = [ASK, ("assistant", [FIRST, STOCK]), ("tool", FIRST, "Placed"), ("tool", STOCK, "4")]
    record = whole("chat", calling(turns=turns))
    for message in record.request["messages"]:
        message.pop("tool_call_id", None)
    assert kinds_of(record) == set()
    assert "broken_history" in kinds_of(Record(request=record.request, error={"status": 400}))
