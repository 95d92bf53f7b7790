"""A selection of attempts or runs, streamed out a batch at a time."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from typing import Any

from dashboard.metrics.scope import Scope
from dashboard.samples import detail, runs, search
from dashboard.samples.search import Selection
from ingest.encoding import to_json
from ingest.models import Group
from ingest.series import DIMENSIONS

COLUMNS = (
    *("id", "timestamp", *DIMENSIONS, "outcome", "findings", "repair", "input_tokens", "output_tokens", "cost_usd"),
    *("latency_ms", "chain_id", "attempt", "chain_state", "session_id", "trace_id", "handled"),
)
RUN_COLUMNS = (
    *("id", "timestamp", *DIMENSIONS, "ending", "failed", "looping", "steps", "retries", "executions"),
    *("execution_errors", "tools", "failed_tools", "duration_ms", "cost_usd", "unpriced", "session_id", "trace_id"),
    "run_id",
)
REGRESSION_CASES = 200
_BATCHES_SEARCHED = 20
# A case stands alone: the other tries of its chain are not in the set.
_OF_THE_CHAIN = ("chain_id", "attempt")


def lines(selection: Selection) -> Iterator[bytes]:
    """JSON Lines of records, which ingest, `check` and `trial` read back."""
    for batch in search.each(selection, 100):
        for sample in detail.each_with_bodies(selection.scope.project, batch):
            yield to_json(sample.as_record()) + b"\n"


def regression_set(scope: Scope, group: Group) -> Iterator[bytes]:
    """JSON Lines of the group's newest records that have a request, each request once."""
    seen: set[bytes] = set()
    for batch in islice(search.each(Selection(scope, group_ids=[group.pk], kept_only=True), 100), _BATCHES_SEARCHED):
        for sample in detail.each_with_bodies(scope.project, batch):
            record = {name: value for name, value in sample.as_record().items() if name not in _OF_THE_CHAIN}
            if record.get("request") and (key := sha256(to_json(record["request"], sort=True)).digest()) not in seen:
                seen.add(key)
                yield to_json(record) + b"\n"
                if len(seen) == REGRESSION_CASES:
                    return


def rows(selection: Selection) -> Iterator[list[Any]]:
    """The values of COLUMNS."""
    for batch in search.each(selection, 1000):
        for sample in detail.describe(selection.scope.project, batch):
            attempt, labels = sample.attempt, (getattr(sample.series, name) for name in DIMENSIONS)
            parts = ((one.kind, one.tool, one.path, one.message) for one in sample.findings)
            findings = "; ".join(" ".join(filter(None, part)) for part in parts)
            yield [
                *(attempt.id, attempt.at, *labels, sample.outcome, findings, sample.repair),
                *(attempt.input_tokens, attempt.output_tokens, sample.cost_usd, attempt.latency_ms),
                *(sample.chain_id, sample.number, sample.chain_state, attempt.session_id, attempt.trace_id),
                sample.handled,
            ]


def run_rows(selection: runs.RunSelection) -> Iterator[list[Any]]:
    """The values of RUN_COLUMNS."""
    for summary in runs.each(selection):
        run, labels = summary.run, (getattr(summary.series, name) for name in DIMENSIONS)
        yield [
            *(run.id, run.at, *labels, run.ending, run.failed, run.looping, summary.steps, run.retries),
            *(run.executions, run.execution_errors, "; ".join(summary.tools), "; ".join(summary.failed_tools)),
            *(run.duration_ms, summary.cost_usd, run.unpriced, run.session_id, run.trace_id, run.name),
        ]
