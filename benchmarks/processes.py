"""The CPU time and memory of a server's processes."""

import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from tests.server import Server


def _summed(root: psutil.Process, measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        # A connection's process can end at any moment.
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def cpu_seconds(server: Server) -> dict[str, float]:
    parts = ("web", "worker", "postgres")
    spent = {name: _summed(server.part(name), lambda process: sum(process.cpu_times()[:4])) for name in parts}
    return spent | {"senders": time.process_time()}


def memory_mb(server: Server) -> float:
    return _summed(psutil.Process(server.process.pid), lambda process: process.memory_full_info().pss) / 2**20
