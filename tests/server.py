"""A real `toolvitals serve` on loopback, and a client for it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import psycopg

PROGRAM = Path(sys.executable).with_name("toolvitals")
EVER = {"from": "2000-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def open_folder():
    """A temporary folder that Postgres can enter when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="toolvitals-test-"))
    folder.chmod(0o755)
    return folder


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
        self.http = httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False)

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
        self.url, self.data = f"http://127.0.0.1:{self.port}", self.folder / "data"
        self.log = self.folder / "serve.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TOOLVITALS", "DJANGO"))}
        self.env = inherited | {"TOOLVITALS_DATA_DIR": str(self.data), "TOOLVITALS_WEBHOOK_ALLOW": "127.0.0.1/32"} | env
        self.process = None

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
            return httpx2.get(f"{self.url}/healthz", timeout=10, trust_env=False).status_code == 200

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def part(self, name):
        """The process of `web`, `worker`, `beat` or `postgres`."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if name == child.name() or name in child.cmdline():
                    return child
        return None

    def run(self, *words, **options):
        options = {"capture_output": True, "text": True, "env": self.env, "cwd": self.folder} | options
        return subprocess.run([self.program, *map(str, words)], **options)

    def project(self, name, scopes="ingest,read,manage"):
        done = self.run("key", "create", "--project", name, "--scopes", scopes)
        assert done.returncode == 0, done.stderr
        return Client(self.url, done.stdout.strip())

    def setup_link(self):
        return wait_for(lambda: re.search(r"http\S+/setup/\w+", self.log.read_text()))[0]

    def connect(self):
        """A connection to the embedded database."""
        password, port = ((self.data / name).read_text() for name in ("postgres.password", "postgres.port"))
        return psycopg.connect(f"postgresql://toolvitals:{password}@127.0.0.1:{port}/postgres")

    def query(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None
