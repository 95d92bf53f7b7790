"""What the ingest benchmarks share: their records, and a few senders that post prebuilt bodies."""

import random
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks import traffic
from ingest.sources.files.rows import rows
from tests.server import Server, wait_for

SENDERS = 4
_GENERATED = 40_000


def sample_records(file: Path | None) -> list[dict[str, Any]]:
    """The file's records in a fixed random order, or generated ones."""
    if file is None:
        return traffic.records(_GENERATED)
    with file.open("rb") as opened:
        records = [row.value for row in rows(opened) if isinstance(row.value, dict)]
    random.Random(1).shuffle(records)
    return records


def post_all(url: str, headers: dict[str, str], bodies: Iterable[bytes], senders: int = SENDERS) -> float:
    """The seconds until every body was answered with 200."""
    address, remaining = urlsplit(url), iter(bodies)

    def send(_: int) -> None:
        with closing(HTTPConnection(address.netloc, timeout=600)) as connection:
            for body in remaining:
                connection.request("POST", address.path, body, headers)
                response = connection.getresponse()
                answer = response.read()
                if response.status != 200:
                    raise SystemExit(f"{url} answered {response.status}: {answer[:300]!r}")

    started = time.monotonic()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(senders)))
    return time.monotonic() - started


def database_bytes(server: Server) -> int:
    """The whole database, once the upkeep job has given back the room that the load took in the queue of changes."""
    wait_for(lambda: server.query("SELECT 1 WHERE pg_relation_size('change') <= 2^20"))
    return server.query("SELECT pg_database_size(current_database())")[0][0]
