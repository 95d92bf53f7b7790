"""Bearer keys: their project, their scopes and their rate limit."""

import time
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from ingest.api.errors import TryLater
from ingest.models import Project, fingerprint
from ingest.storage import sql


@dataclass(frozen=True)
class Caller:
    project: Project


class KeyedRequest(HttpRequest):
    auth: Caller


@lru_cache(maxsize=256)
def _caller(project_id: int, changed_at: datetime) -> Caller | None:
    project = Project.objects.filter(pk=project_id).first()
    return Caller(project) if project else None


_requests_this_second: dict[str, tuple[int, int]] = {}


def _count_request(digest: str, allowed: int) -> None:
    second = int(time.monotonic())
    counted_second, count = _requests_this_second.get(digest, (second, 0))
    count = count + 1 if counted_second == second else 1
    _requests_this_second[digest] = second, count
    if count > allowed:
        raise TryLater(429, f"This key may make {allowed:,} requests a second. Send larger batches, less often.")


class KeyAuth(HttpBearer):
    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope

    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        # Looked up on every request, so that a revoked key stops at once, on every machine.
        digest = fingerprint(token.strip())
        found = sql.bound(
            """SELECT scopes, requests_per_second, project_id, changed_at
               FROM api_key JOIN project ON project.id = project_id WHERE digest = %(digest)s""",
            {"digest": digest},
        )
        if not found:
            return None
        scopes, allowed, project_id, changed_at = found[0]
        if self.scope not in scopes:
            raise HttpError(403, f"This key lacks the {self.scope} scope.")
        _count_request(digest, allowed)
        return _caller(project_id, changed_at)
