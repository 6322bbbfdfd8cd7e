"""A scripted stand-in for an OpenAI-compatible model server, on loopback.

Serves /v1/chat/completions, /v1/responses and /v1/models. A request that offers
a shell tool takes the next step of the script. Any other one (title generation,
say) gets a stock reply and leaves the script alone.

    with ScriptedModel([Shell("echo hi"), Text("done")]) as model:
        ...  # point an agent at model.url
        overhead = model.wait(1).arrived - model.wait(0).finished

As a program it reads steps from a JSON file and logs requests as JSON lines:

    [{"shell": "echo hi"}, {"text": "done", "deltas": 4, "pace": 0.01},
     {"error": 503}, {"hang": 60}]
"""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import socketserver
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

MODEL = "scripted"
BYTES_PER_TOKEN = 4
SHELL_TOOLS = ("exec_command", "shell_command", "shell", "bash", "run_shell_command")
TOOLS_KEY = re.compile(rb'"tools":\s*(?=\[)')  # Inside a string, quotes are escaped.
STREAM_KEY = re.compile(rb'"stream":\s*true')
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


@dataclass(frozen=True)
class Text:
    """Reply with `text`, cut into `deltas` pieces sent `pace` seconds apart."""

    text: str
    deltas: int = 1
    pace: float = 0.0

    def pieces(self) -> Iterator[str]:
        size, start = len(self.text), time.monotonic()
        for i in range(self.deltas):
            if (wait := start + i * self.pace - time.monotonic()) > 0:
                time.sleep(wait)
            yield self.text[size * i // self.deltas : size * (i + 1) // self.deltas]


class Shell:
    """Call the agent's shell tool once per command, all in one response."""

    def __init__(self, *commands: str) -> None:
        self.commands = commands


@dataclass(frozen=True)
class Error:
    """Answer with an HTTP error."""

    status: int = 500


@dataclass(frozen=True)
class Hang:
    """Send nothing for `seconds`, then drop the connection."""

    seconds: float = 3600.0


class Calls:
    """Call tools by name, all in one response: `Calls(("read_file", {"path": "a"}))`."""

    def __init__(self, *calls: tuple[str, Json | str]) -> None:
        self.calls = [
            {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
            for name, given in calls
        ]


class Gate:
    """Hold a step back until `open` is called. A Text first sends `before` of its deltas."""

    def __init__(self, step: Text | Shell | Calls | Error, before: int = 0) -> None:
        self.step, self.before = step, before
        self.opened = threading.Event()

    def open(self) -> None:
        self.opened.set()

    def pieces(self, text: Text) -> Iterator[str]:
        for index, piece in enumerate(text.pieces()):
            if index == self.before:
                self.opened.wait()
            yield piece


Step = Text | Shell | Calls | Error | Hang | Gate


@dataclass
class Request:
    """One model request. Times are `time.monotonic()`."""

    path: str
    size: int
    arrived: float  # The whole body had been read.
    finished: float = 0.0  # The last write began; 0 until then.
    body: bytes | None = None
    tokens: int = 0  # Input and output, as they were reported.

    @property
    def json(self) -> Json:
        return json.loads(self.body or b"")


def find_shell_tool(body: bytes) -> Json | None:
    """Return the request's shell tool, parsing only its `tools` array."""
    for key in TOOLS_KEY.finditer(body):
        tools, _ = json.JSONDecoder().raw_decode(body[key.end() :].decode())
        for entry in tools:
            tool: Json = entry.get("function", entry)
            if tool.get("name", "").lower() in SHELL_TOOLS:
                return tool
    return None


def shell_call(tool: Json, command: str) -> Json:
    """Build a call of `tool`, with placeholders for other required arguments."""
    schema = tool["parameters"]
    fields = schema["properties"]
    blank = {"string": "run it", "integer": 60_000, "number": 60_000, "boolean": False}
    arguments: Json = {
        name: blank.get(str(fields[name].get("type"))) for name in schema.get("required", ())
    }
    key = "cmd" if "cmd" in fields else "command"
    as_array = fields[key].get("type") == "array"
    arguments[key] = ["sh", "-c", command] if as_array else command
    return {"name": tool["name"], "arguments": json.dumps(arguments)}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def chat_events(pieces: Iterable[str], calls: list[Json], used: tuple[int, int]) -> Iterator[Json]:
    """A reply as Chat Completions chunks."""
    head = {"id": new_id("chat"), "object": "chat.completion.chunk", "model": MODEL}

    def chunk(finish: str | None = None, **delta: Any) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "created": 1, "choices": [choice]}

    yield chunk(role="assistant", content="")
    for piece in pieces:
        yield chunk(content=piece)
    for i, call in enumerate(calls):
        part = {"index": i, "id": new_id("call"), "type": "function", "function": call}
        yield chunk(tool_calls=[part])
    usage = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
    yield {**chunk("tool_calls" if calls else "stop"), "usage": usage}


def chat_whole(events: list[Json]) -> Json:
    """The same reply for a client that did not ask for a stream."""
    deltas = [event["choices"][0]["delta"] for event in events]
    message = {
        "role": "assistant",
        "content": "".join(delta.get("content", "") for delta in deltas),
        "tool_calls": [c for d in deltas for c in d.get("tool_calls", ())] or None,
    }
    finish = events[-1]["choices"][0]["finish_reason"]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**events[-1], "object": "chat.completion", "choices": [choice]}


