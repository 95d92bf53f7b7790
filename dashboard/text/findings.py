"""The name of a finding, or of a group of them."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from dashboard.text.formatting import count
from ingest.core.kinds import CATALOGUE, CAUSES, HINTS, Kind
from ingest.core.verdict import Finding
from ingest.models import Group

# These only repeat what their kind's title says.
_OBVIOUS_CAUSES = ("blank", "in_text")


def place(fault: Finding | Group) -> str:
    """Where it lies, as in `create_order.total`."""
    path = (fault.path or "").removeprefix("$")
    return fault.tool + path if fault.tool else path.removeprefix(".")


def title(kind: str, cause: str = "") -> str:
    """As in `Malformed JSON (trailing comma)`. A hint is worded as the guess that it is."""
    if not cause or cause in _OBVIOUS_CAUSES:
        plain = _(CATALOGUE[Kind(kind)].title)
        return _("Possible %(hint)s") % {"hint": plain.lower()} if kind in HINTS else plain
    cause = _(CAUSES.get(cause, cause))
    return f"{title(kind)} ({cause[0].lower()}{cause[1:]})"


def meaning(kind: str) -> str:
    return _(CATALOGUE[Kind(kind)].meaning)


def advice(kind: str, cause: str | None) -> str:
    return _(CATALOGUE[Kind(kind)].advice_for(cause))


def name(kind: str, cause: str, place: str) -> str:
    """As in `Wrong type in create_order.total`."""
    if not place:
        return title(kind, cause)
    pattern = _("%(title)s %(place)s") if kind == Kind.UNKNOWN_TOOL else _("%(title)s in %(place)s")
    return pattern % {"title": title(kind, cause), "place": place}


def cause_name(groups: Sequence[Group]) -> str:
    """Of groups with one kind and cause, as in `Malformed JSON (trailing comma) in 3 tools`."""
    first, tools = groups[0], {group.tool for group in groups}
    if not groups[1:]:
        return group_name(first)
    words = {"title": title(first.kind, first.cause), "field": first.path.removeprefix("$").removeprefix(".")}
    words |= {"tool": first.tool, "tools": count(len(tools)), "fields": count(len(groups))}
    if "" in tools or first.kind == Kind.UNKNOWN_TOOL:
        return words["title"]
    if len(tools) == 1:
        return _("%(title)s in %(fields)s fields of %(tool)s") % words
    if words["field"] and all(group.path == first.path for group in groups):
        return _("%(title)s in the field %(field)s of %(tools)s tools") % words
    return _("%(title)s in %(tools)s tools") % words


def group_name(group: Group) -> str:
    return name(group.kind, group.cause, place(group))


def error_name(type: str, message: str) -> str:
    """An execution error, as in `TimeoutError: carrier timed out`. A bare `Error` adds nothing to a message."""
    return (
        message if message and (type in ("", "Error") or message.startswith(type)) else f"{type}: {message}".strip(": ")
    )
