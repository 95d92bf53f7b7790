"""Names the origin of each request, and logs exports and any write that is not to a watched model."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponseBase

from dashboard.audit import log, origins
from dashboard.audit.models import Action
from ingest.series import DIMENSIONS, storable

# Any other filter, such as a search or a session, may hold something private, so only its name is logged.
_PLAIN_FILTERS = {"from", "to", "range", "csv", "id", "group", "show", "outcome", "kind", "tool", *DIMENSIONS}
_MOST_FILTERS = 20


class _Writes:
    """Notices a statement that changed rows."""

    seen = False

    def __call__(self, execute: Any, query: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        result, cursor = execute(query, params, many, context), context["cursor"]
        self.seen |= cursor.rowcount > 0 and (cursor.statusmessage or "").startswith(("INSERT", "UPDATE", "DELETE"))
        return result


class AuditLog:
    """Must come after the session and submission middleware, whose writes are not to be logged."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponseBase:
        via = "api" if request.path_info.startswith("/api/") else "page"
        origin = origins.Origin(via, request.META.get("REMOTE_ADDR", ""), lambda: _actor(request))
        request.writes = _Writes()
        watching = nullcontext() if request.method in ("GET", "HEAD") else connection.execute_wrapper(request.writes)
        with origins.acting(origin), watching:
            response = self.get_response(request)
            caller = getattr(request, "auth", request)
            if response.status_code < 400 and (project := getattr(caller, "project", None)):
                route = request.resolver_match.url_name
                if response.streaming or "Content-Disposition" in response:
                    log.record(Action.EXPORT, route, request.path, _filters(request), project_id=project.pk)
                elif request.writes.seen and not origin.has_entry:
                    log.record(Action.REQUEST, route, f"{request.method} {request.path}", project_id=project.pk)
        return response

    def process_view(self, request: Any, *_: Any) -> None:
        request.writes.seen = False


def _actor(request: Any) -> str:
    return request.auth.key_name if hasattr(request, "auth") else request.user.username


def _filters(request: HttpRequest) -> dict[str, Any]:
    return {
        storable(name, 40): [None, storable(", ".join(values))] if name in _PLAIN_FILTERS else None
        for name, values in list(request.GET.lists())[:_MOST_FILTERS]
    }
