"""The database backend of web processes: a pool in which each lane has its own share of the connections."""

from contextvars import ContextVar

from django.db import DEFAULT_DB_ALIAS, connections

# Threads that serve no request, such as an import's writers, count as uploads.
lane: ContextVar[str] = ContextVar("lane", default="upload")


def release_connection() -> None:
    """Call this before a wait. It does nothing outside a web process, where there is no pool."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.connection and connection.settings_dict["ENGINE"] == __name__ and not connection.in_atomic_block:
        connection.close()
