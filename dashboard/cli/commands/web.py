import errno
import gc
import os
import resource
import socket
from argparse import ArgumentParser, Namespace
from importlib import import_module

from django.conf import settings
from django.utils.module_loading import import_string
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.mp import WorkerProcess

from dashboard.config import environment
from dashboard.config.environment import SetupError
from dashboard.runtime import database
from dashboard.runtime.supervisor import start_method
from ingest import pricing
from ingest.overload import heap, limits

# We import it ourselves: granian would look in the current folder first, where a dashboard.py may lie.
_APPLICATION = "dashboard.config.wsgi.application"
# The most that macOS allows. The usual 1,024 would be used up by as many idle senders.
_OPEN_FILES = 10_240


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="port to listen on (default: %(default)s)")
    workers = min(os.cpu_count() or 1, 4)
    parser.add_argument("--workers", type=int, default=workers, help="web processes (default: %(default)s)")


def claim_address(host: str, port: int) -> str:
    """Checks that the address is free, makes it the default for links, and gives the host as an IP address."""
    if not 0 < port < 2**16:
        raise SetupError(f"{port} is not a port. Choose one from 1 to 65535 with --port.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server(address, family=family).close()
    except UnicodeError as error:
        raise SetupError(f"{host!r} is not a host. Check --host.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use. Stop what holds it, or choose another with --port.") from error
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from error
    if not environment.public_url():
        shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        os.environ["TOOLVITALS_PUBLIC_URL"] = f"http://{shown}:{port}"
    return str(address[0])


def run(args: Namespace) -> int:
    host = claim_address(args.host, args.port)
    with database.for_service():
        from dashboard.accounts.first_run import greeting

        print(greeting(), flush=True)
        database.connection.close()
        load()
        listen(host, args.port, args.workers)
    return os.EX_OK


def load() -> None:
    """Loads the views and the prices once, for the processes that are forked later."""
    import_module(settings.ROOT_URLCONF)
    pricing.load()
    gc.freeze()


def listen(host: str, port: int, workers: int) -> None:
    heap.configure()
    # granian has no option for this.
    WorkerProcess._spawn_method = start_method()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    Granian(
        _APPLICATION,
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        workers=max(workers, 1),
        blocking_threads=limits.THREADS,
        # Its own refusal has no Retry-After, so ours must come first.
        backpressure=_OPEN_FILES,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
    ).serve(target_loader=import_string)
