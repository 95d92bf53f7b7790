"""The same chains, runs and metrics as the server's, over attempts held in memory."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from dashboard.metrics.definitions import PUBLIC_METRICS, compute, readable
from dashboard.metrics.figures import Figures
from dashboard.rollups import latency
from dashboard.rollups.measures import MEASURES, QUANTITIES, quantities_of
from ingest.attempt import Attempt
from ingest.chains import inference, roles
from ingest.runs.assembly import Assembly
from ingest.runs.run import Execution, Report
from ingest.series import SeriesKey


def summarise(
    attempts: Collection[Attempt],
    series: Mapping[int, SeriesKey],
    by: Sequence[str] = (),
    reports: Collection[Report] = (),
) -> list[Figures]:
    """A row for each value of the dimensions in `by`. It links the attempts in place; their ids must differ."""
    executions = link(attempts, series, reports)
    if not by:
        return [Figures(_numbers(attempts, executions))]
    labels = {id: tuple(getattr(key, name) for name in by) for id, key in series.items()}
    grouped: dict[tuple[str, ...], tuple[list[Attempt], list[Execution]]] = defaultdict(lambda: ([], []))
    for attempt in attempts:
        grouped[labels[attempt.series_id]][0].append(attempt)
    for execution in executions:
        grouped[labels[execution.series_id]][1].append(execution)
    return [Figures(_numbers(*grouped[key]), dict(zip(by, key, strict=True))) for key in sorted(grouped)]


def by_tool(
    attempts: Collection[Attempt], series: Mapping[int, SeriesKey], reports: Collection[Report]
) -> dict[int, Figures]:
    """The error rate of each tool, by its id. It links the attempts in place."""
    failed = defaultdict(list)
    for execution in link(attempts, series, reports):
        failed[execution.tool_id].append(execution.error_id is not None)
    return {id: Figures({"execution_error_rate": sum(each) / len(each)}) for id, each in failed.items()}


def link(
    attempts: Collection[Attempt], series: Mapping[int, SeriesKey], reports: Collection[Report] = ()
) -> list[Execution]:
    """Marks the attempts as the rollup job would, and gives their executions."""
    deployments = defaultdict(lambda: ("", ""), {id: (key.environment, key.release) for id, key in series.items()})
    assembly = Assembly(deployments)
    assembly.add(attempts, reports)
    assembly.mark_failures()
    inference.match(attempts, attempts, deployments)
    for chain in roles.chains(attempts):
        roles.assign(chain)
    return [*(one for _, executions in assembly.runs() for one in executions), *assembly.executions_in_no_run()]


def _numbers(attempts: Collection[Attempt], executions: Collection[Execution]) -> dict[str, float | None]:
    by_flags: dict[int, dict[str, float]] = defaultdict(lambda: dict.fromkeys(QUANTITIES, 0))
    sums: dict[str, float] = dict.fromkeys(latency.COLUMNS, 0)
    for attempt in attempts:
        totals = by_flags[attempt.flags]
        for quantity, amount in quantities_of(attempt).items():
            totals[quantity] += amount
        if attempt.latency_ms is not None:
            sums[latency.column_of(attempt.latency_ms)] += 1
    for name, measure in MEASURES.items():
        sums[name] = readable(name, sum(total[measure.sums] for bits, total in by_flags.items() if measure.holds(bits)))
    sums |= {"executions": len(executions), "execution_errors": sum(one.error_id is not None for one in executions)}
    return compute(sums, PUBLIC_METRICS)
