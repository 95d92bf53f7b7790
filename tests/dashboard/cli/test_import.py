"""`toolvitals import` as a process, beside a running server."""

import gzip
import json
import re

from tests.dashboard.cli.commands import blocks, write
from tests.records import chat


def test_an_import_ends_with_the_rates_and_a_link_and_changes_nothing_the_second_time(server, tmp_path):
    project = server.project("Imported")
    log = tmp_path / "calls.jsonl.gz"
    log.write_bytes(gzip.compress(blocks("sources.md", "json")[0].encode() * 3))
    first, second = (server.run("import", log, "--project", "Imported") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    assert "Imported 3 attempts into Imported; 0 already there, 0 rejected." in first.stdout
    assert "Imported 0 attempts into Imported; 3 already there" in second.stdout
    assert re.search(r"gpt-4o-2024-08-06 +3 +– +100%", second.stdout)
    assert second.stdout.endswith("/p/imported/?from=2026-03-01T08%3A00%2B00%3A00&to=2026-03-01T08%3A01%2B00%3A00\n")
    assert project.metrics()[0]["empty_responses"] == 3


def test_standard_input_is_read_and_a_time_with_no_offset_asks_for_a_zone(server):
    project = server.project("Piped")
    rows = "\n".join(map(json.dumps, [chat("a", timestamp=1_772_323_200), chat("b", timestamp="2026-03-01 08:00:00")]))
    done = server.run("import", "-", "--project", "Piped", input=rows)
    assert done.returncode == 1
    assert re.match(r"-:2: .*no UTC offset.*--timezone", done.stderr)
    assert server.run("import", "-", "--project", "Piped", "--timezone", "Asia/Shanghai", input=rows).returncode == 0
    assert {item["timestamp"][:16] for item in project.attempts()} == {"2026-03-01T00:00"}
    assert len(project.attempts()) == 2


def test_a_missing_file_stops_the_import_before_anything_is_loaded(server, tmp_path):
    done = server.run("import", write(tmp_path / "log", [chat("a")]), "missing.jsonl", "--project", "Never")
    assert (done.returncode, "there is no file missing.jsonl" in done.stderr) == (2, True)
