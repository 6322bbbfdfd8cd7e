"""Reading rollouts. Cost follows what is asked for, never the size of the file."""

import bisect
import contextlib
import mmap
import os
import sys
from collections.abc import Iterator

import orjson

from byway.runtime import wire
from byway.runtime.conversation.events import FORMAT, Event, SessionStarted
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.rollout import files

# JSON escapes every newline inside a string, so this can only be the start of a line.
CHECKPOINT = b'\n{"type":"compacted"'
BOM = b"\xef\xbb\xbf"

Bytes = bytes | mmap.mmap


class Contents(wire.Value, frozen=True):
    """What could be read."""

    events: list[Event]
    end: int  # Where the next line goes. A line that a crash cut short is written over.
    skipped: int = 0
    needs_newline: bool = False


@contextlib.contextmanager
def _mapped(thread: str, size: int | None = None) -> Iterator[Bytes]:
    try:
        with open(files.path_of(thread), "rb") as file:
            actual = os.fstat(file.fileno()).st_size
            size = actual if size is None else min(size, actual)
            data = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) if size else None
    except FileNotFoundError:
        data = None
    except OSError as error:
        raise Refusal(say("session.unreadable", error=error)) from None
    with data or contextlib.nullcontext(b"") as opened:
        yield opened


def read(thread: str, *, size: int | None = None, whole: bool = False) -> Contents:
    """Read a thread's events from its last compaction on, or with `whole`, from the start."""
    with _mapped(thread, size) as data:
        return parse(data, whole=whole)


def parse(data: Bytes, *, whole: bool = False) -> Contents:
    _check_format(_line_at(data, 0))
    *lines, last = data[0 if whole else _last_checkpoint(data) :].split(b"\n")
    parsed = [_event(line) for line in (*lines, last) if line.strip()]
    events = [event for event in parsed if event]
    unterminated = bool(last.strip()) and parsed[-1] is not None
    end = len(data) if unterminated else len(data) - len(last)
    return Contents(events, end, len(parsed) - len(events), unterminated)


def first(thread: str) -> SessionStarted | None:
    with _mapped(thread) as data:
        event = _event(_line_at(data, 0))
    return event if isinstance(event, SessionStarted) else None


def page(thread: str, size: int, after: int, limit: int) -> tuple[list[Event], bool]:
    """Return about `limit` bytes of the events after number `after`, and whether more follow."""
    with _mapped(thread, size) as data:
        offset = bisect.bisect_right(range(len(data)), after, key=lambda at: _seq_from(data, at))
        start = data.rfind(b"\n", 0, offset) + 1
        end = data.find(b"\n", start + limit) + 1 or len(data)
        events = [event for event in _events(data[start:end]) if event.seq > after]
        return events, end < len(data)


def recent(thread: str, size: int, limit: int) -> list[Event]:
    """Return the events in about the last `limit` bytes."""
    with _mapped(thread, size) as data:
        return _events(data[data.rfind(b"\n", 0, max(len(data) - limit, 0)) + 1 :])


def _events(lines: bytes) -> list[Event]:
    return list(filter(None, map(_event, lines.split(b"\n"))))


def _event(line: bytes) -> Event | None:
    try:
        return wire.decode(line.removeprefix(BOM), Event)
    except wire.Malformed:
        return None


def _line_at(data: Bytes, start: int) -> bytes:
    return data[start : data.find(b"\n", start) + 1 or len(data)]


def _seq_from(data: Bytes, offset: int) -> int:
    """Return the number of the first readable event at or after the line that holds `offset`."""
    start = data.rfind(b"\n", 0, offset) + 1
    while line := _line_at(data, start):
        if event := _event(line):
            return event.seq
        start += len(line)
    return sys.maxsize


def _last_checkpoint(data: Bytes) -> int:
    found = len(data)
    while (found := data.rfind(CHECKPOINT, 0, found)) >= 0:
        if _event(_line_at(data, found + 1)):
            break
    return found + 1


def _check_format(first_line: bytes) -> None:
    try:
        version = orjson.loads(first_line.removeprefix(BOM))["format"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return  # A damaged first line is skipped like any other.
    if version != FORMAT:
        raise Refusal(say("session.newer_format", found=version, known=FORMAT))
