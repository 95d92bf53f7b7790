"""The router of our own endpoints."""

from typing import Any

from ninja import Router, Schema

from ingest.api.auth import KeyAuth

_REFUSALS = frozenset({400, 401, 403, 404, 413, 415, 429, 503})


class Problem(Schema):
    detail: str


class KeyedRouter(Router):
    """Its endpoints need a key with this scope, and the OpenAPI document lists the refusals for each."""

    def __init__(self, scope: str, tag: str) -> None:
        super().__init__(auth=KeyAuth(scope), tags=[tag])

    def add_api_operation(self, *args: Any, response: Any = None, **options: Any) -> None:
        answers = response if isinstance(response, dict) else {200: response}
        super().add_api_operation(*args, response=answers | {_REFUSALS: Problem}, **options)
