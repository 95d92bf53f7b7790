from ingest.sources import chat


def test_each_call_of_a_rebuilt_history_gets_one_result_by_its_id_or_else_in_order():
    calls = [chat.tool_call(name, "pay", "{}") for name in ("a", "twice", "b", "twice", None)]
    results = [chat.tool_result(name, text) for name, text in (("b", "1"), ("twice", "2"), ("unknown", "3"))]

    _, *answers = chat.paired([{"role": "assistant", "tool_calls": calls}, *results])

    assert [answer["tool_call_id"] for answer in answers] == ["b", "twice", "a", "twice", "no_id_0_4"]
    assert [answer["content"][:14] for answer in answers] == ["1", "2", "3", chat.NOT_CAPTURED, chat.NOT_CAPTURED]
