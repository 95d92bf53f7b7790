"""Debian's Postgres, Redis and nginx, started on loopback for one test."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.server import free_port, open_folder, wait_for


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needed(name):
    folders = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or unavailable(f"{name} is not installed")


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: all(map(is_gone, processes)))


class Daemon:
    def __init__(self, command, port=None, stop_with=signal.SIGTERM, **options):
        self.command, self.port, self.stop_with, self.options = list(map(str, command)), port, stop_with, options

    def start(self):
        self.process = subprocess.Popen(self.command, **{"stdout": subprocess.DEVNULL} | self.options)
        return self

    def wait(self):
        wait_for(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None
        return self

    def kill(self):
        own = psutil.Process(self.process.pid)
        kill([own, *own.children(recursive=True)])
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.send_signal(self.stop_with)
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()
            raise


class OutsidePostgres:
    def __init__(self, daemon):
        self.daemon = daemon

    def url(self, database, user="app"):
        return f"postgresql://{user}:test-password@127.0.0.1:{self.daemon.port}/{database}"

    def is_ready(self):
        return psycopg.pq.PGconn.ping(self.url("postgres").encode()) == psycopg.pq.Ping.OK

    def run(self, statement):
        with psycopg.connect(self.url("postgres", "boss"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, database, options="OWNER app"):
        """Its URL, for a user who is no superuser."""
        self.run(f"CREATE DATABASE {database} {options}")
        return self.url(database)


@contextmanager
def outside_postgres():
    initdb = Path(needed("initdb"))
    folder, port, account = open_folder(), free_port(), {}
    (folder / "password").write_text("test-password")
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    options = ["-U", "boss", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync"]
    subprocess.run([initdb, "-D", "data", *options], cwd=folder, check=True, capture_output=True, **account)
    command = [initdb.with_name("postgres"), "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""]
    with Daemon(command, port, signal.SIGINT, cwd=folder, stderr=subprocess.DEVNULL, **account) as daemon:
        postgres = OutsidePostgres(daemon)
        wait_for(postgres.is_ready)
        postgres.run("CREATE ROLE app LOGIN PASSWORD 'test-password'")
        yield postgres
    shutil.rmtree(folder)


def redis(folder):
    port = free_port()
    return Daemon([needed("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder], port)
