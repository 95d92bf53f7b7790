"""A selection of attempts, streamed out a batch at a time."""

from collections.abc import Iterator
from typing import Any

from dashboard.metrics import evidence, samples
from dashboard.metrics.samples import Selection
from ingest.encoding import to_json
from ingest.naming import DIMENSIONS

COLUMNS = (
    *("id", "timestamp", *DIMENSIONS, "outcome", "findings", "repair", "input_tokens", "output_tokens", "cost_usd"),
    *("latency_ms", "chain_id", "attempt", "chain_state", "session_id", "trace_id"),
)


def lines(selection: Selection) -> Iterator[bytes]:
    """JSON Lines of records, which ingest, `check` and `trial` read back."""
    for batch in samples.each(selection, 100):
        described = evidence.describe(selection.scope.project, batch, with_bodies=True)
        yield b"".join(to_json(sample.as_record()) + b"\n" for sample in described)


def rows(selection: Selection) -> Iterator[list[Any]]:
    for batch in samples.each(selection, 1000):
        for sample in evidence.describe(selection.scope.project, batch):
            summary = sample.summary()
            parts = ((f["kind"], f["tool"], f["path"], f["message"]) for f in summary["findings"])
            summary["findings"] = "; ".join(" ".join(filter(None, part)) for part in parts)
            yield [summary[name] for name in COLUMNS]
