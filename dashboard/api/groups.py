"""Groups of findings: what each one is, how to fix it, and resolving it."""

from types import SimpleNamespace
from typing import Any, Literal

from django.http import HttpResponse, StreamingHttpResponse
from django.utils import timezone
from ninja import Field, Query, Schema
from ninja.errors import HttpError

from dashboard.api import answers
from dashboard.api.parameters import Paging, Period, find_group
from dashboard.diagnosis import failures, fixes, resolution
from dashboard.samples import exports, groups
from dashboard.samples.groups import GroupCount
from dashboard.text import ticket
from dashboard.text.advice import describe
from dashboard.text.fixes import snippet
from ingest.api.auth import KeyAuth, KeyedRequest
from ingest.api.routers import KeyedRouter
from ingest.core.kinds import Kind
from ingest.core.limits import LABEL_LENGTH

router = KeyedRouter("read", "Groups")

_MARKDOWN = "text/markdown"


class NewState(Schema):
    # With `release` misspelt, an older release would bring the group back.
    model_config = {"extra": "forbid"}

    state: Literal["open", "resolved", "muted"]
    release: str | None = Field(None, max_length=LABEL_LENGTH, description="With `resolved`: the release with the fix")


@router.get("/groups", response=answers.Groups)
def list_groups(
    request: KeyedRequest,
    period: Query[Period],
    paging: Query[Paging],
    kind: Kind | None = None,
    tool: str | None = None,
) -> Any:
    """Findings by kind, tool and field or cause, largest first. `first_seen` and `last_seen` are over all time."""
    scope = period.scope(request.auth.project)
    fields = {name: value for name, value in (("kind", kind), ("tool", tool)) if value}
    return paging.page(groups.largest(scope, groups.matching(scope, **fields) if fields else None))


@router.get("/groups/{int:id}", response=answers.GroupInDepth)
def get_group(request: KeyedRequest, id: int, period: Query[Period]) -> Any:
    """One group, with its versions, offending values, advice and fixes. Once resolved, before and after too."""
    group, scope = find_group(request, id), period.scope(request.auth.project)
    compared = resolution.before_and_after(scope, group, timezone.now())
    if not (detail := failures.detail(scope, group)):
        return SimpleNamespace(**vars(GroupCount(group, 0)), resolution=compared)
    diagnosis = fixes.diagnose(scope.project, detail)
    return SimpleNamespace(
        **vars(detail.counted),
        versions=detail.versions,
        values=detail.values,
        advice=[describe(one) for one in diagnosis.advice],
        fixes=[snippet(one) for one in diagnosis.fixes],
        resolution=compared,
    )


@router.get("/groups/{int:id}/diagnosis", response=None, openapi_extra=answers.text(_MARKDOWN))
def get_diagnosis(request: KeyedRequest, id: int, period: Query[Period]) -> HttpResponse:
    """The whole diagnosis as Markdown, for a ticket or a coding assistant."""
    group, scope = find_group(request, id), period.scope(request.auth.project)
    if not (detail := failures.detail(scope, group)):
        raise HttpError(404, "This group was not seen in that period. Give an earlier `from`.")
    return HttpResponse(ticket.markdown(scope, fixes.diagnose(scope.project, detail)), f"{_MARKDOWN}; charset=utf-8")


@router.get("/groups/{int:id}/regression-set", response=None, openapi_extra=answers.text(answers.JSON_LINES))
def get_regression_set(request: KeyedRequest, id: int, period: Query[Period]) -> StreamingHttpResponse:
    """The group's newest 200 distinct requests, as JSON Lines of records for `toolvitals trial` and `check`."""
    group, scope = find_group(request, id), period.scope(request.auth.project)
    return StreamingHttpResponse(exports.regression_set(scope, group), answers.JSON_LINES)


@router.put("/groups/{int:id}/state", response=answers.NamedGroup, auth=KeyAuth("manage"))
def set_state(request: KeyedRequest, id: int, asked: NewState) -> Any:
    """Resolves, mutes or reopens a group. One resolved in a release returns only if that or a later one has it."""
    group = find_group(request, id)
    if asked.release is not None and (asked.state != "resolved" or not asked.release.strip()):
        raise HttpError(400, "`release` goes only with the state `resolved`, and cannot be empty.")
    group.set_state(asked.state, timezone.now(), asked.release or "")
    return GroupCount(group, 0)
