"""A scripted model provider, and a collector that stands for the Toolvitals server."""

import contextlib
import gzip
import json
import socket
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toolvitals
from tests.sdk.wire import Reply, render

GOOD, WRONG, BROKEN = '{"total": 399}', '{"total": "a lot"}', '{"total": 3'


@dataclass(frozen=True)
class Raw:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Cut:
    """The first `frames` of a good reply, or not even its headers. Then the connection drops, or stalls."""

    frames: int | None = 1
    stall: bool = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        with contextlib.suppress(ConnectionError):
            self.server.answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))

    do_GET = do_POST

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def whole(self, raw):
        self.begin(raw.status, {"Content-Type": "application/json", "Content-Length": len(raw.body)} | raw.headers)
        self.wfile.write(raw.body)

    def log_message(self, *_):
        pass


class Loopback(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque()
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *steps):
        self.script.extend(steps)

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose here.

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Provider(Loopback):
    """Takes a step for each request: a status, a call's arguments, a Reply, Raw, Cut, or a function giving one."""

    def __init__(self):
        super().__init__()
        self.received = []
        self.default = GOOD

    def answer(self, handler, body):
        request = json.loads(body) if body.startswith(b"{") else {}
        self.received.append(request)
        step = self.script.popleft() if self.script else self.default
        step = step(request) if callable(step) else step
        if isinstance(step, int):
            error = {"error": {"message": "Try again later", "code": step}}
            step = Raw(json.dumps(error).encode(), step, {"retry-after-ms": 1})
        if isinstance(step, Raw):
            return handler.whole(step)
        reply = step if isinstance(step, Reply) else Reply(GOOD if isinstance(step, Cut) else step)
        content_type, frames = render(reply, handler.path, request)
        if isinstance(step, Cut):
            return self._cut(handler, step, content_type, frames)
        if len(frames) == 1:
            return handler.whole(Raw(frames[0]))
        return self._stream(handler, content_type, [*frames, b""])

    def _stream(self, handler, content_type, frames):
        handler.begin(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})
        for frame in frames:
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))

    def _cut(self, handler, cut, content_type, frames):
        if cut.frames is not None:
            self._stream(handler, content_type, frames[: cut.frames] if len(frames) > 1 else [frames[0][:20]])
        if cut.stall:
            self.stopping.wait(30)
        handler.close_connection = True


class Collector(Loopback):
    """Takes a step for each POST: a status or Raw. With none left, it accepts."""

    def __init__(self):
        super().__init__()
        self.posts = []
        self.stored = []
        self.stored_executions = []
        self.refuses = lambda records: None

    def answer(self, handler, body):
        text = (gzip.decompress(body) if handler.headers["Content-Encoding"] == "gzip" else body).decode()
        records = [] if text == "[]" else [json.loads(line) for line in text.split("\n")]
        self.posts.append({"path": handler.path, "headers": handler.headers, "records": records, "size": len(body)})
        step = self.script.popleft() if self.script else self.refuses(records)
        if step is None:
            (self.stored_executions if handler.path.endswith("executions") else self.stored).extend(records)
            step = Raw(json.dumps({"accepted": len(records), "duplicates": 0, "rejected": []}).encode())
        handler.whole(Raw(b"{}", step) if isinstance(step, int) else step)

    def records(self):
        assert toolvitals.flush(20)
        return sorted(self.stored, key=lambda record: record["timestamp"])

    def executions(self):
        assert toolvitals.flush(20)
        return sorted(self.stored_executions, key=lambda record: record["timestamp"])

    def only(self):
        [record] = self.records()
        return record

    def everything(self):
        self.records()
        return json.dumps([(str(post["headers"]), post["records"]) for post in self.posts], ensure_ascii=False)


@contextlib.contextmanager
def refusing_url():
    """A port that is ours and that nothing listens on."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
