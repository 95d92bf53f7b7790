import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ingest.core.cache import Cache
from ingest.core.formats import tool_lists
from ingest.core.formats.reader import read
from ingest.sources import native
from tests.ingest.core.formats.wire import calling, whole
from tests.records import chat

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["tools", "name", "é"]), inner),
    max_leaves=8,
)


def offering(name):
    record = chat("one")
    record["request"]["tools"] = [{"type": "function", "function": {"name": name}}]
    return json.dumps(record).encode()


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["model", "tools", "toolConfig", "messages"]), JSON), st.sampled_from([None, 1]))
def test_a_request_reads_the_same_the_first_time_and_the_next(body, indent):
    text = json.dumps({"request": body, "response": {}}, indent=indent).encode()
    for _ in range(2):
        assert msgspec.json.encode(native.decode(text).request) == msgspec.json.encode(body)


@pytest.mark.parametrize("odd", ["\ud83d", float("inf")])
def test_tools_that_only_the_standard_decoder_takes_are_read(odd):
    record = chat("one")
    record["request"]["tools"][0]["extra"] = odd
    assert native.decode(json.dumps(record).encode()).request == record["request"]


def test_a_repeated_list_is_decoded_once():
    first, again, other = (native.decode(offering(name)).request["tools"] for name in ("a", "a", "b"))
    assert first is again and first != other


def test_so_is_a_list_inside_bedrocks_tool_config():
    text = msgspec.json.encode(replace(whole("bedrock", calling()), id="one"))
    first, again = (native.decode(text) for _ in range(2))
    assert first.request["toolConfig"] is again.request["toolConfig"]
    assert read(again).toolset is read(whole("bedrock", calling())).toolset


def test_a_forgotten_list_is_never_taken_for_another(monkeypatch):
    monkeypatch.setattr(tool_lists, "_cache", Cache(5_000))
    for name in [f"tool_{n % 17}" for n in range(200)]:
        assert list(read(native.decode(offering(name))).toolset.tools) == [name]
