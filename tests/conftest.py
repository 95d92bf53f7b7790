import gc
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from psycopg.conninfo import conninfo_to_dict

from dashboard.rollups import folding
from dashboard.runtime.postgres import EmbeddedPostgres
from ingest.models import ApiKey, Project
from tests.server import EVER, RUN_FOLDER, Server, copy_migrated_folder, open_folder

_SET_BY_MIGRATIONS = {"django_migrations", "django_content_type", "auth_permission"}
# These take longest or wait most, so they start first, and the run ends with short tests that keep every core busy.
_SLOWEST = ("test_browser", "shared server", "tests/operations", "tests/dashboard/runtime", "test_outbox", "dashboard")
_RAM_DISK = Path("/dev/shm")
_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# A page lives too briefly to gain from optimised code or from collecting its garbage.
_V8_FLAGS = "--no-flush-bytecode --no-turbofan --single-threaded --min-semi-space-size=32 --initial-old-space-size=512"


def pytest_configure(config):
    # The providers' clients load millions of objects that stay, so there is nothing to collect among them.
    gc.disable()
    if not hasattr(config, "workerinput"):
        os.environ[RUN_FOLDER] = str(folder := open_folder(_ram_disk()))
        config.add_cleanup(lambda: shutil.rmtree(folder))


def _ram_disk():
    """For the data folders, if it has room for them and may hold Postgres's programs."""
    has_room = _RAM_DISK.is_dir() and shutil.disk_usage(_RAM_DISK).free > 4 * 2**30
    return _RAM_DISK if has_room and not os.statvfs(_RAM_DISK).f_flag & os.ST_NOEXEC else None


def pytest_make_parametrize_id(val, argname):
    """Every worker must give a test the same name, and bytes may differ between them: gzip writes in the time."""
    return argname if isinstance(val, bytes) else None


def _group(item):
    """The tests of a group run in one worker, one after another."""
    return "shared server" if "server" in item.fixturenames else item.nodeid.partition("::")[0]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def place(item):
        slowness = next((n for n, part in enumerate(_SLOWEST) if part in _group(item)), len(_SLOWEST))
        return slowness, item.path

    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=place)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """The shared server's jobs would take CPU time until the end of the run."""
    shared = item.funcargs.get("server")
    yield
    if shared and nextitem and _group(nextitem) != _group(item):
        shared.stop()


@pytest.fixture(scope="session")
def postgres():
    folder = open_folder()
    copy_migrated_folder(folder / "data")
    with mock.patch.dict(os.environ, TOOLVITALS_DATA_DIR=str(folder / "data")):
        embedded = EmbeddedPostgres()
    embedded.start()
    yield embedded
    embedded.stop()
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres):
    parts = conninfo_to_dict(postgres.url)
    connection.settings_dict.update({name.upper(): parts[name] for name in ("user", "password", "host", "port")})
    connection.settings_dict["TEST"]["TEMPLATE"] = parts["dbname"]


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """Real commits, as ingest and the jobs need. Deleting a test's few rows is far quicker than Django's flush."""
    with django_db_blocker.unblock():
        yield
        # The connection is kept, since a new one would have to read the catalogue and plan its statements again.
        connection.errors_occurred = True
        connection.close_if_unusable_or_obsolete()
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("RESET ALL; CLOSE ALL; SELECT pg_advisory_unlock_all()")
            tables = set(connection.introspection.table_names()) - _SET_BY_MIGRATIONS
            cursor.execute(";".join(f'DELETE FROM "{table}"' for table in sorted(tables)))
        connection.ensure_timezone()


@pytest.fixture
def db(transactional_db):
    """One way to clean up for every test."""


@pytest.fixture
def project(transactional_db):
    return Project.named("Shop")


class Api:
    """One project's API, called in this process. Reads run the rollup job first."""

    def __init__(self, client, project, scopes=("ingest", "read", "manage")):
        self.client, self.project = client, project
        self.headers = {"Authorization": f"Bearer {ApiKey.issue(project, 'tests', scopes)}"}

    def post(self, path, body, content_type="application/json", **headers):
        data = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.post(path, data, content_type=content_type, headers=self.headers | headers)

    def get(self, path, /, **query):
        return self.client.get(path, query, headers=self.headers)

    def send(self, records):
        response = self.post("/api/v1/attempts", records)
        assert response.status_code == 200, response.content
        return response.json()

    def read(self, resource, **query):
        folding.catch_up()
        response = self.get(f"/api/v1/{resource}", **EVER | query)
        assert response.status_code == 200, response.content
        return response.json()

    def total(self, **query):
        return self.read("metrics", **query)["rows"][0]


@pytest.fixture
def api(client, project):
    return Api(client, project)


def signed_in(project, role):
    user = User.objects.create_user(f"{role}-of-{project.slug}")
    user.memberships.create(project=project, role=role)
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def admin(project):
    return signed_in(project, "admin")


@pytest.fixture
def viewer(project):
    return signed_in(project, "viewer")


@pytest.fixture(scope="session")
def server():
    """A real `toolvitals serve`, shared by the tests. Each takes a project of its own with `server.project(name)`."""
    with Server().migrated() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Chromium from PATH or from TOOLVITALS_TEST_BROWSER. Without one the test is skipped, but never in CI."""
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("TOOLVITALS_TEST_BROWSER", ""), *_BROWSERS)
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH for the browser tests")
    # Playwright leaves an event loop running in this thread, which Django would take for async code.
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", f"--js-flags={_V8_FLAGS}"])
