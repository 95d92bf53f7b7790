"""The CPU time that the rollup job spends on a live step, as the runs that it adds to grow."""

import argparse
import time
from random import Random

from benchmarks import traffic
from benchmarks.processes import cpu_seconds
from tests.server import Server

_SECONDS_PER_STEP = 5
_LIVE_STEPS = 8


def _cost(server: Server, runs: int, length: int) -> float:
    """In µs of the worker and Postgres, for steps that each come in a round of their own."""
    client, chance, routes = server.project_by_command(f"runs-of-{length}"), Random(length), traffic.routes()
    agents = [traffic.endless_run(chance.choice(routes), chance) for _ in range(runs)]
    began = time.time() - (length + _LIVE_STEPS) * _SECONDS_PER_STEP

    def send(step: int) -> None:
        at = began + step * _SECONDS_PER_STEP
        client.send([next(agent) | {"id": f"{run}-{step}", "timestamp": at} for run, agent in enumerate(agents)])

    for step in range(length):
        send(step)
    client.settle()
    before = cpu_seconds(server)
    for step in range(length, length + _LIVE_STEPS):
        send(step)
        client.settle()
    spent = sum(cpu_seconds(server)[name] - before[name] for name in ("worker", "postgres"))
    return spent / (runs * _LIVE_STEPS) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="runs under way at once")
    parser.add_argument("--lengths", type=int, nargs="+", default=[4, 40, 400], help="steps that each has already")
    args = parser.parse_args()
    with Server() as server:
        for length in args.lengths:
            print(f"After {length:,} steps: {_cost(server, args.runs, length):,.0f} µs a step", flush=True)


if __name__ == "__main__":
    main()
