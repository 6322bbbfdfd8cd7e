"""A command's output in bounded memory: its start, its end, and a capped file for the rest."""

import contextlib
import os
import re

from byway.runtime import paths
from byway.runtime.tools.context import words

HEAD_BYTES = 6_000
TAIL_BYTES = 10_000
FILE_BYTES = 16 << 20
KEPT_FILES = 32
COLOUR_OR_MOVE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Log:
    """A file in the session's output folder. A full disk or the cap silently ends it."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, f"{os.urandom(4).hex()}.log")
        self.size = 0
        self._file: int | None = None
        with contextlib.suppress(OSError):
            _remove_oldest(paths.make_private(folder))
            # Commands can plant links in this folder, and O_EXCL follows none.
            self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def write(self, data: bytes | memoryview) -> None:
        if self._file is not None and self.size < FILE_BYTES:
            try:
                self.size += os.write(self._file, data[: FILE_BYTES - self.size])
            except OSError:
                self.close()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None


def _remove_oldest(folder: str) -> None:
    logs = (entry.path for entry in os.scandir(folder) if entry.is_file(follow_symlinks=False))
    for path in paths.oldest_first(logs)[: 1 - KEPT_FILES]:
        with contextlib.suppress(FileNotFoundError):  # Commands that run at once all do this.
            os.unlink(path)


class Output:
    """Takes any amount, at a constant cost for each piece."""

    def __init__(self, folder: str) -> None:
        self.size = 0
        self._folder = folder
        self._start = b""  # All of it, until it is too long.
        self._end = b""
        self._log: Log | None = None

    def add(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        self._end = (self._end + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        if self._log is None:
            self._start += data[: HEAD_BYTES + TAIL_BYTES]
            if self.size <= HEAD_BYTES + TAIL_BYTES:
                return
            self._log = Log(self._folder)
            self._log.write(self._start[: self.size - len(data)])
        self._log.write(data)

    def last(self, count: int) -> bytes:
        return self._end[-count:]

    def finish(self) -> str:
        """Return what the model is given."""
        if self._log is None:
            return _text(self._start)
        self._log.close()
        saved, cut = self._log.size, self.size - HEAD_BYTES - TAIL_BYTES
        kind = "cut" if saved == self.size else "cut_and_capped" if saved else "cut_and_lost"
        gap = words(kind, count=cut, saved=saved, path=self._log.path)
        return f"{_text(self._start[:HEAD_BYTES])}\n{gap}\n{_text(self._end)}"


def _text(data: bytes) -> str:
    return COLOUR_OR_MOVE.sub("", data.decode(errors="replace")).replace("\0", "\ufffd")
