"""What has been typed before, in any session. The file belongs to this machine's terminal."""

import contextlib
import os

import orjson

from byway.runtime import paths, wire

KEPT_BYTES = 4 << 20


class History:
    """One JSON string to a line, so that terminals can append side by side."""

    def __init__(self) -> None:
        self._path = os.path.join(paths.state_dir(), "history.jsonl")
        self._entries: list[str] | None = None
        self._unsaved: list[str] = []

    @property
    def entries(self) -> list[str]:
        """Return the entries, oldest first. The file is read when they are first wanted."""
        if self._entries is None:
            self._entries = _latest_of_each([*self._read(), *self._unsaved])
        return self._entries

    def add(self, text: str) -> None:
        if text.strip():
            self._unsaved.append(text)
            if self._entries is not None:
                self._entries = _latest_of_each([*self._entries, text])

    def save(self) -> None:
        """Write new entries. If the disk refuses, they last as long as this terminal."""
        if not self._unsaved:
            return
        with contextlib.suppress(OSError):
            paths.make_private(os.path.dirname(self._path))
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with open(os.open(self._path, flags, 0o600), "ab") as file:
                file.write(_lines(self._unsaved))
                is_large = file.tell() > 2 * KEPT_BYTES
            self._unsaved.clear()
            if is_large:
                paths.write_private(self._path, _lines(self._read()))

    def _read(self) -> list[str]:
        entries = []
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - KEPT_BYTES, 0))
            for line in file:
                with contextlib.suppress(orjson.JSONDecodeError):
                    entries.append(orjson.loads(line))
        return [entry for entry in entries if isinstance(entry, str)]


def _lines(entries: list[str]) -> bytes:
    return b"".join(wire.dumps(entry) + b"\n" for entry in entries)


def _latest_of_each(entries: list[str]) -> list[str]:
    return list(dict.fromkeys(reversed(entries)))[::-1]
