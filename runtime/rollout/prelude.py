"""What was chosen before a session's first message, such as /plan.

That makes no session, so there is no rollout to hold it. Yet if a crash took it, the first turn
would run with more rights than the person had asked for.
"""

import contextlib
import os
import time
from collections.abc import Iterable

from byway.runtime import paths, wire
from byway.runtime.conversation.events import Event
from byway.runtime.rollout import reader

KEPT_SECONDS = 30 * 86_400  # A terminal may stay open for long, and most of these are never read.


def _path(session: str) -> str:
    return os.path.join(paths.data_dir(), "preludes", session)


def save(session: str, events: Iterable[Event]) -> None:
    with contextlib.suppress(OSError):  # The first message will report what is wrong with the disk.
        paths.write_private(_path(session), b"\n".join(map(wire.encode, events)))
        for entry in os.scandir(os.path.dirname(_path(session))):
            if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                os.unlink(entry)


def load(session: str) -> list[Event]:
    with contextlib.suppress(OSError), open(_path(session), "rb") as file:
        return reader.parse(file.read()).events
    return []


def discard(session: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_path(session))
