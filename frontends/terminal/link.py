"""The client, on an event loop."""

import asyncio
import time
from collections.abc import Callable

from byway.frontends.client import Client
from byway.runtime.errors import Refusal
from byway.runtime.protocol.replies import Notice, Reply, Update
from byway.runtime.protocol.requests import Request

OnReply = Callable[[Reply], None]

# News waits in the socket for a frame, so that a fast stream wakes this process once per frame.
FRAME_SECONDS = 0.05
READING_SECONDS = 0.005  # Then the keyboard gets its turn.


class Link:
    """Passes each reply to whoever asked, and all other notices to `on_notice`."""

    def __init__(
        self, client: Client, reconnect: Callable[[], Client], loop: asyncio.AbstractEventLoop
    ) -> None:
        self.client = client
        self.problem: Refusal | None = None  # Why the daemon is out of reach.
        self.on_notice: Callable[[Notice], None] = lambda _: None
        self.on_loss: Callable[[Refusal], None] = lambda _: None
        self.on_news: Callable[[], None] = lambda: None
        self._reconnect, self._loop = reconnect, loop
        self._waiting: dict[str, OnReply] = {}
        self._watched: int | None = None
        self._wake: asyncio.TimerHandle | None = None

    def post(self, request: Request, then: OnReply = lambda _: None) -> None:
        if self.problem is None:
            self.expect(self.client.post(request), then)

    def expect(self, request_id: str, then: OnReply) -> None:
        self._waiting[request_id] = then
        self.rest(0)

    def revive(self) -> None:
        """Connect anew, starting the daemon if need be. Raises Refusal."""
        flags = self.client.flags
        self.client = self._reconnect()
        self.client.flags, self.problem = flags, None

    def rest(self, seconds: float) -> None:
        """Read nothing for this long."""
        self._stop_listening()
        if self.problem is None:
            self._wake = self._loop.call_later(seconds, self._read)

    def _stop_listening(self) -> None:
        if self._wake:
            self._wake.cancel()
        if self._watched is not None:
            self._loop.remove_reader(self._watched)
        self._wake = self._watched = None

    def _read(self) -> None:
        self._stop_listening()  # A reconnection may replace the socket.
        notices: list[Notice] = []
        deadline = time.monotonic() + READING_SECONDS
        try:
            while (notice := self.client.receive(0)) is not None:
                _gather(notices, notice)
                if time.monotonic() > deadline:
                    self.rest(0)
                    break
        except Refusal as refusal:
            self.problem = refusal
        for notice in notices:
            if isinstance(notice, Reply):
                self._waiting.pop(notice.id, lambda _: None)(notice)
            else:
                self.on_notice(notice)
        if self.problem:
            self._lose(self.problem)
        elif self._wake is None and notices and not self._waiting:
            self.rest(FRAME_SECONDS)
        elif self._wake is None:
            self._watched = self.client.fileno()
            self._loop.add_reader(self._watched, self._read)
        if notices or self.problem:
            self.on_news()

    def _lose(self, problem: Refusal) -> None:
        self._stop_listening()
        self.client.close()
        self._waiting.clear()
        self.on_loss(problem)


def _gather(notices: list[Notice], notice: Notice) -> None:
    """Add a notice, joining an update to the one before it."""
    last = notices[-1] if notices else None
    if isinstance(notice, Update) and isinstance(last, Update) and last.thread == notice.thread:
        last.items.extend(notice.items)
        notices[-1] = Update(last.thread, last.items, notice.status or last.status)
    else:
        notices.append(notice)
