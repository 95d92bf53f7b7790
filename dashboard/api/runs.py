"""Runs, with their steps and executions."""

from typing import Any

from ninja import Field, Query
from ninja.errors import HttpError

from dashboard.api import answers
from dashboard.api.parameters import BAD_CURSOR, Paging, Period
from dashboard.samples import runs
from ingest.api.auth import KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.limits import RANKED_ROWS
from ingest.models import Project

router = KeyedRouter("read", "Read")


class RunFilters(Period):
    show: runs.Show = "all"
    sort: runs.Sort = Field(
        "newest", description=f"Single calls are ranked only among the period's newest {RANKED_ROWS:,} attempts"
    )
    tool: str | None = Field(None, description="Runs that called it. With `show=tool_errors`, those in which it failed")
    error: int | None = Field(None, ge=0, lt=2**63, description="The `id` of one of a tool's `errors`")
    session_id: str | None = None
    trace_id: str | None = None

    def selection(self, project: Project) -> runs.RunSelection:
        lookups = {name: value for name in ("session_id", "trace_id") if (value := getattr(self, name))}
        if len(lookups) > 1:
            raise HttpError(400, "Give only one of `session_id` and `trace_id`.")
        return runs.RunSelection(self.scope(project), self.show, self.sort, self.tool, self.error, lookups)


@router.get("/runs", response=answers.Runs)
def list_runs(request: KeyedRequest, chosen: Query[RunFilters], paging: Query[Paging]) -> Any:
    """The runs that began in the period. With `show=tool_errors` or `error`, those that had such an error in it."""
    selection = chosen.selection(request.auth.project)
    try:
        after = selection.after(paging.cursor) if paging.cursor else None
    except ValueError as error:
        raise HttpError(400, BAD_CURSOR) from error
    found = runs.find(selection, paging.limit + 1, after)
    page = found[: paging.limit]
    return {"items": runs.describe(page), "next": selection.cursor(page[-1]) if len(found) > len(page) else None}


@router.get("/runs/{path:id}", response=answers.RunInDepth)
def get_run(request: KeyedRequest, id: str) -> Any:
    """One run, step by step. `id` is its own, the `run_id` of its records, or the id of any of its attempts."""
    found = runs.timeline(request.auth.project, id)
    if not found:
        raise HttpError(404, "This project has no run with that id.")
    return found
