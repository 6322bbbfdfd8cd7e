"""Questions for a running llama.cpp server."""

import contextlib
import http.client
from typing import Any

import orjson

from byway.runtime.embedded.messages import ModelReported

ANSWER_SECONDS = 30.0


def is_busy(served: ModelReported) -> bool:
    """Whether a reply is being written. On a processor, one can outlast the idle time."""
    try:
        return any(slot["is_processing"] for slot in _get(served, "/slots"))
    except OSError as error:
        return isinstance(error, TimeoutError)  # It answers only between batches of a prompt.


def takes_tools(served: ModelReported) -> bool:
    """Whether the chat template has a place for tools. If not, they are dropped in silence."""
    return bool(_get(served, "/props")["chat_template_caps"]["supports_tools"])


def _get(served: ModelReported, path: str) -> Any:
    host = served.url.removeprefix("http://")
    with contextlib.closing(http.client.HTTPConnection(host, timeout=ANSWER_SECONDS)) as server:
        server.request("GET", path, headers={"Authorization": f"Bearer {served.key}"})
        return orjson.loads(server.getresponse().read())
