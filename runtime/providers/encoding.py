"""A history as the bytes of a request. Each item is encoded once, however long the session."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from byway.runtime import wire
from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.history import Item, UserText
from byway.runtime.conversation.values import Call, estimate_tokens
from byway.runtime.providers import api
from byway.runtime.providers.api import Json, ModelRequest, PastReply, Quirks

IMAGE_TOKENS = 1_500
TOKENS_PER_ITEM = 4  # The template's own marks.
NAME_LENGTH = 64

Measure = Callable[[str], int]  # The tokens of a text.


class Dialect(wire.Value, frozen=True):
    """Everything but the items that decides how a history is written."""

    model: str
    api: str
    quirks: Quirks
    reasoning_from: int  # Earlier items lose their reasoning.


class Encoder:
    """Writes requests in one dialect, keeping the bytes of the history up to its last reply."""

    def __init__(self, dialect: Dialect, clean: Callable[[str], str] | None = None) -> None:
        self.dialect = dialect
        self._api = api.load(dialect.api)
        self._clean = clean
        self._settled: tuple[Item, ...] = ()
        self._bytes = bytearray()
        self._ids: dict[str, str] = {}  # Of the last settled reply's calls, where they changed.

    def request(self, fields: Json, items: Sequence[Item], closing: list[Json]) -> bytes:
        """Return a request's body: its fields, then the history, then any closing messages."""
        items = tuple(items)
        # Tuples compare by identity first, so this looks at no item's content.
        if items[: len(self._settled)] != self._settled:
            self._settled, self._bytes, self._ids = (), bytearray(), {}
        start, messages = len(self._settled), []
        for index in range(start, len(items)):
            if isinstance(item := items[index], ReplyFinished):
                messages += self._write_input(items[start:index])
                messages += self._write_reply(item, index)
                start = index + 1
        self._settled = items[:start]
        if messages:
            self._bytes += (b"," if self._bytes else b"") + self._encode(messages)
        opening = self._encode(fields.pop(self._api.HISTORY))
        newest = self._encode(self._write_input(items[start:]) + closing)
        head = wire.dumps(fields | {self._api.HISTORY: []}).removesuffix(b"]}")
        spaced = [p for part in (opening, self._bytes, newest) if part for p in (b",", part)]
        return b"".join((head, *spaced[1:], b"]}"))

    def _encode(self, messages: list[Json]) -> bytes:
        return wire.dumps(_each_text(messages, self._clean) if self._clean else messages)[1:-1]

    def _write_reply(self, reply: ReplyFinished, index: int) -> list[Json]:
        dialect, calls = self.dialect, reply.calls
        own = is_from(reply, dialect.model, dialect.api)
        self._ids = {}
        if not own or "short_ids" in dialect.quirks:
            calls = tuple(self._portable(call, index, own) for call in calls)
        if not (calls or reply.text.strip()):
            # Many servers refuse an empty message, and some the gap that it would leave.
            if dialect.quirks.isdisjoint(("alternating_roles", "no_user_after_tool")):
                return []
            reply = replace(reply, text=api.filler("empty"))
        parts = reply.native.get("parts") if own else None
        intact = own and index >= dialect.reasoning_from
        past = PastReply(reply.text, calls, reply.reasoning, parts, intact)
        return self._api.write_reply(past, dialect.quirks)

    def _portable(self, call: Call, index: int, own: bool) -> Call:
        """Give a call an id and a name that any server takes, and the same ones every time."""
        if own and len(call.id) == api.ID_LENGTH and call.id.isalnum():
            return call
        self._ids[call.id] = f"c{index:05x}{len(self._ids):03x}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:NAME_LENGTH]
        return Call(self._ids[call.id], name, call.arguments)

    def _write_input(self, items: Sequence[Item]) -> list[Json]:
        quirks = self.dialect.quirks
        results, texts = [], []
        for item in map(_without_images, items) if "no_images" in quirks else items:
            if isinstance(item, UserText):
                texts.append(item)
            elif isinstance(item, ToolFinished):
                new_id = self._ids.get(item.call.id)
                results.append(
                    replace(item, call=replace(item.call, id=new_id)) if new_id else item
                )
        if len(texts) > 1 and "alternating_roles" in quirks:
            images = tuple(image for text in texts for image in text.images)
            texts = [UserText("\n\n".join(text.text for text in texts), images)]
        return self._api.write_input(results, texts, quirks)


def is_from(reply: ReplyFinished, model: str, api_name: str) -> bool:
    return reply.model == model and bool(reply.native) and reply.native.get("api") == api_name


def _without_images(item: Item) -> Item:
    if isinstance(item, ReplyFinished) or not item.images:
        return item
    if isinstance(item, UserText):
        return UserText(f"{item.text}\n{api.filler('no_images')}")
    return replace(item, output=f"{item.output}\n{api.filler('no_images')}", images=())


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: _each_text(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_each_text(value, change) for value in data]
    return change(data) if isinstance(data, str) else data


def prompt_tokens(request: ModelRequest, measure: Measure = estimate_tokens) -> tuple[int, int]:
    """Return the tokens of the prompt that the server has counted, and an estimate of the rest."""
    estimated = 0
    for index in reversed(range(len(request.items))):
        item = request.items[index]
        estimated += item_tokens(item, measure)
        counted = isinstance(item, ReplyFinished) and item.model == request.model and item.usage
        if counted and counted.input and index >= request.edited_at:
            return counted.input, estimated
    return 0, estimated + request.prefix.tokens


def item_tokens(item: Item, measure: Measure = estimate_tokens) -> int:
    if isinstance(item, ReplyFinished):
        text = item.text + "".join(call.name + call.arguments for call in item.calls)
        return TOKENS_PER_ITEM + measure(text)
    text = item.text if isinstance(item, UserText) else item.output
    return TOKENS_PER_ITEM + measure(text) + IMAGE_TOKENS * len(item.images)
