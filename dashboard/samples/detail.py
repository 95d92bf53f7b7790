"""Loads the samples of attempts: their series, findings and bodies."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from django.utils.translation import gettext_lazy

from dashboard.samples.sample import Sample
from ingest import flags
from ingest.assess import stored_id
from ingest.attempt import Attempt
from ingest.chains.inference import in_time
from ingest.core.kinds import CATALOGUE, WARNINGS, Kind
from ingest.core.verdict import Finding
from ingest.encoding import unpack
from ingest.models import Group, Project, Series
from ingest.series import DIMENSIONS, UNKNOWN
from ingest.storage import parts, sql, toolsets
from ingest.storage.queries import chains, lookup

_MOST_TRIES_SHOWN = 200
_BYTES_LOADED_AT_ONCE = 2**20
_THINNED = gettext_lazy(
    "The bodies were deleted to keep the project within its disk budget. Other examples of each finding remain."
)
_NOT_STORED = gettext_lazy(
    "The bodies were not stored, because the project was over its disk budget and this finding is common."
)
_INCOMPLETE = gettext_lazy("The bodies cannot be shown, because part of them is no longer in the database.")
_NO_DEFINITIONS = gettext_lazy(
    "The request is shown without its tool definitions, which are no longer in the database."
)


def describe(project: Project, found: Sequence[Attempt], *, with_bodies: bool = False) -> list[Sample]:
    series = Series.objects.in_bulk({attempt.series_id for attempt in found})
    rows = sql.rows(
        f"""SELECT id, findings, data IS NULL, {"part_ids, data" if with_bodies else "NULL, NULL"} FROM body
            WHERE {sql.IN_PROJECT} AND id = ANY(%(ids)s::text[])""",
        {"project": project.pk, "ids": [attempt.id for attempt in found if attempt.flags & flags.KEPT]},
    )
    kept = {id: (unpack(findings), thinned) for id, findings, thinned, *_ in rows}
    bodies = parts.load(project.pk, [(id, part_ids, data) for id, _, _, part_ids, data in rows if data])
    groups = Group.objects.in_bulk({id for one in found if one.id not in kept for id in one.group_ids or ()})
    definitions = toolsets.load(project.pk, {one.toolset_id for one in found if one.toolset_id and one.id in bodies})

    def sample(attempt: Attempt) -> Sample:
        # After a failover, a row of names may be missing for a while.
        named = series.get(attempt.series_id) or Series(attempt.series_id, **dict.fromkeys(DIMENSIONS, UNKNOWN))
        if attempt.id not in kept:
            findings = [_outline(groups[id]) for id in attempt.group_ids or () if id in groups]
            skipped = attempt.group_ids and not attempt.flags & flags.KEPT
            return Sample(attempt, named, _failures_first(findings), [str(_NOT_STORED)] if skipped else [], None)
        (judged, thinned), body = kept[attempt.id], bodies.get(attempt.id)
        notes = judged["notes"]
        if thinned:
            notes.append(str(_THINNED))
        elif with_bodies and body is None:
            notes.append(str(_INCOMPLETE))
        elif body and "request" in body and attempt.toolset_id:
            if attempt.toolset_id in definitions:
                body["request"] = toolsets.with_definitions(body["request"], definitions[attempt.toolset_id]["request"])
            elif not toolsets.definitions_in(body["request"]):
                notes.append(str(_NO_DEFINITIONS))
        return Sample(attempt, named, _failures_first(msgspec.convert(judged["findings"], list[Finding])), notes, body)

    return [sample(attempt) for attempt in found]


def each_with_bodies(project: Project, found: Sequence[Attempt]) -> Iterator[Sample]:
    """As `describe`, but holds only about a megabyte of bodies at a time, or one larger body."""
    sizes = dict(
        sql.rows(
            f"SELECT id, {parts.TEXT_SIZE} FROM body WHERE {sql.IN_PROJECT} AND id = ANY(%(ids)s::text[])",
            {"project": project.pk, "ids": [attempt.id for attempt in found]},
        )
    )
    start = held = 0
    for end, attempt in enumerate(found, 1):
        held += sizes.get(attempt.id, 0)
        if held >= _BYTES_LOADED_AT_ONCE or end == len(found):
            yield from describe(project, found[start:end], with_bodies=True)
            start, held = end, 0


def _failures_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.kind in WARNINGS)


def _outline(group: Group) -> Finding:
    """What is left of a finding once its body has expired."""
    kind = Kind(group.kind)
    return Finding(kind, CATALOGUE[kind].title, group.tool or None, group.path or None, group.cause or None)


def by_id(project: Project, name: str) -> Sample | None:
    found = lookup.one(project.pk, stored_id(name) or "")
    return describe(project, [found], with_bodies=True)[0] if found else None


def chain_of(project: Project, sample: Sample) -> list[Sample]:
    """The tries around this one, in order."""
    if not sample.attempt.root:
        return [sample]
    found = chains.around(project.pk, sample.attempt.root, sample.number, _MOST_TRIES_SHOWN)
    return describe(project, sorted(found, key=lambda attempt: (attempt.position, in_time(attempt))))
