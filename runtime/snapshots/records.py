"""What is stored about pictures and turns, and where."""

import contextlib
import json
import os
from typing import TypeVar

import msgspec

from byway.runtime import paths
from byway.runtime.wire import Value

T = TypeVar("T")
LINK, EXECUTABLE, PLAIN = 0o120000, 0o100755, 0o100644
NOT_STORED = 0
MIB = 1 << 20


class Limits(Value, frozen=True):
    """Bounds on disk and time. What does not fit is left out of a picture, largest first."""

    file_bytes: int = 32 * MIB
    picture_bytes: int = 512 * MIB
    store_bytes: int = 1024 * MIB
    history_bytes: int = 256 * MIB
    turns: int = 50
    new_files: int = 200_000
    seconds: float = 30.0


class Notes(msgspec.Struct):
    """What a shadow repository remembers beside its index."""

    tree: str = ""
    used: int = 0  # Bytes, estimated from above.
    used_when_tidy: int = 0
    permissions: dict[str, int] = {}
    no_room: dict[str, str] = {}  # Stamps. Such a file is tried again only once it changes.
    new_rules: bool = False  # A .gitignore has changed, so the index may hold ignored files.
    forced: list[str] = []  # What the person's repository tracks in spite of .gitignore.
    forced_at: str = ""  # The stamp of their index.


class Version(Value, frozen=True, array_like=True):
    """A file's content, as git's mode and blob. One that was not stored has only its `stamp`."""

    mode: int
    blob: str


class Change(Value, frozen=True, array_like=True):
    """One file, before and after. None means that it was not there."""

    before: Version | None
    after: Version | None
    permissions: int = 0  # What it had before, if git's mode cannot say it.
    doubtful: bool = False  # It changed while none of the turn's calls ran.


class Picture(Value, frozen=True):
    """A folder at one moment. Names are relative to `root`, which may lie above the folder."""

    folder: str
    root: str
    tree: str
    taken: float
    left_out: dict[str, str]  # The stamp of each file, or folder/, that is not in the tree.
    permissions: dict[str, int]

    def misses(self, name: str) -> bool:
        return name in self.left_out or any(f"{up}/" in self.left_out for up in parents(name))


class TurnRecord(Value, frozen=True):
    """What one turn did to the workspace."""

    id: str
    text: str = ""
    folder: str = ""
    root: str = ""
    changes: dict[str, Change] = {}
    uncovered: frozenset[str] = frozenset()  # They changed, but no picture holds them.
    by_side: frozenset[str] = frozenset()  # A side changed them while the turn ran.
    problem: str = ""  # Why a picture could not be taken.


class Journal(Value, frozen=True):
    """Who may be writing, and how the workspace looked when that last changed."""

    turn: TurnRecord | None = None
    side: str = ""
    side_changed: frozenset[str] = frozenset()
    picture: Picture | None = None
    gave_up: dict[str, tuple[float, str]] = {}  # When and why, by folder.
    undo_id: str = ""  # The last /undo that finished, so that a crash cannot repeat it.
    undo_report: str = ""


def snapshots_dir(session: str) -> str:
    return os.path.join(paths.session_dir(session), "snapshots")


def shadow_name(root: str, folder: str) -> str:
    return f"{paths.short_name(f'{root}:{folder}')}.git"


def journal_file(session: str) -> str:
    return os.path.join(snapshots_dir(session), "journal.json")


def turn_files(session: str) -> list[str]:
    """Return the records of the turns that can be undone, oldest first."""
    folder = os.path.join(snapshots_dir(session), "turns")
    with contextlib.suppress(FileNotFoundError):
        return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.isdigit()]
    return []


def add_turn(session: str, turn: TurnRecord) -> None:
    number = 0
    if stored := turn_files(session):
        last = load(stored[-1], TurnRecord(""))
        # The same turn is closed again after a crash, and one word is enough for a run of failures.
        replaces = last.id == turn.id or (turn.problem and last.problem and not last.changes)
        number = int(os.path.basename(stored[-1])) + (0 if replaces else 1)
    save(os.path.join(snapshots_dir(session), "turns", f"{number:09}"), turn)


def load(path: str, default: T) -> T:
    try:
        with open(path, "rb") as file:
            return msgspec.convert(json.load(file), type(default))
    except (FileNotFoundError, ValueError):
        return default


def save(path: str, record: msgspec.Struct) -> None:
    # The standard encoder, because only it keeps file names that are not valid UTF-8.
    paths.write_private(path, json.dumps(msgspec.to_builtins(record)).encode())


def parents(name: str) -> list[str]:
    """Return the folders that lead to a relative name, nearest first."""
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)]


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"
