"""Spans and log events that wait for each other, and recent calls that another span may yet describe.

Text is masked before it gets here, and `prune` deletes everything within the hour.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction

from ingest.encoding import compress, to_json, unpack
from ingest.sources.otlp import identity
from ingest.sources.otlp.calls import TracedCall
from ingest.sources.otlp.identity import TimedCall
from ingest.sources.otlp.telemetry import Event, Span
from ingest.storage import sql

KEPT_FOR = timedelta(hours=1)

_SPAN = ""
_TIMED_CALLS = msgspec.json.Decoder(list[TimedCall])


def part_name(event: Event) -> str:
    """The same for an event that is sent again, and for its masked copy."""
    return f"{event.name}@{event.time!r}#{event.position}"


def keep(project_id: int, parts: Sequence[Span] | Sequence[Event]) -> None:
    """Commit a part before looking for the others: of two that arrive at once, one then finds the other."""
    sql.bound(
        """WITH kept AS (
               INSERT INTO otlp_part (project_id, span, name, data)
               SELECT %(project)s, * FROM unnest(%(spans)b::text[], %(names)b::text[], %(data)b::bytea[])
               ORDER BY 2, 3 ON CONFLICT DO NOTHING
           ) SELECT""",
        {
            "project": project_id,
            "spans": [part.key for part in parts],
            "names": [part_name(part) if isinstance(part, Event) else _SPAN for part in parts],
            "data": [compress(to_json(part)) for part in parts],
        },
    )


def spans(project_id: int, keys: Collection[str]) -> dict[str, Span]:
    return {key: Span(**unpack(data)) for key, data in _parts(project_id, keys, "name = ''")}


def events(project_id: int, keys: Collection[str]) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for key, data in _parts(project_id, keys, "name <> ''"):
        found[key].append(Event(**unpack(data)))
    return found


def _parts(project_id: int, keys: Collection[str], condition: str) -> list[tuple[str, bytes]]:
    # OFFSET keeps it to one look-up for each span, whatever the statistics of this ever-changing table say.
    query = f"""SELECT key, data FROM unnest(%(keys)s::text[]) AS sent (key), LATERAL (
                    SELECT data FROM otlp_part WHERE project_id = %(project)s AND span = key AND {condition} OFFSET 0
                ) parts"""
    return sql.rows(query, {"project": project_id, "keys": list(keys)}) if keys else []


def pair(project_id: int, calls: Sequence[TracedCall]) -> None:
    """As `identity.pair`, also with the calls of earlier exports."""
    with transaction.atomic():
        # This commit need not wait for the disk, since the attempts' own commit follows. Planning the look-up costs
        # more than running it, so one plan is kept. It must not be a scan, chosen while the table was small.
        sql.bound(
            """SELECT set_config('synchronous_commit', 'off', true), set_config('enable_seqscan', 'off', true),
                      set_config('plan_cache_mode', 'force_generic_plan', true),
                      pg_advisory_xact_lock(hashtext('toolvitals.otlp'), %(project)s::int)""",
            {"project": project_id},
        )
        changed = identity.pair(calls, _nearby(project_id, calls))
        sql.bound(
            """WITH kept AS (
                   INSERT INTO otlp_sighting
                   SELECT %(project)s, id, kind, start, "end", trace_id, spans, parents, scopes
                   FROM json_populate_recordset(NULL::otlp_sighting, %(rows)b::json)
                   ON CONFLICT (project_id, id) DO UPDATE
                   SET spans = excluded.spans, parents = excluded.parents, scopes = excluded.scopes
               ) SELECT""",
            {"project": project_id, "rows": msgspec.json.encode(changed).decode()},
        )


def _nearby(project_id: int, calls: Sequence[TracedCall]) -> list[TimedCall]:
    """The calls that began just before or after each of these, if they could be the same call."""
    [(text,)] = sql.bound(
        """SELECT coalesce(json_agg(found), '[]')::text FROM (
               SELECT DISTINCT ON (near.id) near.*
               FROM unnest(%(kinds)b::text[], %(starts)b::float8[], %(spans)b::text[], %(scopes)b::text[])
                   AS new (kind, start, span, scope),
               LATERAL (
                   (SELECT * FROM otlp_sighting
                    WHERE project_id = %(project)s AND kind = new.kind
                        AND start BETWEEN new.start - %(window)s AND new.start
                    ORDER BY start DESC LIMIT %(most)s)
                   UNION ALL
                   (SELECT * FROM otlp_sighting
                    WHERE project_id = %(project)s AND kind = new.kind
                        AND start BETWEEN new.start AND new.start + %(window)s
                    ORDER BY start LIMIT %(most)s)
               ) near
               WHERE new.span = ANY (spans) OR new.scope <> ALL (scopes)
           ) found""",
        {
            "project": project_id,
            "kinds": [identity.kind(call) for call in calls],
            "starts": [float(call.span.start) for call in calls],
            "spans": [call.span.key for call in calls],
            "scopes": [identity.producer(call) for call in calls],
            "window": identity.MATCH_SECONDS,
            "most": identity.NEIGHBOURS,
        },
    )
    return _TIMED_CALLS.decode(text)


def prune(now: datetime) -> None:
    for table in ("otlp_part", "otlp_sighting"):
        sql.run(f"DELETE FROM {table} WHERE arrived_at < %(before)s", {"before": now - KEPT_FOR})
