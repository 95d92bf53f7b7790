"""The guard on its own, with replies in every format cut at random."""

import gzip
import json
import random
from types import SimpleNamespace

import pytest

from ingest.core.formats.reader import read
from ingest.core.judge import usable_calls
from ingest.core.record import Record
from ingest.core.verdict import Verdict
from tests.ingest.core.formats import wire as scenes
from tests.ingest.core.formats.wire import FORMATS, GOOD, PARSED_FORMATS, Scene, calling, chat_chunk
from tests.sdk.wire import amazon_frame, sse
from toolvitals import faults
from toolvitals.encoding.events import amazon_events, line_events, sse_events
from toolvitals.repair import guard, judging

ORDER = ("create_order", json.loads(GOOD))
STRING, COMMA, RANGE = (f'{{"sku": "A-7", "quantity": {end}}}' for end in ('"2"', "2,", '"2-3"'))
AS_TEXT = f'<tool_call>{{"name": "create_order", "arguments": {STRING}}}</tool_call>'


def several(*arguments, **fields):
    return Scene(calls=[(f"c{n}", "create_order", text) for n, text in enumerate(arguments)], **fields)


REPAIRED = {
    "coerced": (calling(STRING, text="雨 One moment."), [ORDER]),
    "broken": (calling(COMMA), [ORDER]),
    "among healthy calls": (several(GOOD, STRING, GOOD, STRING), [ORDER] * 4),
    "in text": (Scene(text=f"On it.\n{AS_TEXT}\n{AS_TEXT}"), [ORDER] * 2),
}
LEFT_ALONE = {
    "healthy": several(GOOD, GOOD, text="雨 One moment."),
    "text": Scene(text="It is in stock."),
    "needs a guess": calling(RANGE),
    "one of two needs a guess": several(STRING, RANGE),
    "truncated": calling(STRING, cut=True),
    "an example": Scene(text=f"For example:\n{AS_TEXT}"),
}


def framed(wire, events):
    if wire == "bedrock":
        return [amazon_frame(*next(iter(event.items()))) for event in events]
    if wire == "ollama":
        return [json.dumps(event, ensure_ascii=False).encode() + b"\n" for event in events]
    return sse(events, named=wire in ("anthropic", "responses")) + [b"data: [DONE]\n\n"] * (wire == "chat")


def cut_at_random(data, rng):
    cuts = sorted(rng.sample(range(len(data) + 1), min(len(data), rng.choice([1, 4, 40]))))
    return [piece for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True) if (piece := data[start:end])]


class Reply:
    """A reply on its way through a guard."""

    def __init__(self, wire, request, *, streamed=True, encoding="", rescue=True):
        self.request, self.wire, self.streamed, self.is_marked = request, wire, streamed, False
        kind = "application/vnd.amazon.eventstream" if wire == "bedrock" else "text/event-stream"
        attempt = SimpleNamespace(
            request=json.dumps(request).encode(),
            fields={"url": "http://127.0.0.1/"},
            settings=SimpleNamespace(rescue_text_calls=rescue),
            content_type=kind if streamed else "application/json",
            encoding=encoding,
            reply_size=0,
            release=lambda: None,
            mark_repaired=lambda rescued: setattr(self, "is_marked", True),
        )
        self.guard = guard.for_reply(attempt)

    def through(self, pieces):
        self.guard.start(pieces := iter(pieces), {})
        return b"".join(iter(lambda: self.guard.read(pieces), b""))

    def exchange(self, data):
        if not self.streamed:
            return read(Record(request=self.request, response=json.loads(data)))
        if self.wire == "bedrock":
            return read(Record(request=self.request, chunks=amazon_events(data)))
        events = line_events(data) if self.wire == "ollama" else sse_events(data)[0]
        return read(Record(request=self.request, chunks=events.value))

    def calls(self, data):
        return [(call.name, call.arguments) for call in usable_calls(self.exchange(data), Verdict("ok"))]


def random_stream(wire, scene, rng):
    return b"".join(framed(wire, scenes.streamed(wire, scene, lambda text: cut_at_random(text, rng)).chunks))


