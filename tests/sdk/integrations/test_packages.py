import itertools

import pytest

from tests.sdk.apps import APPS
from tests.sdk.clients import KEY


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.name)
def test_each_try_is_recorded_once_in_order_from_one_origin(app, provider, collector):
    app.play(provider)

    records = collector.records()
    assert [record["request"] for record in records] == provider.received
    assert len({record["origin"] for record in records}) == 1
    for earlier, later in itertools.pairwise(records):
        assert earlier["timestamp"] + earlier["latency_ms"] / 1000 < later["timestamp"]
    for record, step in zip(records, app.script, strict=True):
        if isinstance(step, int):
            assert record["error"]["status"] == step
    assert "error" not in records[-1]
    assert records[-1].get("response") or records[-1]["chunks"]
    assert not any(record.keys() & {"chain_id", "attempt"} for record in records)
    assert KEY not in collector.everything()
    calls = {record["call_id"] for record in records}
    if app.one_call:
        assert calls == {records[0]["id"]}
    elif 500 not in app.script or "instructor" not in app.name:
        assert len(calls) == len(records)
