"""Bearer keys: their project, their scopes and their rate limit."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from ingest.models import Project, fingerprint
from ingest.overload.admission import lane_of
from ingest.overload.limits import SMALL_BODY_BYTES
from ingest.overload.quotas import TryLater
from ingest.storage import sql

# A key is looked up for each request, so that revoking it holds at once on every machine. Past this many requests in
# one second, the rest of that second goes by the last answer, and the next second by its first.
LOOKUPS_PER_SECOND = 50


@dataclass(frozen=True)
class Caller:
    project: Project
    key_name: str
    scopes: list[str]
    requests_per_second: int
    is_revoked: bool


class KeyedRequest(HttpRequest):
    auth: Caller


@dataclass
class _Use:
    """A key's requests in this process during one second."""

    caller: Caller
    second: int
    requests: int
    # How many of its first requests look the key up.
    lookups: int


_uses: dict[str, _Use] = {}


@lru_cache(maxsize=256)
def _project(project_id: int, row_version: str) -> Project | None:
    """Postgres gives a row a new version with every update, so no writer has to refresh this cache."""
    return Project.objects.filter(pk=project_id).first()


def _look_up(digest: str) -> Caller | None:
    found = sql.bound(
        """SELECT project_id, project.xmin::text, api_key.name, scopes, requests_per_second, revoked_at IS NOT NULL
           FROM api_key JOIN project ON project.id = project_id WHERE digest = %(digest)s""",
        {"digest": digest},
    )
    project = _project(*found[0][:2]) if found else None
    return Caller(project, *found[0][2:]) if project else None


def _count_use(digest: str) -> _Use | None:
    second, use = int(time.monotonic()), _uses.get(digest)
    if use is None or use.second != second or use.requests < use.lookups:
        if (caller := _look_up(digest)) is None:
            _uses.pop(digest, None)
            return None
        # Other threads have gone on counting meanwhile.
        if (last := _uses.get(digest)) and last.second >= second:
            use = replace(last, caller=caller)
        else:
            is_busy = last and last.second == second - 1 and last.requests > LOOKUPS_PER_SECOND
            use = _Use(caller, second, 0, 1 if is_busy else LOOKUPS_PER_SECOND)
        _uses[digest] = use
    use.requests += 1
    return use


def known_caller(authorization: str) -> Caller | None:
    """Who sent this Authorization header, as of this process's last look-up of the key."""
    use = _uses.get(fingerprint(authorization.partition(" ")[2].strip()))
    return use.caller if use else None


class KeyAuth(HttpBearer):
    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope

    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        use = _count_use(fingerprint(token.strip()))
        if use is None:
            return None
        caller = use.caller
        if caller.is_revoked:
            raise HttpError(401, "This key was revoked.")
        if self.scope not in caller.scopes:
            raise HttpError(403, f"This key lacks the {self.scope} scope.")
        if use.requests > (allowed := caller.requests_per_second):
            raise TryLater(429, f"This key may make {allowed:,} requests a second. Send larger batches, less often.")
        if int(request.META.get("CONTENT_LENGTH") or 0) > SMALL_BODY_BYTES and lane_of(request.META) != "upload":
            raise HttpError(413, f"The body of this call may be {SMALL_BODY_BYTES // 2**10} kB at most.")
        return caller
