"""Stores a long text as parts, so that what several bodies or toolsets repeat is stored once for the project.

A part's id is a hash of its masked text. A row lists its parts in `part_ids`, and holds the rest of its text in `data`.
When such a row is deleted or rewritten, a trigger notes its parts in `released_parts`, and `collect` deletes those
that no row lists any more. So a plain DELETE is always right.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

import xxhash
from django.db import transaction

from ingest.core.cache import Cache
from ingest.core.json_codec import decode
from ingest.encoding import compress, decompress
from ingest.storage import sql

# A text up to this size is stored whole.
SMALL = 8_192
# Smaller parts would be shared more often, and would compress worse.
_SHORTEST, _USUAL, _LONGEST = 2_048, 1_536, 8_192
# After a message, content block or tool in any format, whether or not it is the last of its list.
_AFTER_OBJECT = re.compile(rb"\}(?=,\{|\])")
_AFTER_LINE = re.compile(rb"\\n")
_RELEASES_AT_ONCE = 200
# SQL for the bytes that a part takes, with its row header and its index entries.
SIZE = "octet_length(data) + 100"
# SQL for a rough size of a row's text, once it is put together and decompressed.
TEXT_SIZE = f"coalesce(8 * octet_length(data), 0) + coalesce({_LONGEST} * cardinality(part_ids), 0)"
_LOCK = "hashtext('toolvitals.parts'), %(project)s::int4"

_compressed: Cache[int, bytes] = Cache(8 * 2**20)


class Part(NamedTuple):
    id: int
    data: bytes


class Packed(NamedTuple):
    """A compressed text: its parts in order, and then the rest."""

    parts: Sequence[Part]
    rest: bytes

    @property
    def part_ids(self) -> str | None:
        """As Postgres writes an array."""
        return f"{{{','.join(str(part.id) for part in self.parts)}}}" if self.parts else None


def pack(text: bytes) -> Packed:
    """Cuts where the text itself says, so that an addition or an edit changes only the parts that it touches."""
    if len(text) <= SMALL:
        return Packed((), compress(text))
    parts, start, previous = [], 0, 0
    for end in _places_to_cut(text):
        size, piece, previous = end - start, text[previous:end], end
        if size >= _LONGEST or (size >= _SHORTEST and xxhash.xxh3_64_intdigest(piece) % _USUAL < len(piece)):
            parts.append(_part(text[start:end]))
            start = end
    return Packed(parts, compress(text[start:]))


def _places_to_cut(text: bytes) -> Iterator[int]:
    """Between objects, and in a long one between the lines of its strings, which may hold a whole history."""
    start = 0
    for end in (*(match.end() for match in _AFTER_OBJECT.finditer(text)), len(text)):
        if end - start > _LONGEST:
            yield from (match.end() for match in _AFTER_LINE.finditer(text, start, end))
        if end < len(text):
            yield end
        start = end


def _part(text: bytes) -> Part:
    id = int.from_bytes(sha256(text).digest()[:8], signed=True)
    if (data := _compressed.get(id)) is None:
        data = _compressed.keep(id, compress(text))
    return Part(id, data)


@contextmanager
def storing(project_id: int, table: str, texts: Mapping[Any, Packed]) -> Iterator[None]:
    """Write the table's rows for these ids inside it. The parts that they then list commit with them."""
    split = {id: packed for id, packed in texts.items() if packed.parts}
    if not split:
        yield
        return
    params = {"project": project_id, "ids": list(split)}
    with transaction.atomic():
        # Keeps `collect` from deleting a part between our finding it and our commit.
        sql.run(f"SELECT pg_advisory_xact_lock_shared({_LOCK})", params)
        yield
        # Asks the rows, since a duplicate record is not written and its text may have been deleted on request.
        missing = sql.rows(
            f"""SELECT part_id FROM (
                    SELECT DISTINCT unnest(part_ids) AS part_id FROM {table}
                    WHERE {sql.IN_PROJECT} AND id = ANY(%(ids)s)
                ) listed WHERE NOT {is_stored("%(project)s", "part_id")}""",
            params,
        )
        offered = {part.id: part.data for packed in split.values() for part in packed.parts}
        # In the order of their ids, or two writers of the same parts could deadlock.
        if new := sorted(id for (id,) in missing if id in offered):
            sql.bound(
                """INSERT INTO part (project_id, id, data)
                   SELECT %(project)s::int8, * FROM unnest(%(ids)b::int8[], %(data)b::bytea[])
                   ON CONFLICT DO NOTHING RETURNING id""",
                {"project": project_id, "ids": new, "data": [offered[id] for id in new]},
            )


def is_stored(project_id: str, part_id: str) -> str:
    """SQL that tests for a part with one probe of the index."""
    return f"EXISTS (SELECT FROM part WHERE (part.project_id, part.id) = ({project_id}, {part_id}) OFFSET 0)"


def load(project_id: int, rows: Collection[tuple[Any, Iterable[int] | None, bytes]]) -> dict[Any, Any]:
    """The JSON value of each row, given as its id, `part_ids` and `data`. One that lacks a part is left out."""
    wanted = list({id for _, part_ids, _ in rows for id in part_ids or ()})
    query = f"SELECT id, data FROM part WHERE {sql.IN_PROJECT} AND id = ANY(%(ids)s::int8[])"
    found = sql.rows(query, {"project": project_id, "ids": wanted}) if wanted else []
    texts = {id: decompress(data) for id, data in found}
    return {
        name: decode(b"".join(texts[id] for id in part_ids or ()) + decompress(rest))
        for name, part_ids, rest in rows
        if all(id in texts for id in part_ids or ())
    }


def collect(project_id: int) -> int:
    """Deletes the released parts that no row lists, and gives their bytes."""
    params, freed = {"project": project_id, "most": _RELEASES_AT_ONCE}, 0
    while sql.rows("SELECT 1 FROM released_parts WHERE project_id = %(project)s LIMIT 1", params):
        with transaction.atomic():
            sql.run(f"SELECT pg_advisory_xact_lock({_LOCK})", params)
            # Hoping for an early match, the planner would scan the table for each part.
            sql.run("SET LOCAL enable_seqscan = off")
            sql.run("SELECT gin_clean_pending_list('body_by_part'), gin_clean_pending_list('toolset_by_part')")
            [(size,)] = sql.rows(
                f"""WITH released AS (
                        DELETE FROM released_parts WHERE ctid = ANY(ARRAY(
                            SELECT ctid FROM released_parts WHERE project_id = %(project)s LIMIT %(most)s))
                        RETURNING part_ids
                    ), gone AS (
                        DELETE FROM part
                        WHERE {sql.IN_PROJECT} AND id = ANY(ARRAY(SELECT DISTINCT unnest(part_ids) FROM released))
                            AND NOT {_lists("body")} AND NOT {_lists("toolset")}
                        RETURNING {SIZE} AS size
                    ) SELECT coalesce(sum(size), 0) FROM gone""",
                params,
            )
        freed += size
    return freed


def _lists(table: str) -> str:
    return f"EXISTS (SELECT FROM {table} WHERE part_ids @> ARRAY[part.id] AND project_id + 0 = %(project)s OFFSET 0)"
