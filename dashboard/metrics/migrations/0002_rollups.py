from django.db import migrations

TOTAL_SUMS = """
    input_tokens output_tokens tokens retry_tokens cost_usd retry_cost_usd failed_cost_usd wasted_cost_usd
    recovered_retry_cost_usd wasted_retry_cost_usd spared_retry_cost_usd priced_chain_cost_usd chain_cost_squares
"""
TOTAL_COUNTS = """
    attempts unchecked checked provider_errors responses call_attempts healthy failures bad_replies parse_failures
    schema_failures empty_responses repairable unrepairable tool_offers tool_calls no_calls parallel_attempts
    parallel_successes parallel_failures graded passed chains first_try_chains missed_first_tries recovered_chains
    lost_chains repairable_lost_chains priced_successes retries rescues wasted_retries spared_retries priced
    unpriced unpriced_failures unpriced_retries unpriced_spared_retries estimated priced_chains provider_error
    refused empty_response truncated malformed_json call_in_text missing_call unknown_tool bad_call_id wrong_type
    missing_required enum_violation unexpected_property constraint_violation rejected_by_app duplicate_call
    call_loop broken_history tool_error risky_argument sensitive_call needs_review first_attempts first_checked
    first_responses first_call_attempts first_tool_offers first_tool_calls first_failures first_bad_replies
    first_provider_errors first_parse_failures first_schema_failures first_empty_responses first_unrepairable
    first_refused first_truncated first_call_in_text first_missing_call first_unknown_tool
"""


def rollup(name: str, keys: dict[str, str], sums: str, counts: str) -> str:
    columns = [f"{key} {kind} NOT NULL" for key, kind in keys.items()]
    columns += [f"{column} float8" for column in sums.split()] + [f"{column} int4" for column in counts.split()]
    # A partition for each grain keeps a long period's few rows together on disk.
    return f"""
        CREATE TABLE {name} (
            project_id int8 NOT NULL, bucket timestamptz NOT NULL, series_id int8 NOT NULL, {", ".join(columns)},
            grain text NOT NULL, PRIMARY KEY ({", ".join(("project_id", "bucket", "series_id", *keys, "grain"))})
        ) PARTITION BY LIST (grain);
    """ + "".join(
        f"CREATE TABLE {name}_by_{grain} PARTITION OF {name} FOR VALUES IN ('{grain}') WITH (fillfactor = 90);"
        for grain in ("minute", "hour", "day")
    )


class Migration(migrations.Migration):
    dependencies = [("metrics", "0001_initial")]
    operations = [
        migrations.RunSQL(
            [
                rollup("totals", {}, TOTAL_SUMS, TOTAL_COUNTS),
                rollup("latency", {}, "", " ".join(f"bin_{n}" for n in range(128))),
                rollup("groups", {"group_id": "int8"}, "failed_cost_usd", "attempts repairable unpriced_failures"),
                rollup("tools", {"tool_id": "int8"}, "definition_tokens definition_cost_usd", "offered called failed"),
                rollup(
                    "tries", {"try": "int4", "after_bit": "int4"}, "retry_cost_usd", "attempts rescues unpriced_retries"
                ),
            ]
        )
    ]
