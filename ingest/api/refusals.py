"""Counts a refused request for the project whose key it carried."""

from collections.abc import Mapping
from typing import Any

from ingest.api import auth
from ingest.models import Loss
from ingest.sources.paths import SOURCES
from ingest.storage import losses


def count(environ: Mapping[str, Any], reason: str) -> None:
    """Needs no database, so it knows only the keys that this process has looked up."""
    if caller := auth.known_caller(environ.get("HTTP_AUTHORIZATION", "")):
        source = SOURCES.get(environ["PATH_INFO"]) if environ["REQUEST_METHOD"] == "POST" else None
        reason = f"Whole request: {reason}" if source else reason
        losses.refusals.count(caller.project, source or Loss.OTHER_CALLS, [reason], caller.key_name)
