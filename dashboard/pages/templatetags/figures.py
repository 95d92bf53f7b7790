"""Figures, names and findings in words, for every template."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from dashboard.metrics.definitions import METRICS
from dashboard.metrics.scope import Scope
from dashboard.text import findings, formatting, labels
from dashboard.text.links import trace_url
from ingest.core.kinds import HINTS, WARNINGS, Kind
from ingest.core.verdict import Finding
from ingest.models import ErrorGroup

register = template.Library()
register.filter("label", labels.title)
register.filter("kind_title", findings.title)
register.filter("kind_advice", findings.advice)


for _formatter in (
    formatting.count,
    formatting.percent,
    formatting.money,
    formatting.milliseconds,
    formatting.figure,
    formatting.change,
    formatting.visible,
    findings.place,
    labels.plural_title,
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
def error_name(error: ErrorGroup | None) -> str:
    return formatting.visible(findings.error_name(error.type, error.message)) if error else ""


@register.filter
def kind_tone(kind: str) -> str:
    return "" if kind in HINTS else "warn" if kind in WARNINGS else "bad"


@register.filter
def has_malformed_json(found: Sequence[tuple[Finding, object]]) -> bool:
    return any(finding.kind == Kind.MALFORMED_JSON for finding, _group in found)


@register.filter
def lookup(mapping: Any, key: Any) -> Any:
    return mapping.get(key)


@register.inclusion_tag("ui/definition.html")
def define(name: str) -> dict[str, Any]:
    return {"metric": METRICS[name]}
