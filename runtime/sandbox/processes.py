"""Finding and ending the processes that commands have started.

A process can leave its group, its session, its parent and its environment behind, but it keeps
its resource limits. Linux has not enforced the limit on file locks since 2.4, so that one carries
a mark, which says whose data folder, which executor and which call the process came from.
Other systems have process groups alone.
"""

import contextlib
import os
import resource
import signal
import sys
import zlib
from collections.abc import Callable, Iterator

from byway.runtime import paths

RLIMIT_LOCKS = 10
FOLDER_BITS, EXECUTOR_BITS, CALL_BITS = 24, 18, 20
MARKED = 1 << 62  # Far above any limit that a person would set.


def first_mark(executor: str) -> int:
    """Return an executor's own mark, to which it adds the number of a call."""
    folder = zlib.crc32(os.fsencode(paths.sockets_dir())) % (1 << FOLDER_BITS)
    name = zlib.crc32(executor.encode()) % (1 << EXECUTOR_BITS)
    return MARKED | (folder << EXECUTOR_BITS | name) << CALL_BITS


def marks_work() -> bool:
    return sys.platform == "linux" and resource.getrlimit(RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY


@contextlib.contextmanager
def marking(mark: int) -> Iterator[None]:
    """Mark the processes that are started meanwhile, by any thread."""
    if not marks_work():
        yield
        return
    before = resource.prlimit(0, RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.setrlimit(RLIMIT_LOCKS, before)


def end_marked(chosen: Callable[[int, int], bool]) -> None:
    """Kill each process for which `chosen(pid, mark)` holds, and any that they fork meanwhile."""
    ended = {os.getpid()}
    while found := {pid for pid, mark in _marks() if pid not in ended and chosen(pid, mark)}:
        ended |= found
        for pid in found:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _marks() -> Iterator[tuple[int, int]]:
    for pid in map(int, filter(str.isdigit, os.listdir("/proc") if marks_work() else ())):
        with contextlib.suppress(OSError):  # It has gone, or it is someone else's.
            if (mark := resource.prlimit(pid, RLIMIT_LOCKS)[0]) >= MARKED:
                yield pid, mark


def end_orphans(executor: str = "") -> None:
    """In the hub, end a dead executor's commands; by default, those of earlier daemons."""
    if not marks_work():
        return
    ignored_bits = CALL_BITS if executor else CALL_BITS + EXECUTOR_BITS
    wanted = first_mark(executor) >> ignored_bits
    inherited = resource.getrlimit(RLIMIT_LOCKS)[0]  # A command may have started this daemon.

    def is_orphan(pid: int, mark: int) -> bool:
        ours = mark >> ignored_bits == wanted and mark != inherited
        # A live executor adopts what its commands abandon, so those stay below the hub.
        return ours and (bool(executor) or not _is_descendant(pid))

    end_marked(is_orphan)


def _status(pid: int) -> list[bytes]:
    """Return a process's state, its parent and so on, or nothing if it has gone."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2].split()
    return []


def _is_descendant(pid: int) -> bool:
    while pid != os.getpid() and (status := _status(pid)):
        pid = int(status[1])
    return pid == os.getpid()


def has_ended(pid: int) -> bool:
    """Whether a process is gone, or only waits for its parent to notice."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return _status(pid)[:1] == [b"Z"]


def innermost(pid: int) -> int:
    """Return the host's pid of the executor under the launcher `pid`."""
    with contextlib.suppress(OSError, IndexError):
        while True:
            with open(f"/proc/{pid}/comm") as name:
                if name.read() != "bwrap\n":
                    break
            with open(f"/proc/{pid}/task/{pid}/children") as children:
                pid = int(children.read().split()[0])
    return pid
