"""Record, then act: whatever depends on an event waits here until that event is on disk."""

from collections import deque
from collections.abc import Callable

from byway.actors.base import ProcessActor
from byway.actors.thread.audience import Audience
from byway.runtime import addresses, wire
from byway.runtime.conversation import events as ev
from byway.runtime.protocol.internal import Append, Appended, PeerLost
from byway.runtime.protocol.replies import Summary
from byway.runtime.rollout.reader import Contents
from byway.runtime.timers import Action

RETRY_SECONDS = 1.0


def _is_history(event: ev.Event) -> bool:
    """Whether an event is worth a file. Settings and names alone do not make a session."""
    if isinstance(event, ev.TokensCharged):
        return addresses.is_side(event.source)
    return isinstance(event, ev.MessageQueued)


class Journal:
    """Has one append in flight. What is recorded meanwhile goes together in the next."""

    def __init__(self, actor: ProcessActor, audience: Audience, on_health: Action) -> None:
        self.error = ""
        self.durable = 0  # Bytes known to be on disk.
        self._actor, self._audience, self._on_health = actor, audience, on_health
        self._unsynced = bytearray()  # What follows those.
        self.prelude: list[ev.Event] = []  # Recorded, but not yet worth a file.
        self._waiting: deque[tuple[int, Action]] = deque()
        self._barriers: list[Action] = []
        self._in_flight: list[Action] | None = None  # The barriers that it will pass.
        self._ticket = ""
        actor.on(Appended, self._appended)
        actor.on(PeerLost, self._writer_lost)

    @property
    def end(self) -> int:
        return self.durable + len(self._unsynced)

    @property
    def is_settled(self) -> bool:
        return not (self._unsynced or self._waiting or self._barriers) and self._in_flight is None

    def open(self, contents: Contents) -> None:
        self.durable = self._audience.size = contents.end
        self._audience.seq = contents.events[-1].seq if contents.events else 0
        self._unsynced += b"\n" * contents.needs_newline

    def record(self, event: ev.Event) -> None:
        self.prelude.append(event)
        if self.end or _is_history(event):
            events, self.prelude = self.prelude, []
            for each in events:
                self._append(each)

    def _append(self, event: ev.Event) -> None:
        line = wire.encode(event)
        self._unsynced += line + b"\n"
        end = self.end
        self.after(lambda: self._audience.show_event(event, line, end))

    def after(self, action: Action) -> None:
        """Act, in order, once everything recorded so far is on disk."""
        self._waiting.append((self.end, action))

    def barrier(self, action: Action) -> None:
        """Act once the writer has finished whatever any process has sent it so far."""
        self._barriers.append(action)

    def flush(self, summary: Callable[[], Summary | None], *, at_once: bool = False) -> None:
        if (self._unsynced or self._barriers) and (self._in_flight is None or at_once):
            self._in_flight, self._barriers = self._barriers, []
            self._ticket, lines = addresses.new_id(), self._unsynced.decode()
            append = Append(self._ticket, self.durable, lines, summary() if lines else None)
            self._actor.send(addresses.WRITER, append)

    def release(self) -> None:
        while self._waiting and self._waiting[0][0] <= self.durable:
            self._waiting.popleft()[1]()

    def _appended(self, appended: Appended, _sender: str) -> None:
        if self._in_flight is None or appended.ticket != self._ticket:
            return  # It answers an append that was sent again, or an earlier process.
        if appended.error:
            self._actor.after(RETRY_SECONDS, self._resend)
        else:
            del self._unsynced[: appended.end - self.durable]
            self.durable = appended.end
        passed = self._in_flight
        self._in_flight = [] if appended.error else None
        if appended.error != self.error:
            self.error = appended.error
            self._on_health()
        for action in passed:
            action()

    def _resend(self) -> None:
        self._barriers, self._in_flight = [*(self._in_flight or ()), *self._barriers], None

    def _writer_lost(self, lost: PeerLost, _sender: str) -> None:
        if lost.address == addresses.WRITER:
            self._actor.after(0 if lost.restarted else RETRY_SECONDS, self._resend)
