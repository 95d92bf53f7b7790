"""Status, metrics and attempts."""

from typing import Any, Literal

from django.http import StreamingHttpResponse
from django.utils import timezone
from msgspec.structs import replace
from ninja import Query
from ninja.errors import HttpError

from dashboard import jobs
from dashboard.api import answers
from dashboard.api.parameters import BAD_CURSOR, AttemptFilters, Paging, Period
from dashboard.metrics import query
from dashboard.metrics.definitions import PUBLIC_METRICS, columns_for
from dashboard.rollups.buckets import GRAINS
from dashboard.rollups.tables import TOTALS
from dashboard.samples import counts, detail, exports, search
from ingest.api.attempts import router as ingest_router
from ingest.api.auth import KeyAuth, KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.series import DIMENSIONS

router = KeyedRouter("read", "Read")

MOST_FIGURES = 2_000_000


def _names(text: str, allowed: tuple[str, ...], parameter: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not set(names) <= set(allowed):
        raise HttpError(400, f"`{parameter}` takes any of {', '.join(allowed)}, with commas between them.")
    return names


@router.get("/status", response=answers.Status)
def status(request: KeyedRequest) -> Any:
    """`pending` is 0 once everything committed is in the metrics."""
    return jobs.status(request.auth.project, timezone.now())


@router.get("/metrics", response=answers.Rows)
def metrics(
    request: KeyedRequest,
    period: Query[Period],
    group_by: str = "",
    interval: Literal["minute", "hour", "day"] | None = None,
    metrics: str = "",
) -> Any:
    """A row for each value of the dimensions in `group_by`, and with `interval` for each bucket that had attempts.

    A bucket's start is its row's `timestamp`. `metrics` chooses which to give; the default is all.
    """
    scope, by = period.scope(request.auth.project), _names(group_by, DIMENSIONS, "group_by")
    chosen = _names(metrics, PUBLIC_METRICS, "metrics") or PUBLIC_METRICS
    step = GRAINS[interval] if interval else None
    most = MOST_FIGURES // (len(chosen) + len(columns_for(chosen)) + 10)
    if step and len(query.sums(TOTALS, scope, ["attempts"], by, step, most=most + 1)) > most:
        raise HttpError(400, f"That is over {most:,} rows. Ask for fewer `metrics`, or a longer `interval`.")
    rows = query.figures(scope, chosen, by, step) if by or step else [query.total(scope, chosen)]
    return {"rows": [replace(row, bucket=row.bucket and row.bucket.astimezone(scope.project.zone)) for row in rows]}


# A path belongs to one router, and ingest's has the POST.
@ingest_router.get("/attempts", response=answers.Attempts, auth=KeyAuth("read"), tags=["Read"])
def list_attempts(request: KeyedRequest, chosen: Query[AttemptFilters], paging: Query[Paging]) -> Any:
    """Newest first. The first page says how many there are."""
    project = request.auth.project
    try:
        after = search.Cursor.parse(paging.cursor) if paging.cursor else None
    except ValueError as error:
        raise HttpError(400, BAD_CURSOR) from error
    selection = chosen.selection(project)
    found = search.find(selection, paging.limit + 1, after)
    page = found[: paging.limit]
    following = str(search.Cursor(page[-1].at, page[-1].id)) if len(found) > len(page) else None
    count, is_exact = (None, None) if after else counts.count(selection, len(found), is_all=not following)
    return {"items": detail.describe(project, page), "next": following, "count": count, "count_is_exact": is_exact}


@router.get("/export", response=None, openapi_extra=answers.text(answers.JSON_LINES))
def export(request: KeyedRequest, chosen: Query[AttemptFilters]) -> StreamingHttpResponse:
    """All the matching attempts as JSON Lines of records, which `toolvitals import`, `check` and `trial` read."""
    return StreamingHttpResponse(exports.lines(chosen.selection(request.auth.project)), answers.JSON_LINES)


@router.get("/attempts/{path:id}", response=answers.AttemptWithBodies)
def get_attempt(request: KeyedRequest, id: str) -> Any:
    """One attempt, with its masked bodies if they are kept. A stream is given reassembled, as `response`."""
    sample = detail.by_id(request.auth.project, id)
    if not sample:
        raise HttpError(404, "This project has no attempt with that id.")
    return sample
