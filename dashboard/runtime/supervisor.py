"""Keeps the child processes of `toolvitals serve` running, and stops them together."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import django

from dashboard.config.environment import SetupError
from dashboard.runtime.postgres import EmbeddedPostgres

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_STARTS = 2


def start_method() -> str:
    """A forked process starts at once, and shares the memory of all that its parent has imported."""
    if sys.platform != "darwin":
        return "fork"
    # The system libraries of macOS do not survive a fork. In a new Python, a dashboard.py in the user's folder must
    # not shadow our package.
    os.environ["PYTHONSAFEPATH"] = "1"
    return "spawn"


class Child:
    """A function, run in a process group of its own. Close the database connection before starting one."""

    def __init__(self, name: str, work: Callable[[], object], once: bool = False, seconds_to_stop: float = 8) -> None:
        self.name, self.work, self.once, self.seconds_to_stop = name, work, once, seconds_to_stop
        self.start()

    def start(self) -> None:
        context: Any = multiprocessing.get_context(start_method())
        self.process = context.Process(target=_run_child, args=(self.name, self.work))
        self.process.start()
        self.started = time.monotonic()

    def restart_if_ended(self) -> None:
        if self.process.is_alive() or self.once or time.monotonic() - self.started < _SECONDS_BETWEEN_STARTS:
            return
        logger.warning("%s ended with status %s; starting it again", self.name, self.process.exitcode)
        self.kill()
        self.start()

    def kill(self) -> None:
        self.process.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()


def _run_child(name: str, work: Callable[[], object]) -> None:
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    # Forks have their parent's command line, so this name is what tells them apart in `top`.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"tv-{name}")
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    django.setup()
    try:
        work()
    except SetupError as error:
        sys.exit(f"toolvitals: {error}")


def _die_with_supervisor() -> None:
    """Even if the supervisor is killed. An orphan would hold the port."""
    supervisor = multiprocessing.parent_process()
    assert supervisor
    supervisor.join()
    os.killpg(0, signal.SIGKILL)


def set_on_signals(event: threading.Event, *numbers: signal.Signals) -> None:
    for number in numbers:
        signal.signal(number, lambda *_: event.set())


def supervise(children: Sequence[Child], postgres: EmbeddedPostgres | None, stopping: threading.Event) -> None:
    try:
        while not stopping.wait(0.5):
            if postgres and postgres.process and postgres.process.poll() is not None:
                logger.warning("Postgres ended; starting it again")
                try:
                    postgres.start()
                except SetupError as error:
                    logger.error("%s", error)
                    stopping.wait(_SECONDS_BETWEEN_STARTS)
            for child in children:
                child.restart_if_ended()
    finally:
        for child in children:
            child.process.terminate()
        asked = time.monotonic()
        for child in sorted(children, key=lambda child: child.seconds_to_stop):
            child.process.join(max(0, asked + child.seconds_to_stop - time.monotonic()))
            child.kill()
