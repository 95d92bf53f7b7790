from django.db import migrations

from ingest.storage import sql

_KEYS = {
    "totals": [],
    "latency": [],
    "groups": ["group_id"],
    "tools": ["tool_id"],
    "tries": ["try", "after_bit"],
    "executions": ["tool_id"],
    "durations": ["tool_id"],
    "errors": ["tool_id", "error_id"],
}
# For each new partition: the one that it adds up, its bucket and its series.
_PARTITIONS = {
    "week": ("day", "date_trunc('week', bucket, time_zone)", "series_id"),
    "overall_day": ("day", "bucket", "0"),
    "overall_hour": ("hour", "bucket", "0"),
}


def add_partitions(*_: object) -> None:
    for rollup, own_keys in _KEYS.items():
        keys = ["project_id", *own_keys]
        sums = [name for name in sql.columns(rollup) if name not in ("grain", "bucket", "series_id", *keys)]
        # A week's count could overflow an int4.
        sql.run(f"ALTER TABLE {rollup} {', '.join(f'ALTER {name} TYPE float8' for name in sums)}")
        for name, (finer, bucket, series) in _PARTITIONS.items():
            sql.run(
                f"""CREATE TABLE IF NOT EXISTS {rollup}_by_{name} PARTITION OF {rollup} FOR VALUES IN ('{name}')
                        WITH (fillfactor = 90);
                    INSERT INTO {rollup} (grain, bucket, series_id, {", ".join(keys + sums)})
                    SELECT '{name}', {bucket}, {series}, {", ".join(keys)},
                        {", ".join(f"nullif(sum({one}), 0)" for one in sums)}
                    FROM {rollup}_by_{finer} JOIN (SELECT id, time_zone FROM project) zones ON id = project_id
                    GROUP BY 2, 3, {", ".join(keys)} ORDER BY project_id, 2, 3"""
            )
        sql.run(f"ANALYZE {', '.join(f'{rollup}_by_{name}' for name in ('minute', 'hour', 'day', *_PARTITIONS))}")


class Migration(migrations.Migration):
    dependencies = [("rollups", "0008_delivered_calls")]

    operations = [migrations.RunPython(add_partitions)]
