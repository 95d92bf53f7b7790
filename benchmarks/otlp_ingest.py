"""OTLP ingest beside MLflow's: the same prebuilt OpenInference exports go to each, one server at a time.

Run `python -m benchmarks.otlp_ingest --mlflow VENV`, where VENV is a virtual environment with `mlflow` and
`psycopg2-binary`. MLflow gets two workers and a Postgres like ours. Being slower, it gets only the first exports.
Each run has new servers and new spans.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import httpx2
import psycopg

from benchmarks import otlp_spans
from benchmarks.loading import SENDERS, database_bytes, post_all, sample_records
from benchmarks.otlp_spans import Export
from dashboard.runtime.postgres import EmbeddedPostgres
from tests.server import Server, free_port, open_folder, wait_for

PER_REQUEST = 200
WARM_UP_REQUESTS = 2 * SENDERS
GOAL = 25
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def timed_export(url: str, headers: dict[str, str], exports: Sequence[Export]) -> float:
    """Spans a second, after a warm-up."""
    bodies = [export.body for export in exports]
    post_all(f"{url}/v1/traces", headers | PROTOBUF, bodies[:WARM_UP_REQUESTS])
    seconds = post_all(f"{url}/v1/traces", headers | PROTOBUF, bodies[WARM_UP_REQUESTS:])
    return (len(exports) - WARM_UP_REQUESTS) * PER_REQUEST / seconds


def measure_toolvitals(exports: Sequence[Export]) -> float:
    with Server() as server:
        project, sent = server.project("Benchmark"), sum(export.model_calls for export in exports)
        empty = database_bytes(server)
        rate = timed_export(server.url, {"Authorization": f"Bearer {project.key}"}, exports)
        committed = time.monotonic()
        [total] = project.metrics()
        lag = time.monotonic() - committed
        if (total["attempts"], total["unchecked"]) != (sent, 0):
            raise SystemExit(f"Of {sent:,} calls, {total['attempts']:,} were stored, {total['unchecked']:,} unchecked")
        size = (database_bytes(server) - empty) / sent
    print(f"Toolvitals  {rate:8,.0f} spans/s  {sent:,} judged, {total['failures']:,} failed")
    print(f"            {total['executions']:8,} executions, {total['execution_errors']:,} with an error")
    print(f"            {lag:8.1f} s more until all were in the metrics")
    print(f"            {size:8,.0f} bytes of disk an attempt")
    return rate


@contextmanager
def mlflow_server(venv: Path) -> Iterator[tuple[str, str]]:
    """Its address and its database's."""
    folder, port = open_folder(), free_port()
    with mock.patch.dict(os.environ, TOOLVITALS_DATA_DIR=str(folder / "data")):
        postgres = EmbeddedPostgres()
    postgres.start()
    store = postgres.url.replace("postgresql:", "postgresql+psycopg2:")
    command = [
        venv / "bin/mlflow",
        "server",
        "--host=127.0.0.1",
        f"--port={port}",
        "--workers=2",
        f"--backend-store-uri={store}",
    ]
    # Nothing leaves the machine, and no background job competes with its ingest.
    settings = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    settings |= {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    log = folder / "mlflow.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | settings, stdout=output, stderr=output, start_new_session=True
        )

    def is_up() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"MLflow did not start:\n{log.read_text()[-2000:]}")
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        return False

    try:
        wait_for(is_up, 300)
        wait_for(lambda: log.read_text().count("Application startup complete") >= 2)
        yield f"http://127.0.0.1:{port}", postgres.url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        postgres.stop()
        shutil.rmtree(folder)


def measure_mlflow(venv: Path, exports: Sequence[Export]) -> float:
    with mlflow_server(venv) as (url, store):
        rate = timed_export(url, {"x-mlflow-experiment-id": "0"}, exports)
        version = httpx2.get(f"{url}/version", trust_env=False).text
        with psycopg.connect(store) as database:
            [(stored,)] = database.execute("SELECT count(*) FROM spans").fetchall()
    if stored != len(exports) * PER_REQUEST:
        raise SystemExit(f"MLflow got {len(exports) * PER_REQUEST:,} spans and stored {stored:,}")
    print(f"MLflow      {rate:8,.0f} spans/s  {stored:,} stored by version {version}")
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", type=Path, metavar="VENV", help="without it, Toolvitals runs alone")
    parser.add_argument("--records", type=Path, metavar="FILE", help="JSON Lines records, in place of generated ones")
    parser.add_argument("--flattened", action="store_true", help="repeat tools and messages as attributes too")
    parser.add_argument("--tool-spans", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--spans", type=int, default=300_000)
    parser.add_argument("--mlflow-spans", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=1, help="give the medians of this many runs")
    args = parser.parse_args()
    ours, theirs = (WARM_UP_REQUESTS + max(spans // PER_REQUEST, 1) for spans in (args.spans, args.mlflow_spans))
    records = [record for record in sample_records(args.records) if otlp_spans.is_chat(record)]
    count, rates, other_rates = max(ours, theirs) * PER_REQUEST, [], []
    for run in range(1, args.runs + 1):
        exports = otlp_spans.exports(records, count, PER_REQUEST, run, flattened=args.flattened, tools=args.tool_spans)
        size = sum(len(export.body) for export in exports) / count
        print(f"Run {run}: spans of {size / 1000:.1f} kB, {PER_REQUEST} a request, from {SENDERS} senders", flush=True)
        rates.append(measure_toolvitals(exports[:ours]))
        if args.mlflow:
            other_rates.append(measure_mlflow(args.mlflow.absolute(), exports[:theirs]))
    print(f"\nMedians\nToolvitals  {statistics.median(rates):8,.0f} spans/s")
    if args.mlflow:
        ratios = [rate / other for rate, other in zip(rates, other_rates, strict=True)]
        print(f"MLflow      {statistics.median(other_rates):8,.0f} spans/s")
        print(
            f"Ratio       {statistics.median(ratios):8.1f}, from {min(ratios):.1f} to {max(ratios):.1f} (goal: {GOAL})"
        )


if __name__ == "__main__":
    main()
