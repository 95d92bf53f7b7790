import base64
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sdk.wire import amazon_frame
from toolvitals.encoding.events import Body, amazon_events, array_prefix, sse_events

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
events = st.lists(st.fixed_dictionaries({"text": st.text(max_size=8), "n": st.integers()}), max_size=5)


def cut(data, frames):
    """A prefix of the stream, and how many of its frames are whole."""
    whole = data.draw(st.integers(0, len(frames)))
    rest = frames[whole][: data.draw(st.integers(0, len(frames[whole]) - 6))] if whole < len(frames) else b""
    return b"".join(frames[:whole]) + rest, whole


@quick
@given(events, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 1]), st.sampled_from(["", " "]), st.data())
def test_sse_gives_the_whole_events_however_it_is_laid_out_or_cut(sent, newline, indent, space, data):
    def frame(event):
        lines = [f"data:{space}{line}" for line in json.dumps(event, indent=indent, ensure_ascii=False).split("\n")]
        return newline.join([": keep-alive", "event: x", *lines, "", ""]).encode()

    stream, whole = cut(data, [frame(event) for event in sent])
    assert sse_events(stream)[0].value == sent[:whole]


@quick
@given(events, st.data())
def test_an_amazon_stream_gives_its_whole_messages(sent, data):
    stream, whole = cut(data, [amazon_frame("delta", event) for event in sent])
    assert amazon_events(stream) == [{"delta": event} for event in sent[:whole]]


@quick
@given(events, st.data())
def test_a_cut_array_gives_its_whole_items(sent, data):
    stream, whole = cut(data, [f",{json.dumps(event)}    ".encode() for event in sent])
    assert array_prefix("[" + stream.decode()[1:]) == sent[:whole]


def test_invoke_model_events_are_unwrapped():
    frame = amazon_frame("chunk", {"bytes": base64.b64encode(b'{"type": "message_stop"}').decode()})
    assert amazon_events(frame) == [{"type": "message_stop"}]


def test_events_without_blank_lines_between_them_are_read():
    assert sse_events(b'data: {"a": 1}\ndata: ping\ndata: {"b": 2}\ndata: [DONE]\n') == (
        Body([{"a": 1}, {"b": 2}, "[DONE]"]),
        True,
    )
