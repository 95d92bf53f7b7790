"""A real `toolvitals serve` on loopback, and a client for it."""

import fcntl
import itertools
import os
import random
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import psycopg

from tests.key_maker import make_key

PROGRAM = Path(sys.executable).with_name("toolvitals")
EVER = {"from": "2000-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}
# Names a folder that the workers of one test run share.
RUN_FOLDER = "TESTS_RUN_FOLDER"
# For plain HTTP. By default each client would read every root certificate.
NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

# Below the ports of Postgres and of outgoing connections, and no two workers draw the same one.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN_PORTS = range(11_000 + _WORKER, 20_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
_ports = itertools.cycle(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_ports))) as probe:
            return probe.getsockname()[1]


def open_folder(parent=None):
    """A temporary folder that Postgres can enter when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="toolvitals-test-", dir=parent or os.environ.get(RUN_FOLDER)))
    folder.chmod(0o755)
    return folder


def copy_migrated_folder(target):
    """Makes a data folder as `toolvitals migrate` would leave it, from a template that each test run makes once."""
    template = Path(os.environ[RUN_FOLDER], "migrated")
    with template.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            draft = template.with_suffix(".draft")
            subprocess.run([PROGRAM, "migrate"], env=_environment(draft), check=True, stdout=subprocess.DEVNULL)
            for name in ("secret_key", "postgres.port"):
                (draft / name).unlink()
            # Tests kill processes and never the machine, so what is written need not reach the disk.
            with (draft / "postgres" / "postgresql.conf").open("a") as settings:
                settings.write("fsync = off\nwal_init_zero = off\n")
            # Under root, a data folder holds Postgres's programs. The copies can share them.
            for programs in list(draft.glob("postgres-programs-*")):
                programs.symlink_to(programs.rename(template.with_name(programs.name)))
            draft.rename(template)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Unlike shutil, it keeps the owners.
    subprocess.run(["cp", "-Rp", template, target], check=True)


def _environment(data):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TOOLVITALS", "DJANGO"))}
    return inherited | {"TOOLVITALS_DATA_DIR": str(data), "TOOLVITALS_WEBHOOK_ALLOW": "127.0.0.1/32"}


def wait_for(probe, seconds=90):
    """The probe's first true answer. The limit only keeps a broken build from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


class Client:
    """One project's view of a server."""

    def __init__(self, url, key):
        self.url, self.key = url, key
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=NO_ROOTS)

    def send(self, records):
        return self.http.post("/api/v1/attempts", json=records).raise_for_status().json()

    def read(self, resource, **query):
        return self.http.get(f"/api/v1/{resource}", params=EVER | query).raise_for_status().json()

    def settle(self):
        wait_for(lambda: self.read("status")["pending"] == 0)

    def metrics(self, **query):
        self.settle()
        return self.read("metrics", **query)["rows"]

    def attempts(self, **query):
        page = self.read("attempts", limit=1000, **query)
        return page["items"] + (self.attempts(**query | {"cursor": page["next"]}) if page["next"] else [])


class Server:
    def __init__(self, *options, program=PROGRAM, **env):
        self.program, self.options, self.folder, self.port = program, options, open_folder(), free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", self.folder / "serve.log"
        self.env = _environment(self.folder / "data") | env
        self.process = None

    @property
    def data(self):
        return Path(self.env["TOOLVITALS_DATA_DIR"])

    @property
    def database_url(self):
        if outside := self.env.get("TOOLVITALS_DATABASE_URL"):
            return outside
        password, port = ((self.data / name).read_text() for name in ("postgres.password", "postgres.port"))
        return f"postgresql://toolvitals:{password}@127.0.0.1:{port}/postgres"

    def migrated(self):
        """Spares a test that is not about the first start the making of a database."""
        copy_migrated_folder(self.data)
        return self

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        with self.log.open("a") as log:
            command = [self.program, "serve", "--port", str(self.port), *self.options]
            self.process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        wait_for(self.is_healthy)

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", timeout=10, trust_env=False, verify=NO_ROOTS).status_code == 200

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def part(self, name):
        """The process of `web`, `worker`, `beat` or `postgres`. In 0.1.0 the command line names it."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if child.name() in (name, f"tv-{name}") or name in child.cmdline():
                    return child
        return None

    def run(self, *words, **options):
        options = {"capture_output": True, "text": True, "env": self.env, "cwd": self.folder} | options
        return subprocess.run([self.program, *map(str, words)], **options)

    def project(self, name, scopes="ingest,read,manage"):
        return Client(self.url, make_key(self.database_url, name, scopes.split(",")))

    def project_by_command(self, name):
        done = self.run("key", "create", "--project", name, "--scopes", "ingest,read,manage")
        assert done.returncode == 0, done.stderr
        return Client(self.url, done.stdout.strip())

    def setup_link(self):
        return wait_for(lambda: re.search(r"http\S+/setup/\w+", self.log.read_text()))[0]

    def connect(self):
        return psycopg.connect(self.database_url)

    def query(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None
