"""The rollup tables, each defined by one query over signed attempt rows.

The job runs that query on new changes and adds the result in. Reads run it on attempts, for the ends of a period that
no whole bucket covers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from dashboard.rollups import latency
from dashboard.rollups.measures import MEASURES, QUANTITIES
from ingest.storage.queries import changes
from ingest.storage.queries.changes import ATTEMPTS, Source


@dataclass(frozen=True, eq=False)
class Rollup:
    name: str
    # Besides the project, series and bucket.
    keys: tuple[str, ...]
    # All are whole numbers, held as floats because these cannot overflow.
    columns: Mapping[str, str]
    # A FROM clause over `signed`, which has the source's queued columns, `sign` and `bucket`.
    rows: str
    # Which rows matter. Spell it as a partial index does, where there is one.
    only: str = "true"
    minutes_kept: timedelta = timedelta(hours=26)
    source: Source = ATTEMPTS

    @property
    def key_list(self) -> str:
        """The primary key's columns, except the grain and the bucket."""
        return ", ".join(("project_id", "series_id", *self.keys))

    def select(self, rows: str, bucket: str, columns: Sequence[str]) -> str:
        signed = f"(SELECT {bucket} AS bucket, * FROM {rows} rows WHERE {self.only}) signed"
        keys = f"bucket, {self.key_list}"
        sums = ", ".join(f"({self.columns[name]})::float8 AS {name}" for name in columns)
        return f"SELECT {keys}, {sums} FROM {self.rows.format(signed=signed)} GROUP BY {keys}"


def _grouped(keys: str, sums: str) -> str:
    """Many attempts have the same keys, so group them before the many filtered sums."""
    return f"""(SELECT project_id, series_id, bucket, {keys}, {sums} FROM {{signed}}
                GROUP BY project_id, series_id, bucket, {keys}) alike"""


def _where(total: str, test: str) -> str:
    return f"sum({total}) FILTER (WHERE {test})"


_QUANTITIES = ", ".join(f"sum(sign * ({sql}))::float8 AS all_{name}" for name, (sql, _) in QUANTITIES.items())
TOTALS = Rollup(
    "totals",
    (),
    {name: _where(f"all_{measure.sums}", measure.test) for name, measure in MEASURES.items()},
    _grouped(
        "flags, more_flags",
        _QUANTITIES,
    ),
    # Long enough to replay an alert rule over the last week.
    minutes_kept=timedelta(days=8),
)


def _histogram(name: str, histogram: latency.Histogram, column: str, source: Source, *keys: str) -> Rollup:
    grouped = ", ".join(("project_id", "series_id", "bucket", *keys))
    return Rollup(
        name,
        keys,
        {bin: _where("count", f"bin = {index}") for index, bin in enumerate(histogram.columns)},
        f"""(SELECT {grouped}, {histogram.bin_sql(column)} AS bin, sum(sign)::float8 AS count FROM {{signed}}
             GROUP BY {grouped}, bin) alike""",
        only=f"{column} IS NOT NULL",
        source=source,
    )


LATENCY = _histogram("latency", latency.OF_ATTEMPTS, "latency_ms", ATTEMPTS)
GROUPS = Rollup(
    "groups",
    ("group_id",),
    {
        "attempts": "sum(sign)",
        "handled": _where("sign", MEASURES["handled"].test),
        "unanswered_calls": _where("sign", MEASURES["unanswered_calls"].test),
        "repairable": _where("sign", MEASURES["repairable"].test),
        "unpriced_failures": _where("sign", MEASURES["unpriced_failures"].test),
        "failed_cost_usd": _where("sign * cost", MEASURES["failed_cost_usd"].test),
    },
    "{signed}, unnest(group_ids) AS group_id",
    only="group_ids IS NOT NULL",
)
TOOLS = Rollup(
    "tools",
    ("tool_id",),
    {
        "offered": _where("count", "tokens IS NOT NULL"),
        "called": _where("count", "tool_id = ANY(called_ids) OR tool_id = ANY(faulty_ids)"),
        "failed": _where("count", "tool_id = ANY(faulty_ids)"),
        "definition_tokens": "sum(count::float8 * tokens)",
        "definition_cost_usd": "sum(token_cost * tokens)",
    },
    _grouped(
        "toolset_id, called_ids, faulty_ids",
        "sum(sign)::int AS count, sum(sign * round(input_cost / greatest(input_tokens, 1))) AS token_cost",
    )
    # A tool that was called without being offered, or whose request is not known, has no tokens.
    + """ LEFT JOIN LATERAL (SELECT tool_ids, tokens AS sizes FROM toolset WHERE id = toolset_id) offers ON true,
        LATERAL (
            SELECT unnest(tool_ids) AS tool_id, unnest(sizes) AS tokens
            UNION ALL SELECT DISTINCT used, NULL::int FROM unnest(called_ids || faulty_ids) used
            WHERE (called_ids || faulty_ids <@ tool_ids) IS NOT TRUE AND (used = ANY(tool_ids)) IS NOT TRUE
        ) tool""",
    only=MEASURES["responses"].test,
)
LAST_TRY_TOLD_APART = 10
TRIES = Rollup(
    "tries",
    ("try", "after_bit"),
    {
        "attempts": "sum(sign)",
        "rescues": _where("sign", MEASURES["rescues"].test),
        "unpriced_retries": _where("sign", MEASURES["unpriced_retries"].test),
        "retry_cost_usd": _where("sign * cost", MEASURES["retry_cost_usd"].test),
    },
    f"""{{signed}}, LATERAL (SELECT least(coalesce(position, number), {LAST_TRY_TOLD_APART}) AS try,
                                    coalesce(after_kind, 0) AS after_bit) retry""",
    only=MEASURES["retries"].test,
)
EXECUTIONS = Rollup(
    "executions",
    ("tool_id",),
    {"executions": "sum(sign)", "execution_errors": _where("sign", "error_id IS NOT NULL")},
    "{signed}",
    minutes_kept=TOTALS.minutes_kept,
    source=changes.EXECUTIONS,
)
DURATIONS = _histogram("durations", latency.OF_EXECUTIONS, "duration_ms", changes.EXECUTIONS, "tool_id")
EXECUTION_ERRORS = Rollup(
    "errors",
    ("tool_id", "error_id"),
    {"execution_errors": "sum(sign)"},
    "{signed}",
    only="error_id IS NOT NULL",
    source=changes.EXECUTIONS,
)
ROLLUPS = (TOTALS, LATENCY, GROUPS, TOOLS, TRIES, EXECUTIONS, DURATIONS, EXECUTION_ERRORS)
