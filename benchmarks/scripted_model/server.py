"""The HTTP side: connections, requests, and playing one step for each."""

from __future__ import annotations

import contextlib
import json
import re
import socket
import socketserver
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from benchmarks.scripted_model import rules
from benchmarks.scripted_model.shell import find_shell_tool, shell_call
from benchmarks.scripted_model.steps import Calls, Error, Gate, Hang, Json, Raw, Shell, Step, Text
from benchmarks.scripted_model.streams import FORMS, MODEL, Reply

BYTES_PER_TOKEN = 4
STREAM_KEY = re.compile(rb'"stream":\s*true')
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


@dataclass
class Request:
    """One model request. Times are `time.monotonic()`."""

    path: str
    size: int
    arrived: float  # The whole body had been read.
    finished: float = 0.0  # The last write began; 0 until then.
    body: bytes | None = None
    tokens: int = 0  # Input and output, as they were reported.
    headers: dict[str, str] = field(default_factory=dict)  # Names are in lower case.
    port: int = 0  # The client's, which tells its connections apart.

    @property
    def json(self) -> Json:
        return json.loads(self.body or b"")

    @property
    def form(self) -> str:
        return self.path.rpartition("/")[2]


class Handler(socketserver.StreamRequestHandler):
    """One keep-alive HTTP/1.1 connection."""

    server: ScriptedModel
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            while line := self.rfile.readline():
                path = line.split()[1].decode().partition("?")[0]
                headers = self.read_headers()
                body = self.read_body(headers)
                request = Request(path, len(body), time.monotonic(), headers=headers)
                request.port = self.client_address[1]
                last = self.play(request, body) if request.form in FORMS else self.look_up(request)
                request.finished = time.monotonic()
                self.wfile.write(last)

    def read_headers(self) -> dict[str, str]:
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        return headers

    def read_body(self, headers: dict[str, str]) -> bytes:
        if headers.get("transfer-encoding", "").lower() != "chunked":
            length = int(headers.get("content-length", 0))
            if len(body := self.rfile.read(length)) < length:
                raise ConnectionAbortedError  # The client was killed as it wrote.
            return body
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def look_up(self, request: Request) -> bytes:
        self.server.lookups.append(request)
        if request.path in self.server.documents:
            return whole(200, self.server.documents[request.path])
        if request.form == "models":
            return whole(200, {"object": "list", "data": [{"id": MODEL}]})
        return whole(404, {"error": {"message": "no such path"}})

    def play(self, request: Request, body: bytes) -> bytes:
        """Act out the next step, and return the bytes that end the response."""
        request.body = body if self.server.keep_bodies else None
        refusal, signature = self.server.judge(request, body)
        if refusal:
            return whole(400, refusal)
        tool = find_shell_tool(body)
        step = self.server.take(request, scripted=tool is not None)
        gate = step if isinstance(step, Gate) else None
        step = gate.step if gate else step
        if gate and not gate.before:
            gate.opened.wait()
        if isinstance(step, Hang):
            time.sleep(step.seconds)
            raise ConnectionAbortedError
        if isinstance(step, Error):
            return whole(step.status, step.body, step.headers)
        if isinstance(step, Raw):
            return STREAM_HEAD + b"".join(map(http_chunk, filter(None, step.pieces))) + http_chunk()
        calls = step.calls if isinstance(step, Calls) else []
        if isinstance(step, Shell):
            assert tool is not None
            calls = [shell_call(tool, command) for command in step.commands]
        written = step.text if isinstance(step, Text) else json.dumps(calls)
        used = (len(body) // BYTES_PER_TOKEN, len(written) // BYTES_PER_TOKEN + 1)
        request.tokens = sum(used)
        pieces = (gate.pieces(step) if gate else step.pieces()) if isinstance(step, Text) else ()
        encode, join = FORMS[request.form]
        events = encode(Reply(pieces, calls, *used, signature))
        if not STREAM_KEY.search(body):
            return whole(200, join(list(events)))
        paced = isinstance(step, Text) and bool(step.pace or gate)
        return self.stream(events, chat=request.form == "completions", paced=paced)

    def stream(self, events: Iterable[Json], *, chat: bool, paced: bool) -> bytes:
        pending = [STREAM_HEAD]
        for event in events:
            name = "" if chat else f"event: {event['type']}\n"
            pending.append(http_chunk(f"{name}data: {json.dumps(event)}\n\n".encode()))
            if paced:
                self.wfile.write(b"".join(pending))
                pending.clear()
        if chat:
            pending.append(http_chunk(b"data: [DONE]\n\n"))
        return b"".join(pending) + http_chunk()


def http_chunk(data: bytes = b"") -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def whole(status: int, payload: Any, headers: dict[str, str] | None = None) -> bytes:
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    fields = {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + data


class ScriptedModel(socketserver.ThreadingTCPServer):
    """The server. It runs in background threads inside a `with` block."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(
        self,
        steps: Iterable[Step] = (),
        *,
        port: int = 0,
        keep_bodies: bool = False,
        strict: bool = False,
        on_request: Callable[[Request], None] | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.steps = deque(steps)  # Extend at any time. When empty, replies are "ok".
        self.requests: list[Request] = []  # Those that took a step.
        self.ignored: list[Request] = []  # Those that offered no shell tool.
        self.refused: list[Request] = []  # Those that broke a rule, or the window.
        self.lookups: list[Request] = []  # Those that were not for the model.
        self.documents: dict[str, Any] = {}  # Answers to lookups, by path.
        self.keep_bodies = keep_bodies
        self.strict = strict
        self.thinks = False  # With `strict`, replies start with reasoning bound to their prefix.
        self.window = 0  # In tokens; 0 is no limit.
        # Sees every request first. If it returns a step, that one is played instead.
        self.respond: Callable[[Request], Step | None] = lambda _: None
        self.on_request = on_request
        self._arrival = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # On Linux, this ends the loop's wait at once.
        self.shutdown()
        self.server_close()

    def judge(self, request: Request, body: bytes) -> tuple[Json | None, str]:
        """Return the error that the request earns, if any, and the signature for its reply."""
        refusal, signature = None, ""
        if 0 < self.window < (tokens := len(body) // BYTES_PER_TOKEN):
            refusal = rules.overflow(request.form, tokens, self.window)
        elif self.strict:
            conversation = rules.Conversation(json.loads(body))
            signature = conversation.signature if self.thinks else ""
            if conversation.fault:
                refusal = {
                    "error": {"type": "invalid_request_error", "message": conversation.fault}
                }
        if refusal:
            self.refused.append(request)
        return refusal, signature

    def take(self, request: Request, *, scripted: bool) -> Step:
        with self._arrival:
            (self.requests if scripted else self.ignored).append(request)
            if self.on_request:
                self.on_request(request)
            self._arrival.notify_all()
            if chosen := self.respond(request):
                return chosen
            return self.steps.popleft() if scripted and self.steps else Text("ok")

    def wait(self, index: int, timeout: float = 60.0) -> Request:
        """Block until scripted request number `index` (from 0) has arrived."""
        with self._arrival:
            if not self._arrival.wait_for(lambda: len(self.requests) > index, timeout):
                raise TimeoutError(f"{len(self.requests)} of {index + 1} requests came")
            return self.requests[index]