@pytest.mark.parametrize(
    ("wire", "case"),
    [(wire, case) for wire in FORMATS for case in REPAIRED if case != "broken" or wire not in PARSED_FORMATS],
)
def test_any_split_of_a_stream_gives_the_app_the_same_calls_as_the_whole_reply(wire, case):
    (scene, calls), rng = REPAIRED[case], random.Random(case)
    record = scenes.whole(wire, scene)
    whole = Reply(wire, record.request, streamed=False)
    repaired = whole.through(cut_at_random(json.dumps(record.response).encode(), rng))
    assert (whole.calls(repaired), whole.is_marked) == (calls, True)
    assert whole.exchange(repaired).choices[0].text == scene.text.partition("\n<")[0]
    for _ in range(10):
        reply = Reply(wire, record.request)
        repaired = reply.through(cut_at_random(random_stream(wire, scene, rng), rng))
        assert (reply.calls(repaired), reply.is_marked) == (calls, True)
        assert reply.exchange(repaired).choices[0].text == scene.text


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize("case", ["coerced", "among healthy calls", "in text"])
def test_a_stream_that_comes_a_frame_at_a_time_is_repaired_as_if_it_came_at_once(wire, case):
    scene, calls = REPAIRED[case]
    record = scenes.streamed(wire, scene)
    reply = Reply(wire, record.request)
    repaired = reply.through(framed(wire, record.chunks))
    assert (reply.calls(repaired), reply.exchange(repaired).choices[0].text) == (calls, scene.text)


@pytest.mark.parametrize("wire", FORMATS)
@pytest.mark.parametrize("case", LEFT_ALONE)
def test_a_healthy_or_unrepairable_reply_passes_byte_for_byte(wire, case):
    scene, rng = LEFT_ALONE[case], random.Random(case)
    record = scenes.whole(wire, scene)
    bodies = [(False, json.dumps(record.response, indent=1).encode())]
    for streamed, data in bodies + [(True, random_stream(wire, scene, rng)) for _ in range(5)]:
        reply = Reply(wire, record.request, streamed=streamed)
        assert (reply.through(cut_at_random(data, rng)), reply.is_marked) == (data, False)


@pytest.mark.parametrize("wire", FORMATS)
def test_a_stream_that_breaks_anywhere_gives_its_bytes_and_then_its_error(wire):
    rng = random.Random(1)
    record = scenes.streamed(wire, calling(STRING, text="One moment."))
    data = b"".join(framed(wire, record.chunks[:-1])).removesuffix(b"data: [DONE]\n\n")
    for end in rng.sample(range(len(data)), 20):

        def pieces(end=end):
            yield data[:end]
            raise ConnectionError

        reply, received = Reply(wire, record.request), b""
        reply.guard.start(source := pieces(), {})
        with pytest.raises(ConnectionError):
            while piece := reply.guard.read(source):
                received += piece
        assert (received, reply.is_marked) == (data[:end], False)


def timeline(reply, frames):
    """For each piece that the app gets, how many frames had come."""
    arrived = []
    reply.guard.start(pieces := (arrived.append(frame) or frame for frame in frames), {})
    return [(len(arrived), piece) for piece in iter(lambda: reply.guard.read(pieces), b"")]


@pytest.mark.parametrize("wire", FORMATS)
def test_text_flows_at_once_even_where_it_spells_a_call(wire):
    record = scenes.streamed(wire, Scene(text=AS_TEXT))
    frames = framed(wire, record.chunks)
    assert timeline(Reply(wire, record.request), frames)[:10] == list(enumerate(frames[:10], 1))


def test_a_valid_call_goes_on_as_soon_as_the_next_one_starts():
    record = scenes.streamed("chat", several(GOOD, STRING), lambda text: [text[:9], text[9:]] if text else [])
    frames = framed("chat", record.chunks)
    assert timeline(Reply("chat", record.request), frames)[:3] == [
        (1, frames[0]),
        (2, frames[1]),
        (5, b"".join(frames[2:5])),
    ]


def test_arguments_that_change_after_they_have_gone_on_are_left_alone():
    opening = {"index": 0, "id": "c", "function": {"name": "create_order", "arguments": GOOD}}
    again = {"index": 0, "function": {"arguments": GOOD}}
    events = [chat_chunk(tool_calls=[opening]), chat_chunk(content="Hm"), chat_chunk("tool_calls", tool_calls=[again])]
    data, reply = b"".join(framed("chat", events)), Reply("chat", scenes.request("chat", Scene()))
    assert (reply.through([data]), reply.is_marked) == (data, False)


