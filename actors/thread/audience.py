"""The frontends of a thread, and what they have been shown."""

import orjson
from msgspec.structs import replace

from byway.actors.base import ProcessActor
from byway.runtime import addresses, wire
from byway.runtime.conversation.events import Event, ReplyFinished
from byway.runtime.protocol.internal import ClientLeft
from byway.runtime.protocol.replies import Attached, Passing, Reply, Status, TextStreamed
from byway.runtime.protocol.requests import NO_ID, Attach, Request
from byway.runtime.rollout import reader

PAGE_BYTES = 1 << 19
REMEMBERED_REPLIES = 64
RECENT_BYTES = 1 << 17


class Statuses(wire.Value, frozen=True):
    """How the thread stands, and by address, how it stands for those with settings of their own."""

    common: Status
    own: dict[str, Status]


class Audience:
    """Everyone attached gets the same events, in the same order."""

    def __init__(self, actor: ProcessActor) -> None:
        self.attached: set[str] = set()  # Addresses.
        self.seq = 0  # Of the last event shown.
        self.size = 0  # Of the rollout, up to that event.
        self._actor = actor
        self._partial: list[str] = []
        self._items: list[orjson.Fragment] = []
        self._statuses: Statuses | None = None
        self._served: dict[tuple[str, str], bytes] = {}  # Replies; empty while one is being made.
        actor.on(ClientLeft, lambda left, _: self.attached.discard(addresses.client(left.client)))

    def show_event(self, event: Event, line: bytes, size: int) -> None:
        self.seq, self.size = event.seq, size
        if isinstance(event, ReplyFinished):
            self._partial.clear()
        if self.attached:
            self._items.append(orjson.Fragment(line))

    def show_passing(self, passing: Passing) -> None:
        if isinstance(passing, TextStreamed):
            self._partial.append(passing.text)
        if self.attached:
            self._items.append(orjson.Fragment(wire.encode(passing)))

    def show_status(self, statuses: Statuses) -> None:
        self._statuses = statuses

    def flush(self) -> None:
        """Send what has gathered as one update. Events go out as the bytes that were stored."""
        if statuses := self._statuses:
            self._update(self.attached - statuses.own.keys(), statuses.common)
            for to, status in statuses.own.items():
                self._update(self.attached & {to}, status)
        elif self._items:
            self._update(self.attached, None)
        self._items, self._statuses = [], None

    def _update(self, to: set[str], status: Status | None) -> None:
        if to:
            shown = status and orjson.Fragment(wire.dumps(status))
            update = {"type": "update", "thread": self._actor.address, "items": self._items}
            self._actor.inbox.send(" ".join(to), wire.dumps(update | {"status": shown}))

    def reply(self, to: str, request: Request, reply: Reply) -> None:
        if addresses.is_client(to):
            self.flush()
            line = wire.encode(replace(reply, id=request.id))
            self._actor.inbox.send(to, line)
            if self._served.pop((to, request.id), None) is not None and len(line) < PAGE_BYTES:
                self._served[to, request.id] = line  # A huge one is a listing, safe to redo.

    def is_repeat(self, sender: str, request: Request) -> bool:
        """Spot a request that was resent though it had arrived, and repeat only its reply."""
        if not addresses.is_client(sender) or request.id == NO_ID or isinstance(request, Attach):
            return False
        if (key := (sender, request.id)) in self._served:
            if self._served[key]:
                self._actor.inbox.send(sender, self._served[key])
            return True
        self._served[key] = b""
        if len(self._served) > REMEMBERED_REPLIES:
            del self._served[next(iter(self._served))]
        return False

    def admit(self, to: str, request: Attach, status: Status, warnings: tuple[str, ...]) -> None:
        """Send a snapshot. Updates follow from exactly where it ends."""
        thread, more = self._actor.address, False
        if request.after is None:
            events = reader.recent(thread, self.size, RECENT_BYTES)
        elif request.after >= self.seq:
            events = []
        else:
            events, more = reader.page(thread, self.size, request.after, PAGE_BYTES)
        more = more and bool(events)
        seq, partial = (events[-1].seq, "") if more else (self.seq, "".join(self._partial))
        self.attached.discard(to)
        self.reply(to, request, Attached(thread, events, seq, status, partial, more, warnings))
        if not more:
            self.attached.add(to)
