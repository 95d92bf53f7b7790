"""CPU that the SDK adds to a call, background thread included, beside OpenInference's OpenAI instrumentation.

Run `python -m benchmarks.sdk_overhead`. Each contender is a process of its own that calls a mock in this one. They take
turns in short rounds, each ending with a flush, and the figure is the median of the differences within a round.
"""

import json
import multiprocessing
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from typing import Any

ROUNDS = 15
GOAL = 0.25
STREAM_EVENTS = 2_000
BARE, OURS, PEER, PEER_UNEXPORTED = "bare", "Toolvitals", "OpenInference", "same, not exported"

SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}, "total": {"type": "number"}}}
TOOLS = [{"type": "function", "function": {"name": "create_order", "parameters": SCHEMA}}]


@dataclass(frozen=True)
class Workload:
    name: str
    calls_per_round: int
    prompt_characters: int
    stream: bool = False


WORKLOADS = [
    Workload("tool call", 200, 400),
    Workload(f"stream of {STREAM_EVENTS:,} events", 2, 400, stream=True),
    Workload("1 MB prompt", 10, 2**20),
]


def prose(characters: int) -> str:
    """Text that compresses and escapes about as real prose does."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(5_000)] + ["\n"] * 200
    return " ".join(chance.choices(words, k=characters // 4))[:characters]


def mock_replies() -> tuple[bytes, bytes]:
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "gpt-4o-2024-08-06"}
    function = {"name": "create_order", "arguments": '{"sku": "A-1", "total": 399}'}
    message = {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    whole = head | {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}], "usage": usage}
    words = prose(STREAM_EVENTS * 10).split()[:STREAM_EVENTS]
    head["object"] = "chat.completion.chunk"
    events = [head | {"choices": [{"index": 0, "delta": {"content": word}}]} for word in words]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    return json.dumps(whole).encode(), stream.encode()


class Mock(BaseHTTPRequestHandler):
    """The model provider, the Toolvitals server and the OTLP collector."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    whole, stream = mock_replies()

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        kind, body = "application/json", b"{}"
        if self.path.endswith("/chat/completions"):
            kind, body = ("text/event-stream", self.stream) if b'"stream":true' in request else (kind, self.whole)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def instrument(contender: str, url: str) -> Callable[[], bool]:
    """Turns a contender on, and gives its flush."""
    if contender == BARE:
        return lambda: True
    if contender == OURS:
        import toolvitals

        toolvitals.init(url, "benchmark-key")
        return toolvitals.flush
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    tracing = TracerProvider()
    if contender == PEER:
        tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    OpenAIInstrumentor().instrument(tracer_provider=tracing)
    return tracing.force_flush


def contend(contender: str, url: str, pipe: Connection) -> None:
    import openai

    flush = instrument(contender, url)
    client = openai.OpenAI(api_key="dummy", base_url=f"{url}/v1")
    prompts = {workload: prose(workload.prompt_characters) for workload in WORKLOADS}
    while workload := pipe.recv():
        messages = [{"role": "system", "content": "You take orders."}, {"role": "user", "content": prompts[workload]}]
        request: dict[str, Any] = {"model": "gpt-4o", "messages": messages, "tools": TOOLS, "stream": workload.stream}
        started = time.process_time()
        for _ in range(workload.calls_per_round):
            reply = client.chat.completions.create(**request)
            for _ in reply if workload.stream else ():
                pass
        if not flush():
            raise RuntimeError(f"{contender} did not deliver its records")
        pipe.send((time.process_time() - started) / workload.calls_per_round * 1e6)


def measure(pipes: dict[str, Connection], workload: Workload) -> dict[str, float]:
    """Microseconds for a bare call, and those that each contender adds."""
    rounds: list[dict[str, float]] = []
    for _ in range(ROUNDS + 1):
        rounds.append({})
        for contender, pipe in pipes.items():
            pipe.send(workload)
            rounds[-1][contender] = pipe.recv()
    warm = rounds[1:]
    added = {name: statistics.median(cpu[name] - cpu[BARE] for cpu in warm) for name in pipes}
    return added | {BARE: statistics.median(cpu[BARE] for cpu in warm)}


def main() -> int:
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    processes = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    for contender in (BARE, OURS, PEER, PEER_UNEXPORTED):
        pipes[contender], theirs = processes.Pipe()
        processes.Process(target=contend, args=(contender, f"http://127.0.0.1:{mock.server_port}", theirs)).start()
        theirs.close()
    print(f"{'CPU µs a call':<24}{'bare':>10}{'+' + OURS:>14}{'+' + PEER:>17}{PEER_UNEXPORTED:>21}{'ratio':>8}")
    ratios = []
    try:
        for workload in WORKLOADS:
            cpu = measure(pipes, workload)
            ratios.append(cpu[OURS] / cpu[PEER])
            figures = f"{cpu[BARE]:>10,.0f}{cpu[OURS]:>14,.0f}{cpu[PEER]:>17,.0f}{cpu[PEER_UNEXPORTED]:>21,.0f}"
            print(f"{workload.name:<24}{figures}{ratios[-1]:>8.2f}")
    finally:
        for pipe in pipes.values():
            pipe.send(None)
    return 0 if ratios[0] <= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
