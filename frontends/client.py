"""The one client that every frontend uses.

It hides crashes. After a dead actor, a dead daemon, a dropped link or its own slowness, it attaches
again where it left off and resends what has no reply, so its caller sees each event exactly once.
"""

import socket
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from byway import __version__
from byway.frontends.lines import Lines
from byway.runtime import addresses, environment, i18n, paths, rendezvous
from byway.runtime.errors import Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import (
    Attached,
    Done,
    Notice,
    Refused,
    Reply,
    Resync,
    SessionLost,
    Status,
    Stopping,
    Update,
    Welcome,
)

R = TypeVar("R", bound=Reply)

FROM_NOW = 1 << 53  # For `Attach.after`: no past events.
MAX_FAILED_CONNECTIONS = 8
NO_ID = req.Request().id


class _Followed(msgspec.Struct):
    request: req.Attach  # As it would be sent now.
    attaching: str = ""  # The id of an Attach that is out. Until its reply, updates may have gaps.
    streamed: int = 0  # Characters of the present reply that have been passed on.


class Client:
    """Not thread-safe. For an event loop, watch `fileno` and call `receive(0)` until it is None.

    Turns run in `env`, by default this process's. `linger` is for a link that may drop.
    """

    def __init__(
        self,
        link: socket.socket | None = None,
        *,
        connect: Callable[[], socket.socket] = rendezvous.connect,
        watch: bool = False,
        env: Mapping[str, str] | None = None,
        linger: float = 0,
    ) -> None:
        self.flags: dict[str, str] = {}  # --model and the like, for the caller to send.
        self.stopping = False
        locale = i18n.current()
        sent = None if watch else environment.of_this_process() if env is None else dict(env)
        self._hello = req.Hello(req.PROTOCOL, __version__, addresses.new_id(), sent, locale, linger)
        self._connect = connect
        self._followed: dict[str, _Followed] = {}
        self._unanswered: dict[str, req.Request] = {}
        self._notices: deque[Notice] = deque()
        self._failures = 0
        self._replacing = False  # An idle daemon of another version is making way for ours.
        self._torn = False  # Ctrl+C struck in the middle of a read or a write.
        self._lines = Lines(link or connect())
        self._lines.send(self._hello)

    def fileno(self) -> int:
        """Return the socket's descriptor. A reconnection may change it."""
        return self._lines.link.fileno()

    def close(self) -> None:
        self._lines.link.close()

    def post(self, request: req.Request) -> str:
        """Send without waiting, and return the id that the reply will have."""
        if self._torn:
            self._reconnect()
        self._torn = True
        request = replace(request, id=addresses.new_id()) if request.id == NO_ID else request
        self._unanswered[request.id] = request
        if isinstance(request, req.Attach):
            self._followed[request.thread] = _Followed(request, request.id)
        elif isinstance(request, req.Detach):
            self._followed.pop(request.thread, None)
        elif isinstance(request, req.ClosePager):
            self._note_pager(request.thread, "")
        self._lines.send(request)
        self._torn = False
        return request.id

    def call(self, request: req.Request, kind: type[R]) -> R:
        """Send and wait. Raises Refusal. Other notices stay for `receive`."""
        return self.wait(self.post(request), kind)

    def wait(self, request_id: str, kind: type[R]) -> R:
        """Wait for the reply to a posted request."""
        while request_id in self._unanswered:
            self._read(None)
        reply = next(n for n in self._notices if isinstance(n, Reply) and n.id == request_id)
        self._notices.remove(reply)
        if isinstance(reply, Refused):
            raise refusal(reply.text, reply.exit_status)
        assert isinstance(reply, kind)
        return reply

    def receive(self, timeout: float | None = None) -> Notice | None:
        """Return the next notice, or None on a time-out. Raises Refusal if the daemon is gone.

        An `Attached` comes without its events: they follow it as an `Update`, like all others.
        """
        while not self._notices:
            self._read(timeout)
            if timeout is not None:
                break
        return self._notices.popleft() if self._notices else None

    def peek_status(self, thread: str) -> Status | None:
        """Read without waiting, and return the thread's newest status not yet received."""
        self._read(0)
        updates = (
            n for n in reversed(self._notices) if isinstance(n, Update) and n.thread == thread
        )
        return next((update.status for update in updates if update.status), None)

    def _read(self, timeout: float | None) -> None:
        if self._torn:
            self._reconnect()
        if not self._lines.wait(timeout):
            return
        self._torn = True
        try:
            for notice in self._lines.read():
                self._take(notice)
        except EOFError:
            self._reconnect()
        self._torn = False

    def _reconnect(self) -> None:
        self._failures += 1
        if self.stopping:
            raise Refusal(say("daemon.stopped"))
        if self._failures > MAX_FAILED_CONNECTIONS:
            raise Refusal(say("daemon.unreachable", log=paths.log_file()))
        self.close()
        self._lines = Lines(self._connect())
        self._lines.send(self._hello)
        self._resync("", resend=True)
        self._torn = False
        if self._failures == 1 and not self._replacing:
            self._remark_on_link("remote.reconnecting")

    def _remark_on_link(self, key: str) -> None:
        """Explain the silence of a link to another machine. A local one is back in a moment."""
        if self._hello.linger and self._followed:
            remark = {"type": "remarked", "text": say(key)}
            self._notices.append(Update(next(reversed(self._followed)), [remark]))

    def _take(self, notice: Notice) -> None:
        match notice:
            case Update(thread):
                if (followed := self._followed.get(thread)) and not followed.attaching:
                    self._pass_on(followed, notice)
            case Welcome():
                self._greeted(notice)
            case Resync(session):
                # Only a crash loses requests. Falling behind loses updates alone.
                self._resync(session, resend=bool(session))
            case Stopping():
                self.stopping = not self._replacing
            case SessionLost(session, text):
                self._lose(session, text)
                self._notices.append(notice)
            case Attached():
                self._attached(notice)
            case Refused(id="" | "0"):
                raise refusal(notice.text, notice.exit_status)
            case Reply():
                self._replied(notice)

    def _greeted(self, welcome: Welcome) -> None:
        self._replacing = not welcome.compatible
        if welcome.compatible:
            if self._failures:
                self._remark_on_link("remote.reconnected")
            self._failures = 0
        elif welcome.busy:
            raise Refusal(say("daemon.other_version", theirs=welcome.version, ours=__version__))
        else:
            self._lines.send(req.StopDaemon())

    def _replied(self, reply: Reply) -> None:
        request = self._unanswered.pop(reply.id, None)
        if request:
            self._notices.append(reply)
        if isinstance(reply, Done):
            if isinstance(request, req.Submit) and reply.action == "pager" and reply.turn:
                self._note_pager(request.thread, reply.turn)
            self.flags = {name: v for name, v in self.flags.items() if name not in reply.chosen}
        elif isinstance(reply, Refused):
            for thread in [t for t, f in self._followed.items() if f.attaching == reply.id]:
                if addresses.session_of(thread) == thread:
                    del self._followed[thread]
                    self._notices += [] if request else [SessionLost(thread, reply.text)]

    def _note_pager(self, thread: str, review: str) -> None:
        if followed := self._followed.get(thread):
            followed.request = replace(followed.request, pager=review)

    def _lose(self, session: str, text: str) -> None:
        for thread in [t for t in self._followed if addresses.session_of(t) == session]:
            del self._followed[thread]
        for request in list(self._unanswered.values()):
            if _is_for(request, session) and not isinstance(request, req.DeleteSession):
                self._replied(Refused(text, id=request.id))

    def _attached(self, attached: Attached) -> None:
        followed = self._followed.get(attached.thread)
        self._replied(replace(attached, events=[]))
        if followed is None or followed.attaching != attached.id:
            if followed and attached.more and not followed.attaching:
                self._attach_again(followed)  # A repeated Attach got a page, which ends updates.
            return
        items: list[Any] = attached.events
        if any(item["type"] == "reply_finished" for item in items):
            followed.streamed = 0
        if rest := attached.partial[followed.streamed :]:
            items = [*items, {"type": "text_streamed", "text": rest, "reasoning": ""}]
        status = None if attached.more else attached.status
        self._pass_on(followed, Update(attached.thread, items, status))
        followed.request, followed.attaching = replace(followed.request, after=attached.seq), ""
        if attached.more:
            self._attach_again(followed)

    def _pass_on(self, followed: _Followed, update: Update) -> None:
        for item in update.items:
            if item["type"] == "text_streamed":
                followed.streamed += len(item["text"])
            elif "seq" in item:
                followed.request = replace(followed.request, after=item["seq"])
                followed.streamed *= item["type"] != "reply_finished"
        self._notices.append(update)

    def _resync(self, session: str, *, resend: bool) -> None:
        for thread, followed in self._followed.items():
            if session in ("", thread):
                self._attach_again(followed)
        for request in self._unanswered.values() if resend else ():
            if not isinstance(request, req.Attach) and (not session or _is_for(request, session)):
                self._lines.send(request)

    def _attach_again(self, followed: _Followed) -> None:
        request = followed.request
        sides = (t for t in self._followed if addresses.is_side(t) and t.startswith(request.thread))
        followed.attaching = followed.attaching or addresses.new_id()
        self._lines.send(
            replace(
                request,
                id=followed.attaching,
                # With no snapshot yet, a turn may have come and gone, so "from now" is too late.
                after=None if request.after == FROM_NOW else request.after,
                flags=self.flags,
                resuming=self._unanswered.keys() != {request.id},  # It did more than knock.
                side=next(sides, None),
            )
        )


def _is_for(request: req.Request, session: str) -> bool:
    return (
        isinstance(request, req.ThreadRequest) and addresses.session_of(request.thread) == session
    )
