"""Finding the processes that an executor has started."""

import contextlib
import os


def has_ended(pid: int) -> bool:
    """Whether a process is gone, or only waits for its parent to notice."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2].startswith(b"Z")
    return False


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


def end_orphans(executor: str = "") -> None:
    """End the commands of a dead, unconfined executor; by default, of any of this daemon's."""
