"""Asking a model: the one door that the rest of Byway uses."""

import contextlib
import http.client
import socket
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

import orjson

from byway.runtime import wire
from byway.runtime.config.layers import Config
from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.history import Item, UserText
from byway.runtime.conversation.signals import ModelFailed
from byway.runtime.conversation.values import Call, Prefix, Usage
from byway.runtime.i18n import say
from byway.runtime.protocol.link import Link
from byway.runtime.providers import target

OnDelta = Callable[[str, str], None]  # Text, reasoning.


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


class ModelClient:
    """Keeps a connection, and the encoded history, from one request to the next."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._connection: http.client.HTTPConnection | None = None
        self._encoded: list[orjson.Fragment] = []

    def stream(
        self, request: ModelRequest, on_delta: OnDelta, on_sent: Callable[[], None]
    ) -> ReplyFinished | ModelFailed:
        """Block until the reply is whole. Only one call may be under way."""
        model = target.resolve(request.config, request.model)
        url = urlsplit(model.provider.base_url)
        self._encoded += [
            orjson.Fragment(wire.dumps(_message(i))) for i in request.items[len(self._encoded) :]
        ]
        tools = [
            {
                "type": "function",
                "function": {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters,
                },
            }
            for t in request.prefix.tools
        ]
        body = {
            "model": model.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            **({"tools": tools} if tools else {}),
            "messages": [{"role": "system", "content": request.prefix.system}, *self._encoded],
        }
        self._connection = self._connection or http.client.HTTPConnection(url.netloc)
        try:
            headers = {"Content-Type": "application/json"}
            self._connection.request(
                "POST", f"{url.path}/chat/completions", wire.dumps(body), headers
            )
            on_sent()
            response = self._connection.getresponse()
            if response.status != 200:
                text = response.read().decode(errors="replace")
                overflow = "context" in text
                return ModelFailed(text, retry=response.status >= 500, overflow=overflow)
            return _read(response, request.model, on_delta)
        except (OSError, http.client.HTTPException) as error:
            self._connection = None
            return ModelFailed(say("model.unreachable", url=url.geturl(), error=error), retry=True)

    def cancel(self) -> None:
        """From another thread, end the request now. The client is not used again."""
        if self._connection and self._connection.sock:
            with contextlib.suppress(OSError):
                self._connection.sock.shutdown(socket.SHUT_RDWR)


def _message(item: Item) -> dict[str, object]:
    if isinstance(item, UserText):
        return {"role": "user", "content": item.text}
    if isinstance(item, ToolFinished):
        return {"role": "tool", "tool_call_id": item.call.id, "content": item.output}
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in item.calls
    ]
    return {"role": "assistant", "content": item.text, **({"tool_calls": calls} if calls else {})}


def _read(response: http.client.HTTPResponse, model: str, on_delta: OnDelta) -> ReplyFinished:
    text: list[str] = []
    calls: dict[int, list[str]] = {}
    usage = Usage()
    for line in response:
        if not line.startswith(b"data: {"):
            continue
        chunk = orjson.loads(line[6:])
        if used := chunk.get("usage"):
            usage = Usage(used["prompt_tokens"], 0, used["completion_tokens"])
        for choice in chunk["choices"]:
            if piece := choice["delta"].get("content"):
                text.append(piece)
                on_delta(piece, "")
            for part in choice["delta"].get("tool_calls") or ():
                call = calls.setdefault(
                    part["index"], [part.get("id"), part["function"].get("name"), ""]
                )
                call[2] += part["function"].get("arguments", "")
    return ReplyFinished(
        "".join(text), tuple(Call(*c) for c in calls.values()), usage=usage, model=model
    )
