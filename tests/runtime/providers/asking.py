"""A real ModelClient in this process, against the scripted model."""

import json
from pathlib import Path

import pytest

from benchmarks.scripted_model import Raw
from byway.runtime import paths
from byway.runtime.config import layers
from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.conversation.values import Image, Prefix, Tool
from byway.runtime.providers.client import ModelClient, ModelRequest

APIS = ("chat", "responses", "messages")
every_api = pytest.mark.parametrize("api", APIS)
SHELL = Tool(
    "shell",
    "Run a command.",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)
PREFIX = Prefix("main", {"role": "Be brief."}, (SHELL,))
PICTURE = Image("image/png", "aGVsbG8=")
CAPTURES = Path(__file__).with_name("captures")


class Asker:
    """Keeps a history as a thread would, and stands in for the thread's frontends."""

    def __init__(self, home, model):
        self.home, self.model = home, model
        self.env = {"HOME": str(home)}
        self.items, self.deltas, self.shown = [UserText("go")], [], []
        self.name, self.effort, self.prefix, self.edited_at = "local/scripted", "", PREFIX, 0
        self.restart()
        self.serve()

    def restart(self):
        self.client = ModelClient(self)

    def show(self, passing):
        self.shown.append(passing)

    def configure(self, text):
        path = Path(paths.config_file(self.env))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def serve(self, api="chat", more="", url=""):
        self.configure(
            f'[providers.local]\nbase_url = "{url or self.model.url}"\napi = "{api}"\n{more}'
        )

    def use(self, name):
        """Point a preset at the scripted model."""
        self.name = name
        self.configure(f'[providers.{name.partition("/")[0]}]\nbase_url = "{self.model.url}"')

    @property
    def config(self):
        return layers.load(self.env, str(self.home))

    def ask(self, *steps):
        self.model.steps += steps
        request = ModelRequest(
            self.config, self.name, self.effort, self.prefix, self.items, "key", self.edited_at
        )
        outcome = self.client.stream(request, lambda *delta: self.deltas.append(delta), lambda: 0)
        if isinstance(outcome, ReplyFinished):
            self.items += [outcome, *(ToolFinished(call, "out") for call in outcome.calls)]
        return outcome

    def say(self, text, *images):
        self.items.append(UserText(text, images))

    @property
    def sent(self):
        return self.model.requests[-1].json

    def next_history(self):
        """Make one more request, and return its history without the system prompt."""
        outcome = self.ask()
        assert isinstance(outcome, ReplyFinished), outcome
        history = self.sent.get("messages") or self.sent["input"]
        return [entry for entry in history if entry.get("role") != "system"]


def stream(*events):
    """Events are data, or bytes that go out as they are."""
    return Raw(
        *(e if isinstance(e, bytes) else f"data: {json.dumps(e)}\n\n".encode() for e in events)
    )


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def chat(*events, finish="stop"):
    return stream(*events, delta(finish), b"data: [DONE]\n\n")


def capture(name):
    head, _, body = (CAPTURES / f"{name}.txt").read_bytes().partition(b"\n")
    return int(head.split()[1]), body


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.calls]
