"""Writing rollouts."""

import contextlib
import os

from byway.runtime import paths
from byway.runtime.rollout import files

_sync = getattr(os, "fdatasync", os.fsync)


def write(thread: str, offset: int, lines: bytes) -> None:
    """Put `lines` at `offset`, and return once they would survive a power cut."""
    path = files.path_of(thread)
    if offset == 0:
        paths.make_private(os.path.dirname(path))
    # Only the first write creates, so that a rollout removed by hand cannot return with a hole.
    descriptor = os.open(path, os.O_WRONLY | (0 if offset else os.O_CREAT), 0o600)
    try:
        if os.fstat(descriptor).st_size > offset + len(lines):
            os.ftruncate(descriptor, offset + len(lines))  # The rest of a line that was cut short.
        _write_all(descriptor, offset, memoryview(lines))
        _sync(descriptor)
    finally:
        os.close(descriptor)
    if offset == 0:
        _sync_folder(os.path.dirname(path))


def _write_all(descriptor: int, offset: int, lines: memoryview) -> None:
    written = 0
    try:
        while written < len(lines):
            written += os.pwrite(descriptor, lines[written:], offset + written)
    except OSError:
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, offset)  # A full disk must not leave half a line.
        raise


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
