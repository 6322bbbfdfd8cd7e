"""Who changed a file: whoever had a call running at the time that the file system gives."""

import math
import os
from collections.abc import Iterable

from byway.runtime.conversation import events as ev
from byway.runtime.snapshots.records import Picture, parents
from byway.runtime.wire import Value

CLOCK_TICK = 0.02  # The kernel dates files by a clock that lags this much at most.
WHOLE_SECONDS_TICK = 2.0


class Moment(Value, frozen=True):
    """When a file changed."""

    earliest: float
    latest: float
    exact: bool  # Otherwise it was deleted, or moved with its folder, and this is a folder's time.


class Activity(Value, frozen=True):
    """When a thread had calls running that could write."""

    spans: tuple[tuple[float, float], ...] = ()

    def includes(self, moment: Moment) -> bool:
        return any(start <= moment.latest and moment.earliest <= end for start, end in self.spans)


def activity(events: Iterable[ev.Event]) -> Activity:
    spans, running = [], {}
    for event in events:
        if isinstance(event, ev.ToolStarted) and event.may_write:
            running[event.call.id] = event.at
        elif isinstance(event, ev.ToolFinished) and event.call.id in running:
            spans.append((running.pop(event.call.id), event.at))
    return Activity((*spans, *((start, math.inf) for start in running.values())))


def moment_of(name: str, since: Picture) -> Moment:
    # The change time, because `mv`, `tar` and `touch` can set the modification time to anything.
    for candidate in (name, *parents(name), ""):
        try:
            changed = os.lstat(os.path.join(since.root, candidate)).st_ctime
        except OSError:
            continue
        latest = changed + (WHOLE_SECONDS_TICK if changed.is_integer() else CLOCK_TICK)
        if latest >= since.taken:
            return Moment(changed, latest, exact=candidate == name)
    return Moment(since.taken, math.inf, exact=False)
