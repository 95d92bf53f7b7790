"""The tags that draw the frame around a project's pages."""

from typing import Any

from django import template
from django.urls import get_resolver

from dashboard.pages import navigation
from dashboard.pages.lens import RANGES
from ingest.naming import DIMENSIONS

register = template.Library()

_PERIOD = ("range", "from", "to")
_NOT_CARRIED = (*_PERIOD, "cursor", "page")


def _built(items: Any) -> Any:
    return [item for item in items if item[0] in get_resolver().reverse_dict]


@register.simple_tag
def main_navigation() -> Any:
    return _built(navigation.MAIN)


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def section_tabs(context: Any) -> dict[str, Any]:
    request = context["request"]
    current = context.get("tab") or request.resolver_match.url_name
    tabs = _built(navigation.TABS.get(context.get("section"), ()))
    return {
        "request": request,
        "lens": context.get("lens"),
        "tabs": tabs if current in dict(tabs) else (),
        "current": current,
    }


@register.inclusion_tag("parts/lens.html", takes_context=True)
def lens_controls(context: Any) -> dict[str, Any]:
    request, lens = context["request"], context["lens"]

    def here(*without: str, **changes: str) -> str:
        params = request.GET.copy()
        for name in without:
            params.pop(name, None)
        params.update(changes)
        return f"{request.path}?{params.urlencode()}"

    filters = lens.scope.filters
    return {
        "lens": lens,
        "ranges": [(name, here(*_NOT_CARRIED, range=name)) for name in RANGES],
        "chips": [(name, values, here(name, "cursor", "page")) for name, values in filters.items()],
        "dimensions": [
            (name, sorted({*values, *filters.get(name, ())}), filters.get(name, ()))
            for name, values in lens.values.items()
            if len(values) > 1 or name in filters
        ],
        "carried": [
            (name, value)
            for name, values in request.GET.lists()
            if name not in (*_NOT_CARRIED, *DIMENSIONS)
            for value in values
        ],
    }
