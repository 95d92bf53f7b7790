"""The built SDK holds the core, and works with no server package."""

import importlib.metadata
import json
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.records import chat

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "sdk/pyproject.toml").read_text())["project"]
EXTRA = PROJECT["optional-dependencies"]["repair"]

JUDGE = """
import importlib.util, json
from toolvitals._core.formats.reader import read
from toolvitals._core.judge import WorkBudget, judge
from toolvitals._core.record import Record
from toolvitals._core.verdict import Policy
assert not any(map(importlib.util.find_spec, ["ingest", "dashboard", "django"]))
record = Record(**json.load(sys.stdin))
verdict = judge(record, read(record), Policy(), WorkBudget())
print(json.dumps([[finding.kind for finding in verdict.findings], verdict.repaired[0].arguments]))
"""


def build(source, target, folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder], cwd=source, check=True)
    [built] = folder.iterdir()
    return built


@pytest.fixture(scope="module", params=["checkout", "sdist"])
def site(request, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("built"), ROOT / "sdk"
    if request.param == "sdist":
        with tarfile.open(build(source, "sdist", folder / "sdist")) as archive:
            archive.extractall(folder / "source", filter="data")
        [source] = (folder / "source").iterdir()
        assert not (source / "js").exists()
    with zipfile.ZipFile(build(source, "wheel", folder / "wheel")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def run(program, *paths, stdin=""):
    """Runs with the standard library and `paths` alone."""
    command = [sys.executable, "-I", "-S", "-B", "-c", f"import sys; sys.path += sys.argv[1:]\n{program}", *paths]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_wheel_holds_the_cores_source_and_nothing_beside_the_package(site):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py")}

    assert files(site / "toolvitals/_core") == files(ROOT / "ingest/core")
    assert not (site / "toolvitals/_core.py").exists() and not list(site.rglob("*.pyc"))
    assert {path.name for path in site.iterdir()} == {"toolvitals", f"toolvitals_sdk-{PROJECT['version']}.dist-info"}


def test_without_its_extra_the_sdk_needs_only_the_standard_library(site):
    program = """import toolvitals
from toolvitals._core import cache, digests, kinds, limits, sse, tool_results
toolvitals.init("http://127.0.0.1:8000", "key")
print(tool_results.read_result('{"error": "down"}').message)"""
    assert PROJECT["dependencies"] == []
    assert run(program, site) == "down\n"


def test_with_its_extra_the_wheel_judges_and_repairs_an_exchange(site, tmp_path):
    for requirement in EXTRA:
        package = importlib.metadata.distribution(re.split("[<>=]", requirement)[0])
        for name in {file.parts[0] for file in package.files} - {".."}:
            (tmp_path / name).symlink_to(package.locate_file(name))
    record = chat("one")
    function = {"name": "order", "parameters": {"properties": {"count": {"type": "integer"}}}}
    record["request"]["tools"] = [{"type": "function", "function": function}]
    record["response"]["choices"][0]["message"]["tool_calls"][0]["function"] = {
        "name": "order",
        "arguments": '{"count": "2",}',
    }
    assert json.loads(run(JUDGE, site, tmp_path, stdin=json.dumps(record))) == [["malformed_json"], {"count": 2}]


def test_the_extra_names_the_versions_that_the_server_uses():
    assert set(EXTRA) <= set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
