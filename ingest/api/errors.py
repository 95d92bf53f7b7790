from ninja import Schema
from ninja.errors import HttpError


class Problem(Schema):
    detail: str


class TryLater(HttpError):
    """Answered with Retry-After. Nothing of the request was stored."""

    def __init__(self, status: int, message: str, seconds: int = 1) -> None:
        super().__init__(status, message)
        self.seconds = seconds


PROBLEMS = frozenset({400, 401, 403, 404, 413, 415, 429, 503})
