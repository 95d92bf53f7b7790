"""The limits on what ingest takes. docs/limits.md lists them for users."""

BODY_BYTES = 64 * 2**20
RECORDS_PER_REQUEST = 10_000
# Memory as `sources.memory` estimates it: for one record, and for the records that are decoded together.
RECORD_MEMORY = 200 * 2**20
PART_MEMORY = 64 * 2**20
TRIES_PER_CHAIN = 1_000
CALLS_PER_INFERRED_CHAIN = 10
STEPS_PER_NAMED_RUN = 1_000
# Where many attempts look alike, a new one is compared with this many before and after it.
NEIGHBOURS_PER_KEY = 200
OPEN_FAILURES_PER_PROMPT = 2_000
# Single calls and executions are ranked by cost or duration only among this many of a period's newest.
RANKED_ROWS = 100_000
KEPT_BODY_BYTES = 256 * 2**10
KEPT_DEPTH = 150
HEALTHY_BODIES_PER_HOUR = 3
# A project's default budget for bodies and tool definitions, and what each group keeps while it is over it.
BODY_BUDGET_BYTES = 2 * 2**30
BODIES_PER_MINUTE_OVER_BUDGET = 3

# Past these, a project's new names have what exploded in them folded into "(other)".
NEW_SERIES_PER_DAY = 2_000
NEW_GROUPS_PER_DAY = 5_000
NEW_ERROR_GROUPS_PER_DAY = 5_000
NEW_TOOLS_PER_DAY = 5_000
NEW_TOOLSETS_PER_DAY = 20_000
