"""The list of sessions: a cache over the rollouts, which can be deleted at any time.

A row holds the size of the rollout that it describes. One that is missing or out of date is
rebuilt from the rollout; otherwise listing reads none.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import orjson
from msgspec.structs import replace

from byway.runtime import addresses, paths, wire
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.state import State
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Summary
from byway.runtime.rollout import files, reader
from byway.runtime.rollout.summary import summarise

SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = MEMORY;
CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, cwd TEXT, size INTEGER, summary BLOB);
"""
AMBIGUOUS_SHOWN = 5


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = os.path.join(paths.data_dir(), "index.sqlite")
    try:
        os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        database = sqlite3.connect(path)
        database.executescript(SCHEMA)
    except (OSError, sqlite3.Error):
        _discard(path)
        database = sqlite3.connect(":memory:")
        database.executescript(SCHEMA)
    try:
        with contextlib.closing(database), database:
            yield database
    except sqlite3.Error:
        _discard(path)  # It is damaged, or the disk is full. The rollouts still know everything.


def _discard(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def store(rows: list[tuple[Summary, int]]) -> None:
    """Remember summaries, each with the size of its rollout."""
    with _database() as database:
        database.executemany(
            "REPLACE INTO sessions VALUES (?, ?, ?, ?)",
            [(summary.id, summary.cwd, size, wire.dumps(summary)) for summary, size in rows],
        )


def forget(session: str) -> None:
    with _database() as database:
        database.execute("DELETE FROM sessions WHERE id = ?", (session,))


class _Entry(NamedTuple):
    """A rollout, and what the index holds about it."""

    updated: float
    session: str
    size: int
    stored: bytes
    is_fresh: bool


def _entries(cwd: str | None, prefix: str) -> list[_Entry]:
    """List the rollouts that may belong to a folder, newest first."""
    known: dict[str, tuple[str, int, bytes]] = {}
    with _database() as database:
        known = {row[0]: row[1:] for row in database.execute("SELECT * FROM sessions")}
    entries, folder = [], files.sessions_dir()
    for session in files.stored_sessions():
        its_cwd, size, stored = known.get(session) or (cwd, 0, b"")
        if session.startswith(prefix) and cwd in (None, its_cwd):
            with contextlib.suppress(FileNotFoundError):  # It is being deleted.
                stat = os.stat(f"{folder}/{session}{files.SUFFIX}")
                if stat.st_size and addresses.is_thread(session):
                    is_fresh = size == stat.st_size
                    entries.append(_Entry(stat.st_mtime, session, stat.st_size, stored, is_fresh))
    return sorted(entries, reverse=True)


def sessions(
    cwd: str | None = None, prefix: str = "", *, only_latest: bool = False
) -> list[Summary]:
    """List the sessions of a folder, or of all folders, newest first.

    `only_latest` is for a caller who is about to open it, so an old row will do.
    """
    found, rebuilt = [], []
    for entry in _entries(cwd, prefix):
        summary = _cached(entry.stored) if entry.is_fresh or only_latest else None
        if summary is None:
            summary = _rebuild(entry.session)
            rebuilt.append((summary, entry.size))
        if cwd in (None, summary.cwd):
            found.append(replace(summary, updated=entry.updated))
            if only_latest:
                break
    if rebuilt:
        store(rebuilt)
    return found


def find(query: str, cwd: str) -> Summary:
    """Return the session with this id, id prefix or name. A name in `cwd` goes before others."""
    matches = sessions(prefix=query)
    if len(matches) != 1:
        named = [summary for summary in sessions() if summary.name == query]
        matches = [summary for summary in named if summary.cwd == cwd] or named or matches
    if not matches:
        raise Misuse(say("session.unknown", query=query))
    if len(matches) > 1:
        ids = ", ".join(summary.id for summary in matches[:AMBIGUOUS_SHOWN])
        raise Misuse(say("session.ambiguous", query=query, ids=ids))
    return matches[0]


def _cached(stored: bytes) -> Summary | None:
    try:
        return msgspec.convert(orjson.loads(stored), Summary)
    except (orjson.JSONDecodeError, msgspec.ValidationError):
        return None


def _rebuild(session: str) -> Summary:
    try:
        return summarise(fold_all(State(session), reader.read(session).events))
    except Refusal:
        return Summary(session, "", "", "failed", 0)  # Opening it says why.
