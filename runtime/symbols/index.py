"""The stored index. Each entry says which state of its file it describes, so none can mislead."""

import contextlib
import os
import stat
import time
import zlib
from collections.abc import Iterable
from functools import cache

import msgspec

from byway.runtime import paths, shipped
from byway.runtime.symbols import parser
from byway.runtime.symbols.location import index_dir
from byway.runtime.symbols.parser import Symbol
from byway.runtime.tools import text
from byway.runtime.tools.context import ToolError
from byway.runtime.wire import Value

MAX_SOURCE_MIB = 2  # Larger files are generated ones.
SETTLED_SECONDS = 0.02
SETTLED_WHOLE_SECONDS = 2.0

_SYMBOLS = msgspec.msgpack.Decoder(list[Symbol])


class Entry(Value, frozen=True, array_like=True):
    """One file. Its symbols stay encoded, as a lookup needs those of very few files."""

    stamp: str
    count: int
    encoded: bytes

    @property
    def symbols(self) -> list[Symbol]:
        return _SYMBOLS.decode(self.encoded)


Entries = dict[str, Entry]


def file_for(env: paths.Env, cwd: str) -> str:
    # Named for the queries, so that an index made with other ones is not believed.
    return os.path.join(
        index_dir(env, cwd), f"{zlib.crc32(shipped.text('symbols.toml').encode()):x}"
    )


def load(path: str) -> Entries:
    with contextlib.suppress(OSError, msgspec.DecodeError), open(path, "rb") as file:
        return msgspec.msgpack.decode(file.read(), type=Entries)
    return {}


def save(path: str, entries: Entries) -> None:
    paths.write_private(path, msgspec.msgpack.encode(entries))


def stamps(root: str, names: Iterable[str]) -> dict[str, str]:
    """Return the present state of the source files among `names`. Links are not followed."""

    @cache
    def is_direct(folder: str) -> bool:
        return os.path.realpath(folder) == folder

    found, now = {}, time.time()
    for name in filter(parser.language_of, names):
        with contextlib.suppress(OSError):
            status = os.lstat(path := os.path.join(root, name))
            small = status.st_size <= MAX_SOURCE_MIB << 20
            if small and stat.S_ISREG(status.st_mode) and is_direct(os.path.dirname(path)):
                found[name] = _stamp(status, now)
    return found


def _stamp(status: os.stat_result, now: float) -> str:
    # Within one tick of the file system's clock, a second edit would leave the same times.
    tick = SETTLED_WHOLE_SECONDS if status.st_ctime.is_integer() else SETTLED_SECONDS
    unsettled = f" {now}" if abs(now - status.st_ctime) < tick else ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}{unsettled}"


def same_state(one: str, other: str) -> bool:
    """Compare two stamps, and believe them even if they were taken just after an edit."""
    return one.partition(" ")[0] == other.partition(" ")[0]


def split(entries: Entries, present: dict[str, str]) -> tuple[Entries, list[str]]:
    """Return the entries that still hold, and the names of the files that must be read."""
    fresh = {name: entry for name, entry in entries.items() if present.get(name) == entry.stamp}
    return fresh, [name for name in present if name not in fresh]


def source(root: str, name: str) -> str:
    """Return a file's text as `read_file` sees it, so that both count the same lines."""
    with contextlib.suppress(OSError, ToolError, UnicodeError):
        with text.open_regular(os.path.join(root, name), name) as file:
            data = file.read(MAX_SOURCE_MIB << 20)
        if form := text.form_of(data):
            return text.plain(form.decode(data))
    return ""


def entry_for(root: str, name: str, stamp: str) -> Entry:
    found = parser.symbols(source(root, name), parser.language_of(name))
    return Entry(stamp, len(found), msgspec.msgpack.encode(found))
