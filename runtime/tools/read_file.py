"""`read_file`: a range of a text file, an image, or a folder's names."""

import binascii
import io
import os
import re
from collections.abc import Iterator
from typing import Annotated, BinaryIO

import msgspec

from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Image
from byway.runtime.tools import text
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.wire import Value

MAX_LINES = 2_000
MAX_CHARACTERS = 50_000
MAX_LINE = 10_000
MAX_ENTRIES = 500
MAX_IMAGE_BYTES = 3_750_000  # Five megabytes in base64, the lowest of the providers' limits.
IMAGE_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.*\0",
    "image/webp": rb"RIFF....WEBP",
}

Count = Annotated[int, msgspec.Meta(ge=0)]


class Arguments(Value, frozen=True):
    """Zero means the default."""

    path: str
    offset: Count = 0
    limit: Count = 0


def run(arguments: Arguments, context: Context) -> Result:
    return read(context.locate(arguments.path), arguments.path, arguments.offset, arguments.limit)


def read(path: str, name: str, offset: int = 0, limit: int = 0) -> Result:
    """Return what a model is shown of `path`, called `name`. Raises ToolError or OSError."""
    if os.path.isdir(path):
        return Result(_listing(path))
    with text.open_regular(path, name) as file:
        size = os.fstat(file.fileno()).st_size
        # A file that is too large to edit needs no fingerprint, and is never held whole.
        whole = size <= text.MAX_BYTES
        data = file.read(text.MAX_BYTES if whole else text.SNIFFED_BYTES)
        if image := image_in(data, name, size):
            return Result(words("image", path=name, size=size), images=(image,))
        if (form := text.form_of(data)) is None:
            raise ToolError("binary", path=name, size=size)
        lines = _lines(io.BytesIO(data) if whole else file, form)
        shown = _excerpt(lines, name, offset or 1, min(limit or MAX_LINES, MAX_LINES))
    if (readable := text.presentable(shown)) != shown:
        readable = _with_note(readable, words("not_utf8"))
    return Result(readable, seen={path: text.fingerprint(data)} if whole else {})


def _listing(folder: str) -> str:
    names = sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(folder))
    if len(names) > MAX_ENTRIES:
        names[MAX_ENTRIES:] = [words("more_entries", count=len(names) - MAX_ENTRIES)]
    return text.presentable("\n".join(names)) or words("empty_folder")


def image_in(data: bytes, name: str, size: int) -> Image | None:
    for media_type, start in IMAGE_STARTS.items():
        if re.match(start, data[: text.SNIFFED_BYTES], re.DOTALL):
            if size > MAX_IMAGE_BYTES:
                raise ToolError("large_image", path=name, size=size, limit=MAX_IMAGE_BYTES)
            return Image(media_type, binascii.b2a_base64(data, newline=False).decode())
    return None


def _lines(file: BinaryIO, form: text.Form) -> Iterator[str]:
    file.seek(len(form.mark))
    reader = io.TextIOWrapper(file, form.encoding, form.errors)
    while line := reader.readline(MAX_LINE):
        piece, cut = line, 0
        while not piece.endswith("\n") and (piece := reader.readline(1 << 20)):
            cut += len(piece.removesuffix("\n"))
        yield line + words("line_cut", count=cut) + "\n" if cut else line + piece * (piece != line)


def _excerpt(lines: Iterator[str], name: str, first: int, limit: int) -> str:
    taken: list[str] = []
    room, number = MAX_CHARACTERS, 0
    for number, line in enumerate(lines, 1):
        if number < first:
            continue
        if len(taken) == limit or len(line) > room:
            more = words("more_lines", first=first, last=number - 1, next=number)
            return _with_note("".join(taken), more)
        taken.append(line)
        room -= len(line)
    if number and not taken:
        raise ToolError("past_the_end", path=name, count=number)
    return "".join(taken) or words("empty_file")


def _with_note(shown: str, note: str) -> str:
    return shown.removesuffix("\n") + "\n" + note
