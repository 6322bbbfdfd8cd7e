"""Bringing a project's memory up to date.

Phase 1 takes notes on what each session has added since it was last read. Phase 2 merges the notes
into the memory. Notes are saved as they are taken, so a failure costs no request twice.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from functools import cache

import msgspec

from byway.runtime import paths, shipped, workspace
from byway.runtime.commands.invocation import Digest
from byway.runtime.config import secrets
from byway.runtime.config.layers import Config
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.history import History
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.memory import store
from byway.runtime.providers import summarise
from byway.runtime.rollout import files, index, reader
from byway.runtime.wire import Value

MAX_THREADS = 20  # For one update, so that the first one in an old project has a known cost.
SECONDS_A_DAY = 86_400
NOTHING = "NONE"
SPOKEN = (ev.TurnStarted, ev.ReplyFinished, ev.ToolFinished)


class Notebook(msgspec.Struct):
    """What lies between the two phases."""

    read_up_to: dict[str, int] = {}  # The number of an event, by thread.
    notes: list[str] = []  # Not merged yet, oldest first.


class Report(Value, frozen=True):
    """What an update did, in threads."""

    read: int
    left: int
    changed: bool


def run(
    config: Config, digest: Digest, progress: Callable[[int, int], None] = lambda *_: None
) -> Report:
    """Run both phases. `progress` is told the steps done, and the steps in all."""
    with _notebook(config.cwd) as notebook:
        unread = [
            thread
            for thread in _resting_threads(config)
            if _has_news(thread, notebook.read_up_to.get(thread, 0))
        ]
        threads = unread[:MAX_THREADS]
        for done, thread in enumerate(reversed(threads)):
            progress(done, len(threads) + 1)
            _take_notes(thread, notebook, config, digest)
            _save(notebook, config.cwd)
        changed = bool(notebook.notes)
        if changed:
            progress(len(threads), len(threads) + 1)
            _merge(notebook.notes, config, digest)
            notebook.notes = []
            _save(notebook, config.cwd)
    return Report(len(threads), len(unread) - len(threads), changed)


def forget(cwd: str) -> None:
    """Remove the memory. What has been read stays marked, or the next update would restore it."""
    with _notebook(cwd) as notebook:
        notebook.notes = []
        _save(notebook, cwd)
        for path in (store.path(cwd), _previous(cwd)):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)


def _resting_threads(config: Config) -> Iterator[str]:
    """Yield the project's sessions that have no turn running, newest first."""
    root = cache(workspace.root)
    for session in index.sessions():
        busy = session.state in ("running", "awaiting_approval")
        if not busy and root(session.cwd) == root(config.cwd):
            yield session.id
            if config.settings.memory.include_sides:
                yield from files.sides_of(session.id)


def _events_after(thread: str, seq: int, limit: int | None = None) -> tuple[list[ev.Event], bool]:
    with contextlib.suppress(FileNotFoundError):  # It has just been deleted.
        size = os.path.getsize(files.path_of(thread))
        return reader.page(thread, size, seq, limit or size)
    return [], False


def _has_news(thread: str, seq: int) -> bool:
    more = True
    while more:
        events, more = _events_after(thread, seq, limit=1 << 14)
        if not events or any(isinstance(event, ev.TurnStarted) for event in events):
            return bool(events)
        seq = events[-1].seq
    return False


def _take_notes(thread: str, notebook: Notebook, config: Config, digest: Digest) -> None:
    events, _ = _events_after(thread, notebook.read_up_to.get(thread, 0))
    # Compactions are left out: the history that they replaced says more than their summaries.
    history, project, here = History(), workspace.root(config.cwd), True
    for event in events:
        if isinstance(event, ev.TurnStarted):
            here = workspace.root(event.setup.cwd) == project  # /cd can bring in another's turns.
        if here and isinstance(event, SPOKEN):
            history.add(event)
    if history.items:
        transcript = secrets.blank_out(summarise.transcript(history.items), config)
        notes = digest(transcript, shipped.prompt("memory_notes"))
        if notes.strip(" .").upper() not in ("", NOTHING):
            # A later update may reach older sessions, which must not overrule newer ones.
            age = f"(days old: {int(time.time() - events[-1].at) // SECONDS_A_DAY})"
            notebook.notes.append(f"{age}\n{store.bounded(secrets.blank_out(notes, config))}")
    if events:
        notebook.read_up_to[thread] = events[-1].seq


def _merge(notes: list[str], config: Config, digest: Digest) -> None:
    before = store.read(config.cwd)
    parts = (f"[memory]\n{before}", *(f"[notes]\n{each}" for each in notes))
    merged = digest("\n\n".join(parts), shipped.prompt("memory_merge", limit=store.MAX_CHARACTERS))
    if not merged:
        raise Refusal(say("memory.empty_reply"))
    if store.read(config.cwd) != before:
        raise Refusal(say("memory.edited"))
    if before:  # A model has rewritten what may be the person's own words.
        paths.write_private(_previous(config.cwd), f"{before}\n".encode())
    memory = store.bounded(secrets.blank_out(merged, config))
    paths.write_private(store.path(config.cwd), f"{memory}\n".encode())


def _previous(cwd: str) -> str:
    return os.path.join(store.folder(cwd), "MEMORY.previous.md")


def _notebook_path(cwd: str) -> str:
    return os.path.join(store.folder(cwd), "notebook.json")


def _save(notebook: Notebook, cwd: str) -> None:
    paths.write_private(_notebook_path(cwd), msgspec.json.encode(notebook))


@contextlib.contextmanager
def _notebook(cwd: str) -> Iterator[Notebook]:
    """Open the notebook for this process alone: every session of a project shares it."""
    try:
        with open(os.path.join(paths.make_private(store.folder(cwd)), "lock"), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            notebook = Notebook()  # Without one, every session is read again.
            with (
                contextlib.suppress(FileNotFoundError, msgspec.DecodeError),
                open(_notebook_path(cwd), "rb") as file,
            ):
                notebook = msgspec.json.decode(file.read(), type=Notebook)
            yield notebook
    except BlockingIOError:
        raise Refusal(say("memory.busy")) from None
    except OSError as error:
        path = store.folder(cwd)
        raise Refusal(say("config.unwritable", path=path, error=error.strerror)) from None
