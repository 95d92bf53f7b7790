"""Every release's backup opens whole, in this release and on an outside Postgres of another version."""

import json
import shutil
from importlib.metadata import version

import pytest
from packaging.version import Version

from dashboard.alerts.defaults import DEFAULTS
from tests.operations.make_release_backup import BACKUPS, records
from tests.operations.services import Daemon
from tests.operations.traffic import Visitor
from tests.server import Client, Server

SECRET = """
from dashboard.alerts import models
from dashboard.alerts.channels import encryption
print(encryption.unseal(models.Channel.objects.get().sealed)["secret"])
"""


def within(now, then):
    """What is read now, less the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: within(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def without_new_defaults(now, then):
    """An upgrade brings unedited default rules up to date, and adds any new ones at the end."""
    defaults = {rule["name"]: rule.get("metric") for rule in DEFAULTS}
    assert {rule["name"]: rule["metric"] or None for rule in now if rule["name"] in defaults} == defaults
    assert all(rule["name"] in defaults for rule in now[len(then) :])
    return [
        rule | {"metric": old["metric"], "name": rule["name"].replace("failed operations", "lost chains")}
        if rule["name"] in defaults
        else rule
        for rule, old in zip(now, then, strict=False)
    ]


def test_a_release_has_a_backup_and_later_work_has_a_later_version():
    current, newest = Version(version("toolvitals")), max(Version(file.stem) for file in BACKUPS.glob("*.zip"))
    assert current > newest if current.is_devrelease else current == newest


@pytest.mark.parametrize("database", ["embedded", "outside"])
@pytest.mark.parametrize("file", sorted(BACKUPS.glob("*.zip")), ids=lambda file: file.stem)
def test_a_releases_backup_opens_whole(file, database, request):
    known, server = json.loads(file.with_suffix(".json").read_text()), Server()
    request.addfinalizer(lambda: shutil.rmtree(server.folder))
    if database == "outside":
        name = f"from_{file.stem.replace('.', '_')}"
        server.env["TOOLVITALS_DATABASE_URL"] = request.getfixturevalue("outside").create(name)
    done = server.run("restore", file)
    assert done.returncode == 0, done.stderr
    assert "Applying ingest.0019_runs" in done.stderr or file.stem != "0.1.0"

    # With no worker, nothing is sent to the channel.
    command = [server.program, "web", "--port", server.port, "--workers", 1]
    with Daemon(command, server.port, env=server.env) as web:
        web.wait()
        shop = Client(server.url, known["key"])
        reads = {name: shop.read(name) for name in known["reads"]}
        reads["rules"]["items"] = without_new_defaults(reads["rules"]["items"], known["reads"]["rules"]["items"])
        assert within(reads, known["reads"]) == known["reads"]
        assert shop.send(records())["duplicates"] == len(records())
        assert Visitor(server.url).log_in()
        assert server.run("django", "shell", "-v0", "-c", SECRET).stdout.strip() == known["secret"]