def response_events(
    pieces: Iterable[str], calls: list[Json], used: tuple[int, int]
) -> Iterator[Json]:
    """A reply as Responses API events."""
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": MODEL}
    output: list[Json] = []

    def event(kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    yield event("created", response={**head, "status": "in_progress", "output": []})
    for call in calls:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
        yield event("output_item.added", item=item | call | {"arguments": ""})
        yield event("function_call_arguments.delta", item_id=item["id"], delta=call["arguments"])
        item |= call | {"status": "completed"}
        yield event("output_item.done", item=item)
        output.append(item)
    if not calls:
        item = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        where = {"item_id": item["id"], "content_index": 0}
        part = {"type": "output_text", "text": "", "annotations": []}
        yield event("output_item.added", item={**item, "content": []})
        yield event("content_part.added", part=part, **where)
        sent = []
        for piece in pieces:
            sent.append(piece)
            yield event("output_text.delta", delta=piece, **where)
        content = [{**part, "text": "".join(sent)}]
        message = {**item, "status": "completed", "content": content}
        yield event("output_item.done", item=message)
        output.append(message)
    usage = {"input_tokens": used[0], "output_tokens": used[1], "total_tokens": sum(used)}
    done = {**head, "status": "completed", "output": output, "usage": usage}
    yield event("completed", response=done)


class Handler(socketserver.StreamRequestHandler):
    """One keep-alive HTTP/1.1 connection."""

    server: ScriptedModel
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            while line := self.rfile.readline():
                path = line.split()[1].decode().partition("?")[0]
                self.answer(path, self.read_body())

    def read_body(self) -> bytes:
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.lower().partition(b":")
            headers[name] = value.strip()
        if headers.get(b"transfer-encoding") != b"chunked":
            return self.rfile.read(int(headers.get(b"content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, path: str, body: bytes) -> None:
        request = Request(path, len(body), time.monotonic())
        if path.endswith("/models"):
            last = whole(200, {"object": "list", "data": [{"id": MODEL}]})
        elif path.endswith(("/chat/completions", "/responses")):
            last = self.play(request, body)
        else:
            last = whole(404, {"error": {"message": "no such path"}})
        request.finished = time.monotonic()
        self.wfile.write(last)

    def play(self, request: Request, body: bytes) -> bytes:
        """Act out the next step, and return the bytes that end the response."""
        tool = find_shell_tool(body)
        step = self.server.take(request, body, scripted=tool is not None)
        gate = step if isinstance(step, Gate) else None
        step = gate.step if gate else step
        if gate and not gate.before:
            gate.opened.wait()
        if isinstance(step, Hang):
            time.sleep(step.seconds)
            raise ConnectionAbortedError
        if isinstance(step, Error):
            return whole(step.status, {"error": {"message": "scripted error"}})
        chat = request.path.endswith("/chat/completions")
        encode = chat_events if chat else response_events
        calls = step.calls if isinstance(step, Calls) else []
        if isinstance(step, Shell):
            assert tool is not None
            calls = [shell_call(tool, command) for command in step.commands]
        written = step.text if isinstance(step, Text) else json.dumps(calls)
        used = (len(body) // BYTES_PER_TOKEN, len(written) // BYTES_PER_TOKEN + 1)
        request.tokens = sum(used)
        pieces = (gate.pieces(step) if gate else step.pieces()) if isinstance(step, Text) else ()
        events = encode(pieces, calls, used)
        if not STREAM_KEY.search(body):
            reply = list(events)
            return whole(200, chat_whole(reply) if chat else reply[-1]["response"])
        pending = [STREAM_HEAD]
        for event in events:
            name = "" if chat else f"event: {event['type']}\n"
            pending.append(http_chunk(f"{name}data: {json.dumps(event)}\n\n"))
            if isinstance(step, Text) and (step.pace or gate):
                self.wfile.write(b"".join(pending))
                pending.clear()
        if chat:
            pending.append(http_chunk("data: [DONE]\n\n"))
        return b"".join(pending) + http_chunk("")


def http_chunk(text: str) -> bytes:
    data = text.encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def whole(status: int, payload: Json) -> bytes:
    data = json.dumps(payload).encode()
    head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d"
    return head % (status, len(data)) + b"\r\n\r\n" + data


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
        on_request: Callable[[Request], None] | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.steps = deque(steps)  # Extend at any time. When empty, replies are "ok".
        self.requests: list[Request] = []  # Those that took a step.
        self.ignored: list[Request] = []  # Those that offered no shell tool.
        self.keep_bodies = keep_bodies
        # Sees every request first. If it returns a step, that one is played instead.
        self.respond: Callable[[Request], Step | None] = lambda _: None
        self.on_request = on_request
        self._arrival = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def take(self, request: Request, body: bytes, *, scripted: bool) -> Step:
        request.body = body if self.keep_bodies else None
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


def parse_step(spec: Json) -> Step:
    if "shell" in spec:
        return Shell(spec["shell"])
    if "error" in spec:
        return Error(spec["error"])
    if "hang" in spec:
        return Hang(spec["hang"])
    return Text(**spec)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a scripted model on loopback.")
    parser.add_argument("script", type=Path, help="JSON list of steps")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--bodies", action="store_true", help="log request bodies too")
    args = parser.parse_args()
    steps = [parse_step(spec) for spec in json.loads(args.script.read_text())]
    arrivals: deque[Request] = deque()
    with (
        ScriptedModel(
            steps, port=args.port, keep_bodies=args.bodies, on_request=arrivals.append
        ) as model,
        contextlib.suppress(KeyboardInterrupt),
    ):
        print(json.dumps({"url": model.url}), flush=True)
        while True:
            time.sleep(0.05)
            for request in [r for r in arrivals.copy() if r.finished]:
                arrivals.remove(request)
                print(json.dumps(vars(request), default=bytes.decode), flush=True)


if __name__ == "__main__":
    main()
