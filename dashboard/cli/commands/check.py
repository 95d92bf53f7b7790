import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import asdict, dataclass, field

from dashboard.cli import gates, log_files, report, schema_check
from dashboard.metrics.figures import Figures
from dashboard.metrics.no_reply import only_versions
from dashboard.metrics.offline import by_tool, summarise
from dashboard.text.formatting import counted
from ingest.assess import GroupKey, Profile, assess
from ingest.attempt import Attempt
from ingest.core.execution_record import ExecutionRecord
from ingest.core.judge import WorkBudget
from ingest.core.record import BadRecord
from ingest.runs import reports
from ingest.runs.run import Report
from ingest.series import SeriesKey, tool_id
from ingest.sources.files.logs import BadRow, LogRow

_GATE_FAILED, _BAD_INPUT = 1, 2
_FINDINGS_SHOWN = 10
# Runs are read from requests, which an export has only for the attempts whose bodies were kept.
_OF_RUNS = ("runs", "executions", "execution_errors", "execution_error_rate")
_MOST_WITHOUT_BODIES = 0.1


@dataclass
class Judged:
    attempts: dict[str, Attempt] = field(default_factory=dict)
    series: dict[int, SeriesKey] = field(default_factory=dict)
    groups: dict[int, GroupKey] = field(default_factory=dict)
    reports: dict[str, Report] = field(default_factory=dict)
    tools: set[str] = field(default_factory=set)
    without_bodies: int = 0
    rejected: int = 0


def configure(parser: ArgumentParser) -> None:
    log_files.configure(parser)
    schema_check.configure(parser)
    parser.add_argument("--json", action="store_true", help="print every metric as JSON")
    gates.configure(parser, "the log, or any model, version or tool in it,")


def run(args: Namespace) -> int:
    schemas = schema_check.SchemaCheck(args.rules, args.strict)
    judged = _judge(log_files.entries(args), schemas)
    attempts = list(judged.attempts.values())
    total, models, versions = (_summarise(judged, by) for by in ((), ("model",), ("model", "version")))
    counts = Counter(group for attempt in attempts for group in attempt.group_ids or ())
    findings = [(judged.groups[group], count) for group, count in counts.most_common()]
    parts = [*_parts(models, versions), *(_tools(judged) if args.gates and total[0]["execution_errors"] else ())]
    breaches = list(gates.breaches(args.gates, ("the whole log", total[0]), parts))
    breaches += schemas.failures()
    if args.json:
        answer = {
            "rows": [row.as_dict() for row in versions],
            "total": total[0].as_dict(),
            "findings": [group._asdict() | {"count": count} for group, count in findings],
            "schema_breaches": list(map(asdict, schemas.found)),
        }
        report.print_json(answer | {"rejected": judged.rejected, "breaches": breaches})
    elif attempts:
        report.print_health(versions, total[0])
        _print_findings(findings)
        schemas.print()
    for breach in breaches:
        report.warn(f"Failed: {breach}")
    if judged.rejected or not attempts:
        report.warn(f"{counted(judged.rejected, 'row')} could not be read." if judged.rejected else "No records.")
        return _BAD_INPUT
    return _GATE_FAILED if breaches else 0


def _judge(entries: Iterable[LogRow | BadRow], schemas: schema_check.SchemaCheck) -> Judged:
    judged, profile, arrival = Judged(), Profile(), time.time()
    for index, entry in enumerate(entries):
        try:
            if isinstance(entry, BadRow):
                raise BadRecord(entry.reason)
            stamp = arrival + index / 1e6
            if isinstance(entry.record, ExecutionRecord):
                execution = reports.read(entry.record, profile, stamp)
                judged.reports.setdefault(execution.report.id, execution.report)
                judged.series[execution.report.series_id] = execution.series
                judged.tools.add(execution.tool)
                continue
            item = assess(entry.record, profile, stamp, WorkBudget(), live=False)
        except BadRecord as error:
            judged.rejected += 1
            report.warn(BadRow(entry.log, entry.line, str(error)))
            continue
        schemas.add(item)
        earlier = judged.attempts.get(item.attempt.id)
        if earlier is None or item.attempt.replaces(earlier):
            judged.attempts[item.attempt.id] = item.attempt
            judged.series[item.attempt.series_id] = item.series
            judged.groups |= item.groups or {}
            judged.tools.update(call.name for turn in item.exchange.turns for call in turn.calls)
            judged.tools.update(call.name for choice in item.exchange.choices for call in choice.calls)
            judged.without_bodies += bool(item.record.withheld and item.record.request is None)
    return judged


def _copies(judged: Judged) -> tuple[list[Attempt], list[Report]]:
    """Linking changes them."""
    return list(map(copy, judged.attempts.values())), list(map(copy, judged.reports.values()))


def _summarise(judged: Judged, by: tuple[str, ...]) -> list[Figures]:
    attempts, executions = _copies(judged)
    unknown = _OF_RUNS if judged.without_bodies > _MOST_WITHOUT_BODIES * len(attempts) else ()
    return [row.with_numbers(dict.fromkeys(unknown)) for row in summarise(attempts, judged.series, by, executions)]


def _tools(judged: Judged) -> list[gates.Named]:
    attempts, executions = _copies(judged)
    rows = by_tool(attempts, judged.series, executions)
    ids = {name: tool_id(0, name) for name in sorted(judged.tools)}
    return [(f"the tool {name}", rows[id]) for name, id in ids.items() if id in rows and len(rows) > 1]


def _parts(models: list[Figures], versions: list[Figures]) -> list[gates.Named]:
    """A model is judged as well as its versions, unless one version is all of it."""
    answered = only_versions(versions)
    whole = {(row.labels["model"], row.attempts) for row in answered}
    parts = [row for row in models if (row.labels["model"], row.attempts) not in whole] + answered
    return [(" ".join(row.labels.values()), row) for row in parts] if len(versions) > 1 else []


def _print_findings(findings: list[tuple[GroupKey, int]]) -> None:
    if findings:
        print("\nMost common findings:")
    for group, count in findings[:_FINDINGS_SHOWN]:
        where = " ".join(filter(None, (group.kind, group.tool, group.path)))
        cause = f" ({group.cause})" if group.cause else ""
        print(f"{count:>8,}  {report.plain(where + cause)}")
