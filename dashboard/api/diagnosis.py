"""The figures of the diagnosis pages."""

from typing import Any, Literal

from django.utils import timezone
from ninja import Query
from ninja.errors import HttpError

from dashboard.api import answers
from dashboard.api.parameters import Paging, Period, find_group
from dashboard.diagnosis import executions, factors, failures, headlines, ranking, retries, tools, versions
from dashboard.metrics import comparison, query
from dashboard.text.headlines import describe as describe_news
from ingest.api.auth import KeyedRequest
from ingest.api.routers import KeyedRouter

router = KeyedRouter("read", "Diagnosis")


@router.get("/headlines", response=answers.Headlines)
def get_headlines(request: KeyedRequest, period: Query[Period]) -> Any:
    """The sentences that lead the overview."""
    scope, now = period.scope(request.auth.project), timezone.now()
    rows = query.figures(scope, [*headlines.NEEDED, "execution_error_rate"], headlines.BY)
    before = query.total(scope.previous(), headlines.NEEDED)
    found = headlines.news(scope, rows, before, versions.seen_series(scope.project), now)
    return {"headlines": [describe_news(one, now, scope.project.zone) for one in found]}


@router.get("/compare", response=answers.Comparison)
def compare(
    request: KeyedRequest,
    period: Query[Period],
    by: Literal["provider", "model", "version", "environment", "release", "region", "period"] = "version",
    baseline: str | None = None,
    candidate: str | None = None,
) -> Any:
    """`low` and `high` are the 95% interval of candidate less baseline. `groups` are the failures that are new or grew.

    With `by=period`, each side is START/END. They default to the period before `from`, and `from` to `to`.
    """
    try:
        scopes = comparison.sides(period.scope(request.auth.project), by, baseline, candidate)
    except ValueError as error:
        raise HttpError(400, str(error)) from error
    old, new = map(comparison.measure, scopes)
    left_out = sum(count for _, count in comparison.errors_without_version(*scopes))
    return {
        "metrics": comparison.compare(old, new, has_all_errors=not left_out),
        "groups": failures.growing(*scopes, (old.attempts, new.attempts)),
        "errors_without_version": left_out,
    }


@router.get("/models", response=answers.Ranking)
def rank_models(request: KeyedRequest, period: Query[Period], by: Literal["model", "version"] = "model") -> Any:
    """Cheapest success first, each model at each provider, and the providers that seem to drop tools."""
    scope = period.scope(request.auth.project)
    providers = query.figures(scope, ranking.RANKED, ["model", "provider"])
    rows = ranking.ranking(scope, list(dict.fromkeys(["model", by])))
    return {"rows": rows, "providers": providers, "dropped_tools": ranking.dropped_tools(providers)}


@router.get("/retries", response=answers.RetryReport)
def get_retries(request: KeyedRequest, period: Query[Period]) -> Any:
    """The split of spend, recovery by try and failure (try 4 stands for all later ones), and what a cap would do."""
    return retries.retries(period.scope(request.auth.project))


@router.get("/tools", response=answers.Tools)
def list_tools(request: KeyedRequest, period: Query[Period], paging: Query[Paging]) -> Any:
    """Each tool that was offered, ran or got a faulty call, those with the most errors and faulty calls first."""
    return paging.page(tools.tools(period.scope(request.auth.project)))


@router.get("/tools/{int:id}", response=answers.ToolInDepth)
def get_tool(request: KeyedRequest, id: int, period: Query[Period]) -> Any:
    """One tool: its execution errors, its executions over time, its figures by version and field, and definitions."""
    scope = period.scope(request.auth.project)
    if not (tool := tools.by_id(scope.project, id)):
        raise HttpError(404, "This project has no tool with that id.")
    return {
        "tool": tool.name,
        "errors": executions.errors(scope, [tool.pk]),
        "trend": executions.figures(scope, step=query.chart_step(scope), tool_ids=[tool.pk]),
        "versions": tools.by_version(scope, tool),
        "groups": tools.faults(scope, tool),
        "definitions": tools.definitions(tool),
    }


@router.get("/factors", response=factors.Factors)
def get_factors(
    request: KeyedRequest, period: Query[Period], of: str = factors.FAILING[0], group: int | None = None
) -> Any:
    """What sets failing attempts apart from healthy ones. `of` is a kind or count of failures; or give a `group`."""
    if of not in factors.FAILING:
        raise HttpError(400, f"`of` is one of {', '.join(factors.FAILING)}.")
    return factors.factors(period.scope(request.auth.project), of if group is None else find_group(request, group))
