"""A session's snapshots on disk: the lock on them, and the bounds on their size."""

import contextlib
import fcntl
import glob
import os
import shutil
import time
from collections.abc import Iterator

from msgspec.structs import replace

from byway.runtime import git, paths, workspace
from byway.runtime.config.layers import Config
from byway.runtime.snapshots import records
from byway.runtime.snapshots.records import MIB, Journal, Limits, Notes, TurnRecord
from byway.runtime.snapshots.shadow import Shadow

KEPT_DAYS = 30
ALL_SESSIONS_BYTES = 4096 * MIB


class Store:
    """What `opened` gives."""

    def __init__(self, session: str, config: Config, limits: Limits, lock: int) -> None:
        self.session, self.config, self.limits, self._lock = session, config, limits, lock
        self.journal = records.load(records.journal_file(session), Journal())

    def write(self, journal: Journal) -> None:
        if journal != self.journal:
            records.save(records.journal_file(self.session), journal)
            self.journal = journal

    def shadow(self, folder: str, root: str = "") -> Shadow:
        theirs = self._git_at(root or self._root_for(folder))
        name = records.shadow_name(theirs.root, folder)
        if not os.path.isdir(path := os.path.join(records.snapshots_dir(self.session), name)):
            _start_from_another_session(path)
        return Shadow(theirs, path, folder, self.limits)

    def _git_at(self, root: str) -> git.Git:
        found = git.at(git.program(self.config), root, self.config.env)
        return replace(found, seconds=max(self.limits.seconds, 1), keep_open=(self._lock,))

    def _root_for(self, folder: str) -> str:
        """Return the repository's root, whose ignore rules apply, unless they ignore `folder`."""
        root = workspace.root(folder)
        ignored = root != folder and self._git_at(root).run("check-ignore", folder, check=False)
        return folder if ignored else root

    def tidy(self, shadow: Shadow) -> None:
        """Forget the oldest turns, and what only they needed. The last turn is always kept."""
        files = records.turn_files(self.session)[::-1]
        kept = self.limits.turns
        if shadow.is_untidy:
            needed: set[str] = set()
            size = 0
            for number, path in enumerate(files[:kept]):
                turn = records.load(path, TurnRecord(""))
                if (turn.root, turn.folder) == (shadow.root, shadow.folder):
                    blobs = {
                        change.before.blob for change in turn.changes.values() if change.before
                    }
                    size += shadow.size_of(blobs - needed)
                    if number and size > self.limits.history_bytes:
                        kept = number
                        break
                    needed |= blobs
            _unlink(files[kept:])
            shadow.keep_only(needed)
        else:
            _unlink(files[kept:])


def _unlink(files: list[str]) -> None:
    for path in files:
        os.unlink(path)


@contextlib.contextmanager
def opened(session: str, config: Config, limits: Limits = Limits()) -> Iterator[Store]:  # noqa: B008
    """Lock a session's snapshots. This waits for any git that a crashed process left running."""
    folder = records.snapshots_dir(session)
    if not os.path.isdir(folder):
        _expire_other_sessions()
    with _locked(paths.make_private(folder), limits.seconds) as lock:
        os.utime(folder)
        yield Store(session, config, limits, lock)


@contextlib.contextmanager
def _locked(folder: str, patience: float) -> Iterator[int]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        while True:  # flock has no time-out.
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.05)
        yield lock
    finally:
        os.close(lock)


def _all_sessions() -> dict[str, float]:
    """Return each session's folder of snapshots and its age in seconds, newest first."""
    ages = {}
    for folder in glob.glob(glob.escape(records.snapshots_dir("\0")).replace("\0", "*")):
        with contextlib.suppress(OSError):
            ages[folder] = time.time() - os.stat(folder).st_mtime
    return dict(sorted(ages.items(), key=lambda pair: pair[1]))


def _start_from_another_session(path: str) -> None:
    """Link to the latest pictures of the same folder, which saves storing every file again."""

    def share(source: str, target: str) -> None:
        is_object = source.startswith(f"{theirs}/objects/")  # Only these never change.
        (os.link if is_object else shutil.copy2)(source, target)

    for folder in _all_sessions():
        theirs = os.path.join(folder, os.path.basename(path))
        if os.path.exists(f"{theirs}/notes.json"):
            shutil.rmtree(draft := f"{path}.new", ignore_errors=True)
            try:
                with _locked(folder, 0):
                    shutil.copytree(theirs, draft, copy_function=share)
                os.rename(draft, path)
            except BlockingIOError:
                continue  # That session is taking a picture.
            except OSError:
                shutil.rmtree(draft, ignore_errors=True)  # The file system may have no hard links.
            return


def _expire_other_sessions() -> None:
    total = 0
    for folder, age in _all_sessions().items():
        notes = glob.glob(f"{glob.escape(folder)}/*.git/notes.json")
        total += sum(records.load(path, Notes()).used for path in notes)
        if total > ALL_SESSIONS_BYTES or age > KEPT_DAYS * 86_400:
            with contextlib.suppress(OSError), _locked(folder, 0):
                shutil.rmtree(folder)
