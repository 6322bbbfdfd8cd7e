"""From the blocks of an editor's prompt to one message."""

import base64
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from acp import schema

from byway.runtime.briefing import mentions
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say


class Message(NamedTuple):
    """What the person sent."""

    text: str
    images: tuple[bytes, ...]


def message_of(blocks: Sequence[Any]) -> Message:
    """Join the blocks. A link to a file becomes a mention, and an image leaves a mark."""
    text, images = "", []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            piece = block.text
        elif isinstance(block, schema.ResourceContentBlock):
            piece = _mention(block.uri)
        elif isinstance(block, schema.ImageContentBlock):
            images.append(_decoded(block.data))
            piece = say("acp.image", number=len(images))
        else:
            raise Misuse(say("acp.unsupported_content", kind=block.type))
        touching = text[-1:].strip() and piece[:1].strip()
        text += f" {piece}" if touching else piece
    return Message(text, tuple(images))


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise Misuse(say("acp.not_base64")) from None


def _mention(uri: str) -> str:
    link = urlsplit(uri)
    if link.scheme != "file":
        return uri
    lines = re.fullmatch(r"L(\d+)(?:[:-]L?(\d+))?", link.fragment)  # A selection.
    written = mentions.written(unquote(link.path))
    return f"{written}:{lines[1]}-{lines[2] or lines[1]}" if lines else written
