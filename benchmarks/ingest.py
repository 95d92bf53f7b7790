"""Attempts judged and committed a second, through HTTP on a real server, and how soon they reach the figures."""

import argparse
import json
import statistics
import threading
import time
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import traffic
from benchmarks.loading import SENDERS, database_bytes, post_all, sample_records
from benchmarks.processes import cpu_seconds, memory_mb
from tests.records import chat
from tests.server import Client, Server

# Each is replaced in the bytes as a body is sent, which keeps every attempt distinct at little cost to the sender.
_RUN, _TENS_OF_SECONDS = "@@@@@@@@", 987654321
_DISTINCT_RECORDS = 20_000
_RESTING_SECONDS = 45


def _stamped(file: Path | None, agents: bool) -> Iterator[dict[str, Any]]:
    chance = Random(1)
    given = ([record] for record in cycle(sample_records(file))) if file else None
    for tries in given or traffic.runs(ticket="{ticket}", agents=agents):
        name, second = f"{chance.randbytes(10).hex()}{_RUN}", chance.uniform(0, 3)
        for number, record in enumerate(tries):
            record = json.loads(json.dumps(record).replace("{ticket}", name))
            for field in ("expect", "source", "chain_id"):
                record.pop(field, None)
            yield record | {"id": f"{name}-{number}", "timestamp": _TENS_OF_SECONDS * 10 + round(min(second, 9.9), 3)}
            second += (record.get("latency_ms") or 0) / 1000 + 0.2


def _templates(file: Path | None, batch: int, agents: bool) -> list[bytes]:
    records = islice(_stamped(file, agents), _DISTINCT_RECORDS)
    return [json.dumps(some, separators=(",", ":")).encode() for some in iter(lambda: list(islice(records, batch)), [])]


class _Bodies:
    """Fresh bodies until the time is up. Several senders draw from it at once."""

    def __init__(self, templates: list[bytes], seconds: float) -> None:
        self.templates, self.until, self.numbers = templates, time.monotonic() + seconds, count()

    def __iter__(self) -> "_Bodies":
        return self

    def __next__(self) -> bytes:
        if time.monotonic() > self.until:
            raise StopIteration
        run, index = divmod(next(self.numbers), len(self.templates))
        body = self.templates[index].replace(_RUN.encode(), b"%08d" % run)
        return body.replace(b'"timestamp":%d' % _TENS_OF_SECONDS, b'"timestamp":%d' % (time.time() // 10 - 1))


def _watch_delay(client: Client, done: threading.Event, delays: list[float]) -> None:
    while not done.wait(2):
        began = time.monotonic()
        client.send([chat(f"probe-{len(delays)}", asked="probe", served="probe")])
        while client.read("metrics", model="probe", metrics="attempts")["rows"][0]["attempts"] <= len(delays):
            time.sleep(0.5)
        delays.append(time.monotonic() - began)


def _load(server: Server, templates: list[bytes], seconds: float, senders: int) -> tuple[Client, float, float]:
    """Prints the figures of one load. Gives its client, the attempts a second and the CPU µs of each."""
    client, done = server.project_by_command("benchmark"), threading.Event()
    delays: list[float] = []
    empty = database_bytes(server)
    watcher = threading.Thread(target=_watch_delay, args=(client, done, delays))
    watcher.start()
    before = cpu_seconds(server)
    headers = {"Authorization": f"Bearer {client.key}"}
    seconds = post_all(f"{server.url}/api/v1/attempts", headers, _Bodies(templates, seconds), senders)
    done.set()
    watcher.join()
    [total] = client.metrics()
    attempts = total["attempts"]
    cpu = {name: (spent - before[name]) / attempts * 1e6 for name, spent in cpu_seconds(server).items()}
    print(f"{attempts / seconds:,.0f} attempts a second: {attempts:,} in {seconds:.0f} s")
    print(f"{total['failure_rate']:.1%} failed and {total['retries'] / attempts:.1%} were retries")
    print("CPU µs an attempt:", ", ".join(f"{name} {spent:.0f}" for name, spent in cpu.items()))
    print(f"Attempt to figures: median {statistics.median(delays):.1f} s, longest {max(delays):.1f} s")
    print(f"Memory after the load: {memory_mb(server):,.0f} MB")
    print(f"Disk: {(database_bytes(server) - empty) / attempts:,.0f} bytes an attempt", flush=True)
    return client, attempts / seconds, sum(cpu.values())


def _warm_start(server: Server, key: str) -> None:
    server.stop()
    began = time.monotonic()
    server.start()
    started = time.monotonic() - began
    for number in range(20):
        Client(server.url, key).send([chat(f"warming-{number}")])
    # Long enough for every job to have run.
    time.sleep(35)
    print(f"Warm start: {started:.1f} s. Idle memory, after some use: {memory_mb(server):,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--batch", type=int, default=500, help="records in a request")
    parser.add_argument("--senders", type=int, default=SENDERS)
    parser.add_argument("--records", type=Path, help="replay this JSON Lines file instead of generated traffic")
    parser.add_argument("--agent-runs", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another build's toolvitals, to compare with")
    args = parser.parse_args()
    templates = _templates(args.records, args.batch, args.agent_runs)
    print(f"{sum(map(len, templates)) / _DISTINCT_RECORDS:,.0f} bytes a record, {args.batch} a request")
    with Server() as server:
        client, rate, cpu = _load(server, templates, args.seconds, args.senders)
        if not args.against:
            time.sleep(_RESTING_SECONDS)
            print(f"Memory {_RESTING_SECONDS} s later: {memory_mb(server):,.0f} MB")
            _warm_start(server, client.key)
            return
    print(f"\n{args.against}")
    with Server(program=args.against.absolute()) as server:
        _, other_rate, other_cpu = _load(server, templates, args.seconds, args.senders)
    print(f"\nThis build has {rate / other_rate:.2f} times its rate, at {cpu / other_cpu:.2f} times its CPU time")


if __name__ == "__main__":
    main()
