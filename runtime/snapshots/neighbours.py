"""What other sessions wrote in the same folder. The time of a change alone cannot tell."""

import contextlib
import os
from collections.abc import Iterator

from byway.runtime.conversation.events import ToolFinished
from byway.runtime.errors import Refusal
from byway.runtime.rollout import files, reader
from byway.runtime.sandbox.places import is_within
from byway.runtime.snapshots.authorship import WHOLE_SECONDS_TICK
from byway.runtime.snapshots.records import Picture


def written(session: str, since: Picture) -> set[str]:
    """Return the real paths that others have given to `write_file` or `edit_file`."""
    paths: set[str] = set()
    for other in files.stored_sessions():
        with contextlib.suppress(OSError, Refusal):  # It was deleted, or is from a newer version.
            if other != session and _is_active(other, since) and _is_near(other, since.folder):
                for thread in (other, *files.agents_of(other), *files.sides_of(other)):
                    paths.update(_written_by(thread, since))
    return paths


def _is_active(thread: str, since: Picture) -> bool:
    return os.path.getmtime(files.path_of(thread)) >= since.taken - WHOLE_SECONDS_TICK


def _is_near(session: str, folder: str) -> bool:
    started = reader.first(session)
    return bool(started and (is_within(started.cwd, folder) or is_within(folder, started.cwd)))


def _written_by(thread: str, since: Picture) -> Iterator[str]:
    for event in reader.read(thread).events if _is_active(thread, since) else ():
        if isinstance(event, ToolFinished) and event.diff and event.at >= since.taken:
            yield from event.seen
