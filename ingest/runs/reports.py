"""From an execution record to its report. No database is needed."""

from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import xxhash

from ingest.assess import Profile, stored_id
from ingest.attempt import Outcome
from ingest.core.cache import memoised
from ingest.core.execution_record import ExecutionRecord
from ingest.core.tool_results import ResultError, read_result
from ingest.runs import keys, outcomes, steps
from ingest.runs.outcomes import ErrorKey
from ingest.runs.run import Report
from ingest.series import UNKNOWN, SeriesKey, name_id, storable, tool_id
from ingest.sources.timestamps import epoch_seconds

_READ_LENGTH = 2_000


class ParsedReport(NamedTuple):
    report: Report
    series: SeriesKey
    tool: str
    error: ErrorKey | None


def read(record: ExecutionRecord, profile: Profile, arrival: float) -> ParsedReport:
    """Raises BadRecord if its timestamp cannot be read."""
    project_id = profile.project_id
    series, series_id = _series(project_id, record.environment, record.release, record.region)
    at = epoch_seconds(record.timestamp) if record.timestamp else arrival - (record.duration_ms or 0) / 1000
    call_id, trace_id, run_id = map(stored_id, (record.tool_call_id, record.trace_id, record.run_id))
    report = Report(
        stored_id(record.id) or _made_up_id(record, arrival),
        datetime.fromtimestamp(at, UTC),
        series_id,
        tool_id(project_id, record.tool),
        Outcome.DATA,
        entered=not record.may_be_refusal,
        duration_ms=record.duration_ms,
        source=stored_id(record.source),
        attempt_id=stored_id(record.attempt_id),
        call_key=keys.of_call(call_id) if call_id else None,
        trace_key=keys.of_trace(trace_id) if trace_id else None,
        run_key=keys.of_run(run_id) if run_id else None,
    )
    key = None
    if error := _error_of(record):
        report.outcome = outcomes.of_error(error, error.message)
        report.error_id, key = outcomes.error_group(project_id, profile.masker, error.type, error.message)
    if record.tool.startswith(steps.OUTPUT_TOOLS) and record.may_be_refusal:
        report.outcome = Outcome.NO_EXECUTION
    return ParsedReport(report, series, record.tool, key)


@memoised
def _series(project_id: int, *labels: str | int | None) -> tuple[SeriesKey, int]:
    key = SeriesKey(UNKNOWN, UNKNOWN, UNKNOWN, *(storable("" if name is None else str(name)) for name in labels))
    return key, name_id(project_id, *key)


def _error_of(record: ExecutionRecord) -> ResultError | None:
    if record.error is None or record.error == "":
        return None
    kind, text = (None, record.error) if isinstance(record.error, str) else (record.error.type, record.error.message)
    message = (text or "")[:_READ_LENGTH]
    error = read_result(f"{kind}: {message}" if kind else message, True)
    assert error
    return error._replace(type=kind, message=message) if kind else error


def _made_up_id(record: ExecutionRecord, arrival: float) -> str:
    """With no time and no call id, two executions of a tool can have equal records."""
    text = repr(msgspec.structs.astuple(record)) + ("" if record.timestamp or record.tool_call_id else repr(arrival))
    return xxhash.xxh3_128_hexdigest(text.encode(errors="backslashreplace"))
