"""The daemon's log: the standard error that all of its processes share."""

import contextlib
import os

from byway.runtime import paths

MAX_BYTES = 1 << 20


def take_over_stderr() -> None:
    with contextlib.suppress(OSError):  # A daemon without a log is better than none.
        paths.make_private(paths.state_dir())
        log = os.open(paths.log_file(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 2)
        os.close(log)


def rotate() -> None:
    """Keep one older log. It is copied, not renamed, because every actor holds it open."""
    with contextlib.suppress(OSError):
        if os.path.getsize(paths.log_file()) > MAX_BYTES:
            with open(paths.log_file(), "r+b") as log:
                log.seek(-MAX_BYTES, os.SEEK_END)
                paths.write_private(paths.log_file() + ".1", log.read())
                log.truncate(0)
