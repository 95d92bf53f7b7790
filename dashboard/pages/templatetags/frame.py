"""The tags for links, and for the frame around a project's pages."""

from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from django import template
from django.contrib.staticfiles import finders
from django.templatetags.static import static
from django.utils.html import format_html_join

from dashboard.pages.ui import navigation
from dashboard.pages.ui.filters import RANGES, changed_url
from dashboard.rollups import buckets
from dashboard.text.links import in_url, page_url
from ingest.series import DIMENSIONS

register = template.Library()

_PERIOD = ("range", "from", "to")
_NOT_CARRIED = (*_PERIOD, "cursor")


@register.simple_tag
def main_navigation() -> Any:
    return navigation.MAIN


@register.inclusion_tag("ui/tabs.html", takes_context=True)
def section_tabs(context: Any) -> dict[str, Any]:
    request = context["request"]
    current = context.get("tab") or request.resolver_match.url_name
    tabs = navigation.TABS.get(context.get("section"), ())
    return {
        "request": request,
        "filters": context.get("filters"),
        "tabs": tabs if current in dict(tabs) else (),
        "current": current,
    }


@register.simple_tag(takes_context=True)
def latest_link(context: Any) -> str:
    """This page, for the week up to the latest attempt."""
    filters = context["filters"]
    project = filters.scope.project
    end = buckets.floor(filters.latest, buckets.HOUR, project.zone) + buckets.HOUR
    period = {"from": in_url(end - 7 * buckets.DAY, project), "to": in_url(end, project)}
    return changed_url(context["request"], range=None, **period)


@register.simple_tag(takes_context=True)
def hidden_fields(context: Any, *replaced: str) -> str:
    """Carries this page's parameters through a form, but for those that the form replaces."""
    asked = context["request"].GET.lists()
    kept = ((name, value) for name, values in asked if name not in replaced for value in values)
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', kept)


@register.inclusion_tag("ui/filters.html", takes_context=True)
def filter_controls(context: Any) -> dict[str, Any]:
    request, filters = context["request"], context["filters"]
    chosen = filters.dimensions
    return {
        "filters": filters,
        "ranges": [(name, changed_url(request, **dict.fromkeys(_NOT_CARRIED) | {"range": name})) for name in RANGES],
        "chips": [(name, values, changed_url(request, cursor=None, **{name: None})) for name, values in chosen.items()],
        "dimensions": [
            (name, sorted({*values, *chosen.get(name, ())}), chosen.get(name, ()))
            for name, values in filters.options.items()
            if len(values) > 1 or name in chosen
        ],
        "carried": hidden_fields(context, *_NOT_CARRIED, *DIMENSIONS),
    }


@register.simple_tag(takes_context=True)
def link(context: Any, page: str, /, *args: Any, **params: Any) -> str:
    """A link to a page of this project that keeps the period and filters, where the page has any."""
    if filters := context.get("filters"):
        return filters.url(page, *args, **params)
    return page_url(context["request"].project, page, *args, **params)


@register.simple_tag(takes_context=True)
def page(context: Any, name: str, /, *args: Any, **params: Any) -> str:
    """A link to a page of this project, with nothing carried over."""
    return page_url(context["request"].project, name, *args, **params)


@register.simple_tag
@cache
def asset(path: str) -> str:
    """A static file's address, which changes with its content so that browsers can keep it for good."""
    return f"{static(path)}?v={xxhash.xxh3_64_hexdigest(Path(str(finders.find(path))).read_bytes())[:8]}"
