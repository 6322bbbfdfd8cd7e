"""From MCP's tools and results, as JSON, to Byway's."""

import re
import zlib
from typing import Any

from byway.runtime import shipped, wire
from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Image, Tool

MAX_NAME = 64  # With the alphabet below, this is what every model API takes.
UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
MAX_DESCRIPTION = 4_000
MAX_OUTPUT = 40_000
MAX_IMAGES = 8
MAX_IMAGE_BASE64 = 5 << 20
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

Json = dict[str, Any]


def note(key: str, /, **values: object) -> str:
    text: str = shipped.table("prompts/mcp")[key]
    return text.format_map(values)


def failure(key: str, /, **values: object) -> Result:
    return Result(note(key, **values), ok=False)


class Names:
    """Gives out SERVER__TOOL. A name is never given twice, so a side's cannot change meaning."""

    def __init__(self, owners: dict[str, tuple[str, str]]) -> None:
        self.owners = owners  # The server and its own name for the tool, by the model's name.

    def of(self, server: str, tool: str) -> str:
        name, owner = UNSAFE.sub("_", f"{server}__{tool}"), (server, tool)
        while len(name) > MAX_NAME or self.owners.setdefault(name, owner) != owner:
            name = f"{name[: MAX_NAME - 9]}_{zlib.crc32(wire.dumps((name, owner))):08x}"
        return name


def tools(server: str, listed: list[Json], names: Names) -> tuple[Tool, ...]:
    """Sort them, because a server's own order may vary and a request's prefix must not."""
    by_name = {tool["name"]: tool for tool in listed}
    # A name that needs no cleaning has the first claim to itself.
    order = sorted(by_name, key=lambda name: (UNSAFE.search(name) is not None, name))
    return tuple(_tool(names.of(server, name), by_name[name]) for name in order)


def _tool(name: str, listed: Json) -> Tool:
    description = listed.get("description") or listed.get("title") or listed["name"]
    schema = {"type": "object", "properties": {}} | listed["inputSchema"]
    schema.pop("$schema", None)
    read_only = listed.get("annotations", {}).get("readOnlyHint") is True
    description = description[:MAX_DESCRIPTION]
    return Tool(name, description, schema, "read" if read_only else "command", "mcp")


def result(returned: Json) -> Result:
    texts: list[str] = []
    images: list[Image] = []
    for block in returned["content"]:
        if _is_showable(block) and len(images) < MAX_IMAGES:
            images.append(Image(block["mimeType"], block["data"]))
        else:
            texts.append(_words(block))
    if not texts and "structuredContent" in returned:
        texts.append(wire.dumps(returned["structuredContent"]).decode())
    output = clip("\n".join(texts)) or note("only_images" if images else "empty")
    return Result(output, not returned.get("isError"), tuple(images))


def _is_showable(block: Json) -> bool:
    is_picture = block["type"] == "image" and block["mimeType"] in IMAGE_TYPES
    return is_picture and 0 < len(block["data"]) <= MAX_IMAGE_BASE64


def _words(block: Json) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return note("resource", uri=uri, text=text)
        case {"type": "resource_link", "uri": uri}:
            return note("link", uri=uri, about=block.get("description") or block["name"])
    return note("left_out", kind=block.get("resource", block).get("mimeType") or block["type"])


def clip(text: str) -> str:
    if len(text) <= MAX_OUTPUT:
        return text
    half = MAX_OUTPUT // 2
    return "\n".join((text[:half], note("cut", count=len(text) - MAX_OUTPUT), text[-half:]))
