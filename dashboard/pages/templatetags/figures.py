"""The filters and tags that every template has."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from django import template
from django.contrib.staticfiles import finders
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from dashboard.metrics.definitions import METRICS
from dashboard.metrics.scope import Scope
from dashboard.text import findings, formatting, labels
from dashboard.text.links import page_url, trace_url
from ingest.core.kinds import HINTS, WARNINGS, Kind
from ingest.core.verdict import Finding
from ingest.models import ErrorGroup

register = template.Library()
register.filter("label", labels.title)

_PLURAL_TITLES = {
    "provider": _("Providers"),
    "model": _("Models"),
    "version": _("Model versions"),
    "environment": _("Environments"),
    "release": _("Releases"),
    "region": _("Regions"),
    "period": _("Periods"),
}

for _formatter in (
    formatting.count,
    formatting.percent,
    formatting.money,
    formatting.milliseconds,
    formatting.figure,
    formatting.change,
    formatting.visible,
    findings.place,
    trace_url,
):
    register.filter(_formatter)


@register.filter
def code_spans(message: str) -> str:
    """A message of the API, with what it puts between backticks set as code."""
    pieces = formatting.visible(message).split("`")
    marked = (format_html("<code>{}</code>", piece) if n % 2 else piece for n, piece in enumerate(pieces))
    return format_html_join("", "{}", ((piece,) for piece in marked))


@register.filter
def moment(at: datetime | None) -> str:
    return formatting.moment(at, timezone.now(), timezone.get_current_timezone())


@register.filter
def period(scope: Scope) -> str:
    return formatting.period(scope.start, scope.end, timezone.now(), scope.project.zone)


@register.filter
def plural_title(dimension: str) -> str:
    return str(_PLURAL_TITLES[dimension])


@register.filter
def kind_title(kind: str) -> str:
    return findings.title(kind)


@register.filter
def error_name(error: ErrorGroup | None) -> str:
    return formatting.visible(findings.error_name(error.type, error.message)) if error else ""


@register.filter
def kind_tone(kind: str) -> str:
    return "" if kind in HINTS else "warn" if kind in WARNINGS else "bad"


@register.filter
def has_malformed_json(found: Sequence[tuple[Finding, object]]) -> bool:
    return any(finding.kind == Kind.MALFORMED_JSON for finding, _group in found)


@register.filter
def kind_advice(kind: str, cause: str | None) -> str:
    return findings.advice(kind, cause)


@register.filter
def lookup(mapping: Any, key: Any) -> Any:
    return mapping.get(key)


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


@register.inclusion_tag("ui/definition.html")
def define(name: str) -> dict[str, Any]:
    return {"metric": METRICS[name]}


@register.simple_tag
@cache
def asset(path: str) -> str:
    """A static file's address, which changes with its content so that browsers can keep it for good."""
    return f"{static(path)}?v={xxhash.xxh3_64_hexdigest(Path(str(finders.find(path))).read_bytes())[:8]}"
