"""Server-sent events, from blocks of bytes that may end anywhere."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from byway.runtime.i18n import say
from byway.runtime.providers.api import Failure

DONE = object()  # Chat's last event, which is not JSON.
QUOTED_BYTES = 4_096


def events(blocks: Iterable[bytes]) -> Iterator[Any]:
    """Yield the data of each event. Raises Failure if the body is something else altogether."""
    data: list[bytes] = []
    stray, is_stream = b"", False
    for line in _lines(blocks):
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif not line:
            if text := b"\n".join(data).strip():
                is_stream = True
                yield DONE if text == b"[DONE]" else parse(text)
            data = []
        elif line.startswith(b"error:"):  # Older llama.cpp.
            raise Failure(parse(line[6:]))
        elif len(stray) < QUOTED_BYTES and not line.startswith(
            (b":", b"event:", b"id:", b"retry:")
        ):
            stray += line[:QUOTED_BYTES]
    if stray and not is_stream:
        found = parse(stray)
        if isinstance(found, dict) and found.get("error"):
            raise Failure(found)
        raise Failure(
            say("model.not_a_stream", start=stray[:200].decode(errors="replace")), own=True
        )


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished: list[bytes] = []  # Joined only once the line is whole, so a long one is cheap.
    for block in chain(blocks, (b"\n\n",)):
        unfinished.append(block)
        if b"\n" in block:
            *lines, rest = b"".join(unfinished).split(b"\n")
            unfinished = [rest] if rest else []
            for line in lines:
                yield line.removesuffix(b"\r")


def parse(data: bytes) -> Any:
    """Return JSON as data, and anything else as text."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data.decode(errors="replace")
    try:
        return json.loads(text)  # It lets half a character through, as local servers may send.
    except (ValueError, RecursionError):
        return text
