"""Text files as people have them: a model sees plain lines, and the file keeps its own form."""

import codecs
import os
import re
import stat
from typing import BinaryIO

from byway.runtime import paths
from byway.runtime.tools.context import ToolError
from byway.runtime.wire import Value

MAX_BYTES = 32 << 20
SNIFFED_BYTES = 8_000
MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
LINE_END = re.compile(r"\r\n|\n|\r")
LINE = re.compile(r"([^\r\n]*)(\r\n|\n|\r)")
UNDECODED = re.compile("[\ud800-\udfff]")


class Form(Value, frozen=True):
    """How a file is encoded. Bytes that do not decode pass through unchanged."""

    mark: bytes = b""

    @property
    def encoding(self) -> str:
        return MARKS[self.mark]

    @property
    def errors(self) -> str:
        return "surrogateescape" if self.encoding == "utf-8" else "surrogatepass"

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.encoding, self.errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding, self.errors)


def form_of(data: bytes) -> Form | None:
    """Tell a file's form from its start. A binary file has none."""
    form = Form(next(mark for mark in MARKS if data.startswith(mark)))
    return None if form.encoding == "utf-8" and b"\0" in data[:SNIFFED_BYTES] else form


def open_regular(path: str, name: str) -> BinaryIO:
    """Open a file for reading, but not a pipe or a device, which might never end."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ToolError("not_regular", path=name)
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")


def fingerprint(data: bytes) -> str:
    return f"{len(data)}:{paths.short_name(data)}"


def presentable(text: str) -> str:
    return UNDECODED.sub("\ufffd", text)


def plain(text: str) -> str:
    """Return text with every line ending as a line feed."""
    return LINE_END.sub("\n", text) if "\r" in text else text


def usual_ending(text: str) -> str:
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def with_endings(new: str, replaced: str, usual: str) -> str:
    """End each line as it ended in the text that it replaces, and a new line as is usual.

    A model is never shown a carriage return, so if it writes one, it means it.
    """
    if "\r" in new or (usual == "\n" and "\r" not in replaced):
        return new
    endings: dict[str, list[str]] = {}
    for line, ending in reversed(lines_of(replaced)):
        endings.setdefault(line, []).append(ending)
    *lines, rest = new.split("\n")
    return "".join(line + (endings.get(line) or [usual]).pop() for line in lines) + rest


def lines_of(text: str) -> list[tuple[str, str]]:
    """Return each finished line and its ending."""
    return LINE.findall(text, 0, max(text.rfind("\n"), text.rfind("\r")) + 1)
