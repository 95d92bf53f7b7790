"""CPU time to read, judge and key one attempt: for each format, for each common failure, and as conversations grow."""

import json
import time

import msgspec

from benchmarks import traffic
from ingest.assess import Profile, assess_all
from ingest.chains.keys import link_keys
from ingest.core.formats.reader import read
from ingest.core.judge import WorkBudget, judge
from ingest.core.record import Record
from ingest.core.verdict import Policy
from ingest.sources import native
from tests.ingest.core.formats.wire import FORMATS, GOOD, Scene, calling, streamed, whole

FAILURES = {
    "wrong type": calling('{"sku": "A-7", "quantity": "2"}'),
    "missing field": calling('{"sku": "A-7"}'),
    "enum": calling('{"sku": "A-7", "quantity": 2, "speed": "fast"}'),
    "trailing comma": calling('{"sku": "A-7", "quantity": 2,}'),
    "cut off": calling('{"sku": "A-7", "quan', cut=True),
    "unknown tool": calling(name="place_order"),
    "call in text": Scene(text=f'<tool_call>{{"name": "create_order", "arguments": {GOOD}}}</tool_call>'),
    "empty": Scene(),
}


def microseconds(record: Record, runs: int = 1_000) -> float:
    """The best of five rounds."""
    record = msgspec.json.decode(msgspec.json.encode(record), type=Record)
    policy, budget = Policy(), WorkBudget()
    rounds = []
    for _ in range(5):
        began = time.process_time()
        for _ in range(runs):
            exchange = read(record)
            judge(record, exchange, policy, budget)
            link_keys(exchange)
        rounds.append(time.process_time() - began)
    return min(rounds) / runs * 1e6


def from_bytes(rows: list[dict], together: int = 32) -> float:
    """The µs to decode and assess each, as the endpoint does. The best of five rounds."""
    texts, profile, rounds = [msgspec.json.encode(row) for row in rows], Profile(), []
    for _ in range(5):
        began = time.process_time()
        for start in range(0, len(texts), together):
            records = [native.decode(text) for text in texts[start : start + together]]
            assess_all(records, profile, [time.time()] * len(records), WorkBudget(), live=True)
        rounds.append(time.process_time() - began)
    return min(rounds) / len(texts) * 1e6


def conversation(messages: int, result_bytes: int) -> Scene:
    turns: list[tuple] = [("user", "Check every SKU, then order two of A-7.")]
    for step in range(messages // 2):
        call = (f"call_{step}", "check_stock", json.dumps({"sku": f"B-{step}"}))
        turns += [("assistant", [call]), ("tool", call, f"{step} " + "in stock " * (result_bytes // 9))]
    return calling(turns=turns)


def main() -> None:
    answer = Scene(text="Two of A-7 are on their way, and should arrive on Friday. " * 5)
    print(f"{'healthy, µs':16}{'call':>10}{'answer':>10}{'4th step':>10}{'streamed':>10}")
    for wire in FORMATS:
        records = (
            whole(wire, calling()),
            whole(wire, answer),
            whole(wire, conversation(6, 200)),
            streamed(wire, calling()),
        )
        print(f"{wire:16}" + "".join(f"{microseconds(record):10.1f}" for record in records))
    print("\nfailed, µs")
    for name, scene in FAILURES.items():
        print(f"{name:16}{microseconds(whole('chat', scene)):10.1f}")
    print(f"\n{'messages, µs':16}" + "".join(f"{wire:>10}" for wire in FORMATS))
    for messages in (50, 100, 200, 400):
        scene = conversation(messages, 10_000)
        times = "".join(f"{microseconds(whole(wire, scene), 10):10.0f}" for wire in FORMATS)
        print(f"{f'{messages} ({messages / 200:g} MB)':16}{times}")
    rows = traffic.records(4_000)
    named = [row | {"id": str(number)} for number, row in enumerate(rows, 1)]
    long = [msgspec.to_builtins(whole(wire, conversation(200, 3_800))) | {"id": wire} for wire in FORMATS]
    print("\nfrom bytes, µs")
    print(f"{'generated':16}{from_bytes(named):10.1f}\n{'one at a time':16}{from_bytes(named, 1):10.1f}")
    print(f"{'without ids':16}{from_bytes(rows):10.1f}\n{'400 kB':16}{from_bytes(long * 5):10.1f}")


if __name__ == "__main__":
    main()
