"""`shell`: run a command, show its output as it comes, and never wait for ever."""

import codecs
import contextlib
import errno
import fcntl
import os
import select
import sys
import threading
import time
from typing import Annotated

import msgspec

from byway.runtime.conversation.signals import Result
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.tools.jobs import Job
from byway.runtime.tools.output import Log, Output
from byway.runtime.wire import Value

DEFAULT_SECONDS = 120.0
MAX_SECONDS = 3_600.0
LINGER_SECONDS = 0.1  # After bash exits, for what a process substitution has yet to print.
SHOW_EVERY_SECONDS = 0.05
SHOWN_BYTES = 4_000
READ_BYTES = 1 << 16
FLOOD_BYTES = 1 << 20
SANDBOX_SYMPTOMS = (
    *("Read-only file system", "EROFS", "Network is unreachable", "ENETUNREACH", "EAI_AGAIN"),
    *("Could not resolve", "Temporary failure in name resolution"),
)
LANDLOCK_SYMPTOMS = ("Permission denied", "Operation not permitted", "EACCES")


class Arguments(Value, frozen=True):
    """`escalate` is not here: it has already decided which executor gets the call."""

    command: str
    timeout: Annotated[float, msgspec.Meta(ge=0)] = 0


def run(arguments: Arguments, context: Context) -> Result:
    seconds = min(arguments.timeout or DEFAULT_SECONDS, MAX_SECONDS)
    job = _start(arguments.command, context)
    watch = Watch(job, context)
    if not watch.follow(seconds):
        job.kill()
        notes = [words("timed_out", seconds=seconds)]
    elif job.status:
        name = "killed" if job.status < 0 else "exit_status"
        notes = [words(name, status=job.status, signal=-job.status)]
    else:
        notes = []
    ok = not notes
    watch.drain()
    text = watch.output.finish()
    if not ok:
        notes += _hints(text, context)
    if watch.is_open and not context.cancelled:
        notes.append(words("background", path=_keep_reading(job, context)))
    else:
        job.close()
    if notes:
        text = "\n".join(filter(None, (text.removesuffix("\n"), *notes)))
    return Result(text or words("no_output"), ok)


def _start(command: str, context: Context) -> Job:
    if not (bash := context.program("bash")):
        raise ToolError("no_program", name="bash")
    try:
        return context.start(bash, "-c", "--", command, "bash")
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise ToolError("long_command") from None
        raise


class Watch:
    """Reads a job's output. The person is shown the latest of it, twenty times a second."""

    def __init__(self, job: Job, context: Context) -> None:
        self.output = Output(context.output_dir)
        self.is_open = True
        self._job = job
        self._show = context.show
        self._shown = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._buffer = memoryview(bytearray(READ_BYTES))
        self._poll = select.poll()
        self._poll.register(job.output, select.POLLIN)
        self._poll.register(job.ended, select.POLLIN)

    def follow(self, seconds: float) -> bool:
        """Read until the job exits, and return whether it did so in time."""
        now = time.monotonic()
        deadline, next_show = now + seconds, now + SHOW_EVERY_SECONDS
        while self._job.status is None and now < deadline:
            unshown = self.output.size > self._shown
            if unshown and now >= next_show:
                self._show_latest()
                unshown, next_show = False, now + SHOW_EVERY_SECONDS
            self._read((min(next_show, deadline) if unshown else deadline) - now)
            now = time.monotonic()
        return self._job.status is not None

    def drain(self) -> None:
        """Read what is left. A background process may hold the pipe open for good."""
        self._poll.unregister(self._job.ended)
        deadline = time.monotonic() + LINGER_SECONDS
        if self.is_open:
            self._read(LINGER_SECONDS)  # However late this thread runs, it empties the pipe.
        while self.is_open and (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def _read(self, seconds: float) -> None:
        if all(ready != self._job.output for ready, _ in self._poll.poll(seconds * 1000)):
            return
        count = os.readv(self._job.output, [self._buffer])
        self.output.add(self._buffer[:count])
        if not count:
            self.is_open = False
            self._poll.unregister(self._job.output)
        elif self.output.size > FLOOD_BYTES:
            self._ease_flood(count)

    def _ease_flood(self, count: int) -> None:
        """Read seldom and in large pieces, which leaves the processor to the command."""
        if len(self._buffer) < FLOOD_BYTES:
            self._buffer = memoryview(bytearray(FLOOD_BYTES))
            if sys.platform == "linux":
                with contextlib.suppress(OSError):
                    fcntl.fcntl(self._job.output, fcntl.F_SETPIPE_SZ, FLOOD_BYTES)
        elif count < READ_BYTES // 2:
            time.sleep(0.0003)

    def _show_latest(self) -> None:
        fresh, self._shown = self.output.size - self._shown, self.output.size
        text = self._decoder.decode(self.output.last(min(fresh, SHOWN_BYTES)))
        self._show(text if fresh <= SHOWN_BYTES else f"\n…\n{text}")


def _keep_reading(job: Job, context: Context) -> str:
    """Send a background process's output to a file: a closed pipe would kill it."""
    log = Log(context.output_dir)

    def copy() -> None:
        while data := os.read(job.output, READ_BYTES):
            log.write(data)
        log.close()
        job.close()

    threading.Thread(target=copy, daemon=True).start()
    return log.path


def _hints(text: str, context: Context) -> list[str]:
    if context.policy is None:
        return []
    if context.policy.confinement == "landlock" and any(s in text for s in LANDLOCK_SYMPTOMS):
        return [words("maybe_landlock")]
    return [words("maybe_sandbox")] if any(s in text for s in SANDBOX_SYMPTOMS) else []
