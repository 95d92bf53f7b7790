"""`toolvitals import` and LiteLLM's endpoint, each beside the native endpoint, in MB a second.

Run `python -m benchmarks.file_import`. The log's rows have no ids, which is the slower case. Each rate is taken with
the server running, until the attempts are in the metrics. The import's includes the command's start-up.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, cycle
from pathlib import Path
from random import Random
from typing import Any

import psutil

from benchmarks import otlp_spans, traffic
from benchmarks.loading import post_all, sample_records
from tests.records import GOOD, STRING, chat
from tests.server import Client, Server

Json = dict[str, Any]

MEMORY_GOAL_MB, RATIO_GOAL = 300, 0.7
_REQUEST_BYTES = 2_000_000
_FIRST_TIME, _SECONDS_APART = 1_750_000_000, 0.05
_STEPS, _WORDS_A_RESULT = 100, 600
_LITELLM_CAPTURE = Path(__file__).parents[1] / "tests/data/litellm/healthy.json"


def conversations() -> Iterator[Json]:
    """The steps of agent runs that grow to 400 kB. One call in ten has an argument of the wrong type."""
    chance = Random(1)
    while True:
        messages = [{"role": "user", "content": traffic.sentence(chance, 100)}]
        for _ in range(_STEPS):
            name = chance.randbytes(12).hex()
            record = chat(name, (STRING if chance.random() < 0.1 else GOOD).replace("399", str(len(messages))))
            record["request"]["messages"], record["response"]["id"] = messages, f"chatcmpl-{name}"
            record["response"]["usage"]["prompt_tokens"] = _WORDS_A_RESULT * len(messages)
            yield record
            text = traffic.sentence(chance, _WORDS_A_RESULT)
            result = {"role": "tool", "tool_call_id": f"call_{name}", "content": text}
            messages = [*messages, record["response"]["choices"][0]["message"], result]


def log_rows(records: Iterable[Json]) -> Iterator[Json]:
    for number, record in enumerate(records):
        kept = {name: value for name, value in record.items() if name != "id"}
        yield kept | {"timestamp": round(_FIRST_TIME + number * _SECONDS_APART, 2)}


def litellm_entries(rows: Iterable[Json]) -> Iterator[Json]:
    """The answered calls to Chat Completions, each in a copy of an entry that LiteLLM really sent."""
    [captured] = json.loads(_LITELLM_CAPTURE.read_bytes())
    for number, row in enumerate(rows):
        if otlp_spans.is_chat(row) and "response" in row:
            parameters, start = dict(row["request"]), row["timestamp"]
            fields = {"model": parameters.pop("model"), "messages": parameters.pop("messages")}
            fields |= {"model_parameters": parameters, "response": row["response"], "id": row["response"].get("id")}
            yield captured | fields | {"startTime": start, "endTime": start + 1, "trace_id": f"trace-{number}"}


def lines(rows: Iterable[Json], size: float) -> list[bytes]:
    """About that many bytes of them."""
    made = []
    for row in rows:
        made.append(json.dumps(row).encode() + b"\n")
        if (size := size - len(made[-1])) <= 0:
            return made
    raise SystemExit("There are no records to send.")


def rate_once_stored(project: Client, sent: list[bytes], started: float) -> float:
    if (stored := project.metrics()[0]["attempts"]) != len(sent):
        raise SystemExit(f"{len(sent):,} rows were sent and {stored:,} stored")
    return sum(map(len, sent)) / 1e6 / (time.monotonic() - started)


def measure_import(server: Server, sent: list[bytes]) -> tuple[float, float]:
    """MB a second, and the peak of resident memory in MB."""
    log = server.folder / "calls.jsonl"
    with log.open("wb") as file:
        file.writelines(sent)
    project, started, peak = server.project("Import"), time.monotonic(), 0
    command = [server.program, "import", log, "--project", "Import"]
    with psutil.Popen(command, env=server.env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return rate_once_stored(project, sent, started), peak / 1e6


def measure_endpoint(server: Server, name: str, sent: list[bytes], project_name: str = "") -> float:
    project, rows = server.project(project_name or name), max(_REQUEST_BYTES * len(sent) // sum(map(len, sent)), 1)
    bodies = [b"".join(sent[start : start + rows]) for start in range(0, len(sent), rows)]
    started = time.monotonic()
    post_all(f"{server.url}/api/v1/{name}", {"Authorization": f"Bearer {project.key}"}, bodies)
    return rate_once_stored(project, sent, started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=300)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--records", type=Path, metavar="FILE", help="JSON Lines records, in place of generated ones")
    source.add_argument("--conversations", action="store_true", help="agent runs that grow to 400 kB a record")
    args = parser.parse_args()
    records = conversations() if args.conversations else chain.from_iterable(traffic.runs())
    rows = log_rows(cycle(sample_records(args.records)) if args.records else records)
    log, entries = lines(rows, args.megabytes * 1e6), lines(litellm_entries(rows), args.megabytes * 1e6)
    print(f"{len(log):,} rows and {len(entries):,} entries, in {args.megabytes:,.0f} MB each", flush=True)
    with Server() as server:
        # A new server's first requests and first round of rollups are slow.
        measure_endpoint(server, "attempts", log[: len(log) // 10 + 1], "Warm-up")
        native, litellm = measure_endpoint(server, "attempts", log), measure_endpoint(server, "litellm", entries)
        imported, peak = measure_import(server, log)
    print(f"Native   {native:6.1f} MB/s")
    print(f"LiteLLM  {litellm:6.1f} MB/s, {litellm / native:.2f} of that (goal: {RATIO_GOAL})")
    print(f"Import   {imported:6.1f} MB/s, {imported / native:.2f} of that (goal: {RATIO_GOAL})")
    print(f"Memory   {peak:6.0f} MB at the import's peak (goal: under {MEMORY_GOAL_MB})")


if __name__ == "__main__":
    main()
