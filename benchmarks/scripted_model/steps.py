"""What a script can tell the model to do."""

import json
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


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
    body: Any = field(default_factory=lambda: {"error": {"message": "scripted error"}})
    headers: dict[str, str] = field(default_factory=dict)


class Raw:
    """Answer 200 with these bytes, each piece as a chunk of its own."""

    def __init__(self, *pieces: bytes) -> None:
        self.pieces = pieces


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


Step = Text | Shell | Calls | Error | Raw | Hang | Gate
