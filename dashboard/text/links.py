"""The address of a page for a period and its filters, for pages, messages and commands to link to."""

from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlencode

from django.urls import reverse

from dashboard.metrics.definitions import Metric
from ingest.models import Project


def in_url(moment: datetime, project: Project) -> str:
    whole_minute = not (moment.second or moment.microsecond)
    return moment.astimezone(project.zone).isoformat(timespec="minutes" if whole_minute else "auto")


@lru_cache(maxsize=1024)
def _path(page: str, *args: Any) -> str:
    # The root of all addresses would load the API too, which a command or a job has no other use for.
    return reverse(page, "dashboard.pages.urls", args)


def query_string(params: dict[str, Any]) -> str:
    return urlencode({name: value for name, value in params.items() if value is not None}, doseq=True)


def page_url(project: Project, page: str, *args: Any, **params: Any) -> str:
    """A page's path. `start` and `end` become the period, and parameters that are None are left out."""
    for name, key in (("start", "from"), ("end", "to")):
        if moment := params.pop(name, None):
            params |= {key: in_url(moment, project), "range": None}
    encoded = query_string(params)
    return _path(page, project.slug, *args) + (f"?{encoded}" if encoded else "")


def evidence(metric: Metric) -> tuple[str, dict[str, Any]]:
    """The page that lists what is behind a figure, and its parameters."""
    if not (metric.is_of_executions or metric.of == "runs"):
        return "samples", {"show": metric.samples}
    if metric.percentile:
        return "runs", {"sort": "duration"}
    return "runs", {"show": "tool_errors"} if metric.of == "execution_errors" else {}


def trace_url(project: Project, trace_id: str) -> str:
    """In the team's own tracer. Empty if the project names none."""
    return project.trace_url.replace("{trace_id}", quote(trace_id, safe=""))
