import os
import signal
import socket
import threading
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial

from dashboard.cli.commands import beat, demo, web, worker
from dashboard.config import environment
from dashboard.runtime import database
from dashboard.runtime.bootstrap import locate_database
from dashboard.runtime.supervisor import Child, set_on_signals, supervise


def configure(parser: ArgumentParser) -> None:
    web.configure(parser)
    parser.add_argument("--demo", action="store_true", help="also fill a demo project with synthetic traffic")


def run(args: Namespace) -> int:
    stopping = threading.Event()
    set_on_signals(stopping, signal.SIGTERM, signal.SIGHUP)
    host = web.claim_address(args.host, args.port)
    with locate_database(exclusive=True, long_running=True) as postgres:
        with database.for_service():
            from dashboard.accounts import first_run

            greeting = first_run.greeting()
        # Only now, so that Ctrl-C interrupts a long migration.
        set_on_signals(stopping, signal.SIGINT)
        web.load()
        worker.load()
        children = [
            Child("web", partial(web.listen, host, args.port, args.workers)),
            # Celery takes seconds to wind down, and a job that is cut short is simply run again.
            Child("worker", worker.work, seconds_to_stop=1),
            Child("beat", beat.schedule),
        ]
        if args.demo:
            children.append(Child("demo", partial(demo.run, args), once=True))
        if postgres:
            greeting += f"\nData is kept in {environment.data_dir()}. Press Ctrl-C to stop."
        threading.Thread(target=_greet_when_up, args=(host, args.port, greeting, stopping), daemon=True).start()
        supervise(children, postgres, stopping)
    return os.EX_OK


def _greet_when_up(host: str, port: int, greeting: str, stopping: threading.Event) -> None:
    while not stopping.wait(0.1):
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            print(greeting, flush=True)
            return
