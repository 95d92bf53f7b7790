"""A long stream is skimmed, unless a hook needs every event. Both ways must send the same record."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolvitals.encoding.encode import encode
from toolvitals.encoding.events import line_events, sse_events
from toolvitals.encoding.raw import RawRecord
from toolvitals.settings import Settings

SECRET = "sk-hush-hush-hush"
TEXTS = ["plain", "", 'a "quote"\n', "订单", "\\"]


def chat(n):
    delta = {"content": TEXTS[n % len(TEXTS)]}
    return {"id": "c", "error": "", "choices": [{"index": 0, "delta": delta, "finish_reason": None}], "pad": f"x{n}"}


def responses(n):
    return {"type": "response.output_text.delta", "sequence_number": n, "data": TEXTS[n % len(TEXTS)], "p": -n / 7}


def lines_of(make):
    return [json.dumps(make(n), ensure_ascii=n % 2 == 0).encode() for n in range(120)]


def as_sse(lines):
    return b"".join(b"event: x\ndata: %s\n\n" % line for line in lines)


def record(reply, before_send=None):
    attempt = RawRecord(Settings("", "", {}, True, before_send), b"", {"id": "1"})
    attempt.status, attempt.parts, attempt.headers = 200, [reply], {"authorization": f"Bearer {SECRET}"}
    return json.loads(encode(attempt).decode())


def sent(reply):
    skimmed = record(reply)
    assert skimmed == record(reply, before_send=lambda whole: whole)
    return skimmed["chunks"]


def test_only_the_first_and_last_events_of_each_ordinary_stream_are_parsed():
    lines = lines_of(chat) + lines_of(responses) * 2
    for stream in (sse_events(as_sse(lines), skim=True)[0], line_events(b"\n".join(lines), skim=True)):
        assert len(stream.value) == 2
        assert json.loads(stream.source) == [json.loads(line) for line in lines]


def test_a_stream_that_is_cut_in_an_event_is_skimmed_too():
    lines = lines_of(chat)
    stream, _ = sse_events(as_sse(lines)[:-20], skim=True)
    assert stream.is_skimmed
    assert json.loads(stream.source) == [json.loads(line) for line in lines[:-1]]


def test_a_stream_of_deeply_nested_events_is_sent_whole():
    assert len(sent(as_sse([b'{"a":' * 400 + b"1" + b"}" * 400] * 120))) == 120


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (chat, {"error": f"bad key {SECRET}"}),
        (responses, {"type": "error", "data": SECRET}),
        (responses, {"response": {"tools": [{"authorization": SECRET}]}}),
        (responses, {"data": "hush" * 600}),
    ],
)
def test_secrets_and_media_in_the_middle_of_a_stream_stay_in_the_app_however_they_are_spelled(make, change, everywhere):
    lines = lines_of(lambda n: make(n) | change if everywhere and 0 < n < 110 else make(n))
    lines[20] = json.dumps(make(0) | change).encode()
    lines[30] = lines[20].replace(b"error", rb"err\u006fr").replace(b"hush", rb"hu\u0073h")
    chunks = sent(as_sse(lines))
    assert len(chunks) == len(lines)
    assert "hush" not in json.dumps(chunks)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([lines_of(chat), lines_of(responses)]),
    st.sampled_from([as_sse, b"\n".join]),
    st.sampled_from([10, 12, 60]),
    st.integers(0, 120),
    st.integers(0, 2),
    st.sampled_from([b"", b'"', b"\\", b"\\u", b"\t", b"\xff", b"0", b".", b"-", b"x", b",", b"}", b" "]),
)
def test_a_damaged_event_costs_no_other_event(lines, layout, number, at, length, damage):
    damaged = lines[number][:at] + damage + lines[number][at + length :]
    chunks = sent(layout([*lines[:number], damaged, *lines[number + 1 :]]))
    assert chunks[:number] + chunks[number + 1 - len(lines) :] == [
        json.loads(line) for line in lines[:number] + lines[number + 1 :]
    ]
