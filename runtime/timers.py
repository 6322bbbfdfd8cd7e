"""One-shot timers for an event loop. Nothing in Byway polls."""

import heapq
import itertools
import math
import time
from collections.abc import Callable

Action = Callable[[], object]


class Timer:
    """An action that is due later, unless it is cancelled."""

    def __init__(self, action: Action) -> None:
        self.action: Action | None = action

    def cancel(self) -> None:
        self.action = None


class Timers:
    """For use from one thread."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()

    def after(self, seconds: float, action: Action) -> Timer:
        timer = Timer(action)
        heapq.heappush(self._heap, (time.monotonic() + seconds, next(self._order), timer))
        return timer

    def milliseconds_left(self) -> int | None:
        """Return how long the loop may sleep; None for ever."""
        while self._heap and self._heap[0][2].action is None:
            heapq.heappop(self._heap)
        if not self._heap:
            return None
        return max(0, math.ceil((self._heap[0][0] - time.monotonic()) * 1000))

    def pop_due(self) -> Action | None:
        return heapq.heappop(self._heap)[2].action if self.milliseconds_left() == 0 else None
