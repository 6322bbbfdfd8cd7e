"""What other sessions wrote meanwhile. The time of a change alone cannot tell."""

import contextlib
import os
from collections.abc import Iterator

from byway.runtime import addresses
from byway.runtime.conversation.events import ToolFinished
from byway.runtime.errors import Refusal
from byway.runtime.rollout import files, reader
from byway.runtime.snapshots.authorship import WHOLE_SECONDS_TICK

FIRST_TAIL_BYTES = 1 << 14


def written(session: str, since: float) -> set[str]:
    """Return the real paths that their threads have given to `write_file` or `edit_file`."""
    paths: set[str] = set()
    for thread in files.stored_threads():
        with contextlib.suppress(OSError, Refusal):  # It was deleted, or is from a newer version.
            if addresses.session_of(thread) != session:
                paths.update(_written_by(thread, since))
    return paths


def _written_by(thread: str, since: float) -> Iterator[str]:
    found = os.stat(files.path_of(thread))
    if found.st_mtime < since - WHOLE_SECONDS_TICK or not (started := reader.first(thread)):
        return
    since = max(since, started.at)  # What is older was copied by a fork.
    events, limit = reader.recent(thread, found.st_size, FIRST_TAIL_BYTES), FIRST_TAIL_BYTES
    while limit < found.st_size and not (events and events[0].at < since):
        events = reader.recent(thread, found.st_size, limit := 4 * limit)
    for event in events:
        if isinstance(event, ToolFinished) and event.diff and event.at >= since:
            yield from event.seen
