"""The tags that draw the frame around a project's pages."""

from typing import Any

from django import template

from dashboard.metrics import buckets
from dashboard.metrics.addresses import in_url
from dashboard.pages import navigation
from dashboard.pages.lens import RANGES, changed_url, hidden_fields
from ingest.naming import DIMENSIONS

register = template.Library()

_PERIOD = ("range", "from", "to")
_NOT_CARRIED = (*_PERIOD, "cursor")


@register.simple_tag
def main_navigation() -> Any:
    return navigation.MAIN


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def section_tabs(context: Any) -> dict[str, Any]:
    request = context["request"]
    current = context.get("tab") or request.resolver_match.url_name
    tabs = navigation.TABS.get(context.get("section"), ())
    return {
        "request": request,
        "lens": context.get("lens"),
        "tabs": tabs if current in dict(tabs) else (),
        "current": current,
    }


@register.simple_tag(takes_context=True)
def latest_link(context: Any) -> str:
    """This page, for the week up to the latest attempt."""
    lens = context["lens"]
    project = lens.scope.project
    end = buckets.floor(lens.latest, buckets.HOUR, project.zone) + buckets.HOUR
    period = {"from": in_url(end - 7 * buckets.DAY, project), "to": in_url(end, project)}
    return changed_url(context["request"], range=None, **period)


@register.inclusion_tag("parts/lens.html", takes_context=True)
def lens_controls(context: Any) -> dict[str, Any]:
    request, lens = context["request"], context["lens"]
    filters = lens.scope.filters
    return {
        "lens": lens,
        "ranges": [(name, changed_url(request, **dict.fromkeys(_NOT_CARRIED) | {"range": name})) for name in RANGES],
        "chips": [
            (name, values, changed_url(request, cursor=None, **{name: None})) for name, values in filters.items()
        ],
        "dimensions": [
            (name, sorted({*values, *filters.get(name, ())}), filters.get(name, ()))
            for name, values in lens.values.items()
            if len(values) > 1 or name in filters
        ],
        "carried": hidden_fields(request, *_NOT_CARRIED, *DIMENSIONS),
    }
