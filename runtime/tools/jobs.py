"""An executor's child processes: starting them, collecting their statuses, and ending them."""

import contextlib
import itertools
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence

from byway.runtime.sandbox import processes

# Python ignores the first two. The rest are ignored if nohup or a script's & started the daemon.
MAYBE_IGNORED = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


class Job:
    """A running program. `output` is its stdout and stderr; `ended` is readable once it exits."""

    def __init__(self, pid: int, mark: int, output: int) -> None:
        self.pid, self.mark, self.output = pid, mark, output
        self.ended, self._alive = os.pipe()
        self.status: int | None = None  # Negative for a signal.

    def finish(self, status: int) -> None:
        self.status = status
        os.close(self._alive)

    def kill(self) -> None:
        """End the program and all that it has started."""
        if self.status is None:  # The group serves even if the program has removed its mark.
            _signal_group(self.pid, signal.SIGKILL)
        _kill({self.mark: self.pid})

    def close(self) -> None:
        os.close(self.output)
        os.close(self.ended)


class Jobs:
    """Collects every child of this process, orphans included, so tools start theirs here."""

    def __init__(self, executor: str, on_background: Callable[[bool], object]) -> None:
        self._first_mark = processes.first_mark(executor)
        self._numbers = itertools.count(1)
        self._on_background = on_background
        self._in_background = False
        self._lock = threading.Lock()
        self._running: dict[int, Job] = {}  # By pid.
        self._groups: dict[str, dict[int, int]] = {}  # What may live on: by owner, then by mark.
        self._started = threading.Event()
        threading.Thread(target=self._collect, daemon=True).start()

    def start(self, owner: str, command: Sequence[str], cwd: str, env: Mapping[str, str]) -> Job:
        output, sink = os.pipe()
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, sink, 1),
            (os.POSIX_SPAWN_DUP2, sink, 2),
        ]
        try:
            with self._lock:
                mark = self._first_mark + next(self._numbers) % (1 << processes.CALL_BITS)
                # posix_spawn is the quickest way, but takes the folder from this process.
                os.chdir(cwd)
                with processes.marking(mark):
                    pid = os.posix_spawn(
                        command[0],
                        list(command),
                        env,
                        file_actions=streams,
                        setpgroup=0,  # The executor has no terminal, so no new session is needed.
                        setsigdef=MAYBE_IGNORED,
                    )
                job = self._running[pid] = Job(pid, mark, output)
                self._groups.setdefault(owner, {})[mark] = pid
        except (OSError, ValueError):
            os.close(output)
            raise
        finally:
            os.close(sink)
        self._started.set()
        return job

    def kill_all(self, owner: str | None = None) -> None:
        """End all that an owner's calls have ever started; by default, everyone's."""
        with self._lock:
            owners = list(self._groups) if owner is None else [owner]
            groups = [self._groups.pop(name, {}) for name in owners]
        _kill({mark: pid for group in groups for mark, pid in group.items()})

    def _collect(self) -> None:
        while self._started.wait():
            self._started.clear()
            with contextlib.suppress(ChildProcessError):
                while True:
                    self._collect_one()
            with self._lock:
                if not self._running and processes.marks_work():
                    self._groups.clear()  # Orphans would be children, so nothing lives on.
            self._report(in_background=False)

    def _collect_one(self) -> None:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            if not self._running:
                self._report(in_background=True)
            pid, status = os.wait()
        with self._lock:
            if job := self._running.pop(pid, None):
                job.finish(os.waitstatus_to_exitcode(status))
                if not processes.marks_work() and not _signal_group(pid, 0):
                    for groups in self._groups.values():  # Its number may go to a stranger.
                        groups.pop(job.mark, None)

    def _report(self, *, in_background: bool) -> None:
        if in_background != self._in_background:
            self._in_background = in_background
            self._on_background(in_background)


def _kill(groups: Mapping[int, int]) -> None:
    if not processes.marks_work():
        for group in groups.values():
            _signal_group(group, signal.SIGKILL)
    elif groups:
        processes.end_marked(lambda _pid, mark: mark in groups)


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True