@pytest.mark.parametrize(
    "bend",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n\n", b"\n"),
        lambda data: data.replace(b"\n\n", b"\n\n: keep-alive\n\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"data: [DONE]\n\n", b""),
        lambda data: data.replace(b'"tool_calls": [{"index": 1', b'"tool_calls": [{"index": 0'),
    ],
)
def test_the_ways_in_which_relays_bend_a_stream_do_not_stop_repair(bend):
    rng, scene = random.Random(1), several(STRING, COMMA)
    reply = Reply("chat", scenes.request("chat", scene))
    assert reply.calls(reply.through(cut_at_random(bend(random_stream("chat", scene, rng)), rng))) == [ORDER] * 2


def test_a_stream_with_an_unreadable_event_passes_through():
    frames = framed("chat", (record := scenes.streamed("chat", calling(STRING))).chunks)
    frames.insert(3, b"data: {oops\n\n")
    assert Reply("chat", record.request).through(frames) == b"".join(frames)


def test_a_stream_of_several_gzip_members_is_repaired():
    record = scenes.streamed("chat", calling(STRING))
    data = b"".join(map(gzip.compress, framed("chat", record.chunks)))
    reply = Reply("chat", record.request, encoding="gzip")
    assert reply.calls(reply.through(cut_at_random(data, random.Random(1)))) == [ORDER]


def test_calls_in_text_are_left_alone_unless_asked_for_or_where_the_provider_keeps_the_reply():
    record = scenes.whole("responses", Scene(text=AS_TEXT))
    for rescue, fields in ((False, {}), (True, {"store": True})):
        data = json.dumps(record.response | fields).encode()
        assert Reply("responses", record.request, streamed=False, rescue=rescue).through([data]) == data


def test_requested_json_is_repaired_in_a_whole_reply_only():
    scene, wanted = Scene(text="<think>Easy.</think>{'a': 1,}"), {"response_format": {"type": "json_object"}}
    record = scenes.whole("chat", scene)
    repaired = Reply("chat", record.request | wanted, streamed=False).through([json.dumps(record.response).encode()])
    assert json.loads(repaired)["choices"][0]["message"]["content"] == '<think>Easy.</think>{"a":1}'
    data, reply = random_stream("chat", scene, random.Random(1)), Reply("chat", record.request | wanted)
    assert (reply.through([data]), reply.is_marked) == (data, False)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("failing", ["judged", "decode", "usable_calls"])
def test_a_fault_of_ours_passes_the_original_through(monkeypatch, streamed, failing):
    monkeypatch.setattr(judging, failing, None)
    record = scenes.whole("anthropic", scene := calling(STRING))
    data = random_stream("anthropic", scene, random.Random(1)) if streamed else json.dumps(record.response).encode()
    reply = Reply("anthropic", record.request, streamed=streamed)
    assert (reply.through([data[:300], data[300:]]), reply.is_marked) == (data, False)
    assert faults._said
    faults._said.clear()


def interaction(step, rng):
    """A Gemini interaction with one step, whole and as a stream."""
    body = {"object": "interaction", "model": "m", "status": "requires_action" if "name" in step else "completed"}
    if "name" in step:
        opening = step | {"arguments": {}}
        deltas = [{"type": "arguments_delta", "arguments": piece} for piece in cut_at_random(STRING, rng)]
    else:
        opening, deltas = {"type": "model_output"}, [{"type": "text", "text": p} for p in cut_at_random(AS_TEXT, rng)]
    events = [
        {"event_type": "interaction.created", "interaction": body | {"status": "in_progress"}},
        {"event_type": "step.start", "index": 0, "step": opening},
        *({"event_type": "step.delta", "index": 0, "delta": delta} for delta in deltas),
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": body},
    ]
    return json.dumps(body | {"steps": [step]}).encode(), b"".join(sse(events))


@pytest.mark.parametrize("stored", [False, True])
def test_an_interaction_is_repaired_and_gets_rescued_calls_unless_the_provider_keeps_it(stored):
    request, rng = scenes.request("responses", Scene()) | {"input": "Two of A-7.", "store": stored}, random.Random(1)
    call = {"type": "function_call", "id": "c", "name": "create_order", "arguments": json.loads(STRING)}
    text = {"type": "model_output", "content": [{"type": "text", "text": AS_TEXT}]}
    for step in [call, text] * 5:
        for streamed, data in enumerate(interaction(step, rng)):
            reply = Reply("interactions", request, streamed=streamed)
            calls = reply.calls(reply.through(cut_at_random(data, rng)))
            assert calls == ([] if stored and step is text else [ORDER])
