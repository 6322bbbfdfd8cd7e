"""What Byway needs from a model API. A new one is a module here, named in `schema.ApiName`."""

import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Literal, Protocol, cast

import orjson

from byway.runtime import shipped, wire
from byway.runtime.config.layers import Config
from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.history import Item, UserText
from byway.runtime.conversation.values import Call, Image, Prefix, Tool, Usage
from byway.runtime.providers.target import Target

Json = dict[str, Any]
Quirks = frozenset[str]
OnDelta = Callable[[str, str], None]  # Text, reasoning.

ID_LENGTH = 9  # The one length that every server takes, since Mistral takes no other.
COMBINATORS = ("allOf", "anyOf", "oneOf")


class ModelRequest(wire.Value, frozen=True):
    """One request, in Byway's own terms."""

    config: Config
    model: str
    effort: str
    prefix: Prefix
    items: Sequence[Item]
    cache_key: str  # The same for requests that share a prefix.
    edited_at: int = 0  # Reasoning before this item was made under another prefix.
    is_main: bool = False  # No other request may evict main's cache from a local server.


class PastReply(wire.Value, frozen=True):
    """An earlier reply, made fit for the model that is now being asked."""

    text: str
    calls: Sequence[Call]
    reasoning: str
    parts: Any  # What `Reader.finish` returned, if this same model wrote the reply.
    is_intact: bool  # Nothing before it has changed, so its reasoning can be replayed.


class Failure(Exception):
    """A request ended without a reply. `failures.explain` says what follows from that."""

    def __init__(
        self,
        error: Any,
        status: int = 0,
        headers: dict[str, str] | None = None,
        *,
        own: bool = False,
    ) -> None:
        super().__init__()
        self.error = error  # As the server sent it. With `own`, a message for the person.
        self.status = status  # 0 if the response began well.
        self.headers = headers or {}
        self.own = own


class PassingFailure(Failure):
    """The same request may well succeed later."""


class Reader:
    """Builds a reply from the events of a stream. An event that spells failure raises Failure."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[Call] = []
        self.usage = Usage()
        self.stop: Literal["done", "length"] = "done"
        self.is_whole = False  # The stream may end here.
        self.is_over = False  # Nothing more will come.
        self.from_ollama = False

    def take(self, event: Json) -> None:
        raise NotImplementedError

    def take_done(self) -> None:
        """See "[DONE]", which only Chat gives a meaning."""

    def finish(self) -> Any:
        """Fill in `calls`, and return whatever a later request must replay."""
        raise NotImplementedError

    def resume(self) -> list[Json]:
        """If the server only paused, return the messages that make it go on."""
        return []

    def show(self, text: object = "", reasoning: object = "") -> None:
        if text and isinstance(text, str):
            self.text.append(text)
            self._on_delta(text, "")
        if reasoning and isinstance(reasoning, str):
            self.reasoning.append(reasoning)
            self._on_delta("", reasoning)

    def add_call(self, call_id: object, name: object, arguments: object) -> Call:
        """Add a call, with a new id if its own is missing or taken."""
        if not (call_id and isinstance(call_id, str)) or any(c.id == call_id for c in self.calls):
            call_id = os.urandom(ID_LENGTH).hex()[:ID_LENGTH]
        self.calls.append(Call(call_id, str(name or "unnamed"), as_text(arguments).strip() or "{}"))
        return self.calls[-1]

    def count(self, given: Any, cached: Any, written: Any) -> None:
        self.usage = Usage(int(given or 0), int(cached or 0), int(written or 0))


class Api(Protocol):
    """A module that speaks one API. It does no I/O."""

    PATH: str
    HISTORY: str  # The field that holds the conversation.

    def headers(self, key: str) -> dict[str, str]: ...

    def body(self, request: ModelRequest, target: Target, quirks: Quirks) -> Json:
        """Return the request, with whatever comes before the history in its HISTORY field."""

    def write_reply(self, reply: PastReply, quirks: Quirks) -> list[Json]: ...

    def write_input(
        self, results: Sequence[ToolFinished], texts: Sequence[UserText], quirks: Quirks
    ) -> list[Json]:
        """Write all that stands between two replies."""

    def reader(self, on_delta: OnDelta) -> Reader: ...


def load(name: str) -> Api:
    return cast(Api, import_module(f"{__package__}.{name}"))


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def filler(name: str) -> str:
    """Return words that stand in where an API will not have a gap."""
    text: str = shipped.table("prompts/fillers")[name]
    return text


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def as_text(arguments: object) -> str:
    """Mistral and some builds of llama.cpp send arguments as an object."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return wire.dumps(arguments).decode()


def as_object(arguments: str) -> Json | None:
    try:
        parsed = orjson.loads(arguments)
    except orjson.JSONDecodeError:
        return None
    return parsed if isinstance(parsed, dict) else None


def replayable(arguments: str) -> str:
    """Servers parse past arguments, so broken ones would fail every later request."""
    return "{}" if as_object(arguments) is None else arguments


def schema_of(tool: Tool) -> Json:
    """Return a tool's parameters as a plain object: the hosted APIs refuse a union at the root."""
    schema = {key: value for key, value in tool.parameters.items() if key not in COMBINATORS}
    properties: Json = {}
    for combinator in COMBINATORS:
        for branch in tool.parameters.get(combinator, ()):
            properties |= branch.get("properties", {}) if isinstance(branch, dict) else {}
    return schema | {"type": "object", "properties": properties | schema.get("properties", {})}
