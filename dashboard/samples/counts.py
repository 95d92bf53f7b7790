"""How many attempts a selection or several groups hold. The rollups answer where they can, else a bounded read."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeVar

from dashboard.metrics import query
from dashboard.metrics.definitions import readable
from dashboard.metrics.figures import add_up
from dashboard.metrics.scope import Scope
from dashboard.rollups.measures import MEASURES
from dashboard.rollups.tables import GROUPS, TOOLS
from dashboard.samples import groups
from dashboard.samples.groups import GroupCount
from dashboard.samples.search import Selection
from ingest.series import tool_id
from ingest.storage.queries import search as queries

MOST_READ = 20_000
_SUMS = ("attempts", "handled", "failed_cost_usd", "unpriced_failures")
_COUNT_BY_TEST = {
    (one.all_of, one.none_of, one.any_of): name for name, one in reversed(MEASURES.items()) if one.sums == "count"
}

_Key = TypeVar("_Key", bound=Hashable)


class AttemptCount(NamedTuple):
    attempts: int
    # If not, there are at least so many.
    is_exact: bool = True


@dataclass(frozen=True)
class Total:
    """Of the attempts that are in any of some groups. Each counts once, however many findings it has."""

    attempts: int
    unhandled: int
    cost_usd: float | None
    unpriced: float | None
    # If not, each figure is a lower bound.
    is_exact: bool = True


def count(selection: Selection, found: int = 0, *, is_all: bool = False) -> AttemptCount:
    """Of the attempts that are still stored. The caller has `found` so many already, which may be all of them."""
    if is_all:
        return AttemptCount(found)
    scope = selection.scope
    scope = scope.during(min(max(scope.start, scope.project.retained_since or scope.start), scope.end), scope.end)
    # The rollups run a few seconds behind.
    if (rolled := _from_rollups(selection, scope)) and rolled.attempts >= found:
        return rolled
    rows, is_complete = queries.tally(selection.filter, (scope.start, scope.end), MOST_READ, ["sum(sign)"])
    return AttemptCount(max(sum(attempts for _, attempts in rows), found), is_complete)


def _one_count(measures: Sequence[str]) -> str | None:
    """The count whose attempts are those in all of these measures, if there is one."""
    tests = [MEASURES[name] for name in measures]
    if len(any_of := {one.any_of for one in tests if one.any_of}) > 1:
        return None
    all_of, none_of = reduce(or_, (one.all_of for one in tests), 0), reduce(or_, (one.none_of for one in tests), 0)
    return _COUNT_BY_TEST.get((all_of, none_of, sum(any_of)))


def _from_rollups(selection: Selection, scope: Scope) -> AttemptCount | None:
    name, ids, tool = _one_count(selection.measures), selection.group_ids, selection.tool
    if not name or selection.lookups or selection.kept_only or selection.facets or (tool and ids is not None):
        return None
    if ids is not None:
        return _in_groups(scope, ids, name)
    if not tool:
        attempts = query.total(scope, [name])[name]
    elif column := {"attempts": "called", "failures": "failed"}.get(name):
        rows = query.sums(TOOLS, scope, [column], only={"tool_id": [tool_id(scope.project.pk, tool)]})
        attempts = add_up(row[column] for row in rows)
    else:
        return None
    return None if attempts is None else AttemptCount(int(attempts))


def _in_groups(scope: Scope, ids: Sequence[int], name: str) -> AttemptCount | None:
    if name not in ("attempts", "failures", "unhandled_failures"):
        return None
    seen = groups.largest(scope, None if ids[1:] else ids)
    chosen = [item for item in seen if item.group.pk in ids]
    if name != "attempts" and any(item.is_warning for item in chosen):
        return None
    total = totals(scope, {name: chosen}, seen if ids[1:] else ())[name]
    return AttemptCount(total.unhandled if name == "unhandled_failures" else total.attempts, total.is_exact)


def totals(
    scope: Scope, sets: Mapping[_Key, Sequence[GroupCount]], all_groups: Sequence[GroupCount] = ()
) -> dict[_Key, Total]:
    """The total of each set of groups. Giving all the scope's groups tightens the bounds in a large project."""
    found = {key: summed(items) for key, items in sets.items()}
    if not (several := {key: items for key, items in sets.items() if items[1:]}):
        return found
    kinds = sorted({item.group.kind for items in several.values() for item in items})
    whole = query.total(scope, ["failures", *kinds])
    counted: Counter[str] = Counter()
    for item in all_groups:
        counted[item.group.kind] += item.count
    repeats = {
        kind: counted[kind] - int(whole.or_zero(kind)) for kind in counted if kind in whole and whole.knows(kind)
    }
    found |= {key: _at_least(items, repeats) for key, items in several.items()}
    unsure = {key: items for key, items in several.items() if not found[key].is_exact}
    is_stored = scope.start >= (scope.project.retained_since or scope.start)
    if unsure and is_stored and whole.or_zero("failures") <= MOST_READ:
        found |= _read(scope, unsure) or {}
    return found


def summed(items: Sequence[GroupCount]) -> Total:
    """Right only if no attempt is in two of them."""
    money = add_up(item.cost_usd for item in items), add_up(item.unpriced for item in items)
    return Total(sum(item.count for item in items), sum(item.unhandled for item in items), *money)


def _read(scope: Scope, sets: Mapping[_Key, Sequence[GroupCount]]) -> dict[_Key, Total] | None:
    """None if there are too many attempts to read."""
    keys: dict[int, set[_Key]] = {}
    for key, items in sets.items():
        for item in items:
            keys.setdefault(item.group.pk, set()).add(key)
    wanted, columns = Selection(scope, group_ids=list(keys)).filter, [GROUPS.columns[name] for name in _SUMS]
    rows, is_complete = queries.tally(wanted, (scope.start, scope.end), MOST_READ, columns)
    sums = {key: [0.0] * len(_SUMS) for key in sets}
    for group_ids, *amounts in rows:
        for key in {key for id in group_ids for key in keys.get(id, ())}:
            sums[key] = [total + (amount or 0) for total, amount in zip(sums[key], amounts, strict=True)]
    found = {
        key: Total(int(attempts), int(attempts - handled), readable("failed_cost_usd", cost), unpriced)
        for key, (attempts, handled, cost, unpriced) in sums.items()
    }
    return found if is_complete else None


def _at_least(items: Sequence[GroupCount], repeats: Mapping[str, int]) -> Total:
    """`repeats` is how often, for each kind, its groups together count an attempt again."""
    whole, kinds = summed(items), {item.group.kind for item in items}
    again = repeats.get(items[0].group.kind, whole.attempts) if len(kinds) == 1 else whole.attempts
    if again <= 0:
        return whole
    return Total(
        max(whole.attempts - again, *(item.count for item in items)),
        max(whole.unhandled - again, *(item.unhandled for item in items)),
        max(item.cost_usd or 0 for item in items),
        max(item.unpriced or 0 for item in items),
        is_exact=False,
    )
