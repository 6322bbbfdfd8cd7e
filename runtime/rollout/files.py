"""Which file holds which thread."""

import contextlib
import glob
import os

from byway.runtime import addresses, paths

SUFFIX = ".jsonl"


def sessions_dir() -> str:
    return os.path.join(paths.data_dir(), "sessions")


def path_of(thread: str) -> str:
    kind = "sides" if addresses.is_side(thread) else "sessions"
    kind = "agents" if addresses.is_agent(thread) else kind
    return os.path.join(paths.data_dir(), kind, thread + SUFFIX)


def stored_sessions() -> list[str]:
    return _stored("sessions")


def stored_threads() -> list[str]:
    return [*_stored("sessions"), *_stored("sides"), *_stored("agents")]


def _stored(kind: str) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        names = os.listdir(os.path.join(paths.data_dir(), kind))
        return [name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)]
    return []


def sides_of(session: str) -> list[str]:
    """Return the ids of a session's stored sides, oldest first."""
    return _threads(f"{session}-s*")


def agents_of(session: str) -> list[str]:
    """Return the ids of a session's sub-agents and reviews, oldest first."""
    return _threads(f"{session}-a*")


def _threads(pattern: str) -> list[str]:
    folder, name = os.path.split(path_of(pattern))
    found = paths.oldest_first(glob.glob(os.path.join(glob.escape(folder), name)))
    return [os.path.basename(path).removesuffix(SUFFIX) for path in found]


def delete(session: str) -> None:
    import shutil  # Rarely needed, and slow to import.

    for thread in (*sides_of(session), *agents_of(session), session):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path_of(thread))
    # A command may have left folders that even their owner cannot enter.
    for parent, folders, _ in os.walk(paths.session_dir(session)):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with contextlib.suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(paths.session_dir(session), ignore_errors=True)


def exists(thread: str) -> bool:
    return os.path.exists(path_of(thread))
