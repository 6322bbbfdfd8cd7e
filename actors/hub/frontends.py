"""The hub's side of the frontend protocol: who is connected, and where each request goes."""

import os
import socket
from typing import TYPE_CHECKING

import msgspec

from byway import __version__
from byway.actors.hub.connection import Connection
from byway.actors.hub.sessions import MAX_LIVE, LiveSession
from byway.runtime import addresses, wire
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import ClientCame, ClientLeft, LookUpSessions, Spawn
from byway.runtime.protocol.replies import (
    DaemonDescribed,
    Done,
    Process,
    Resync,
    SessionLost,
    Stopping,
    Welcome,
)
from byway.runtime.sandbox import processes
from byway.runtime.timers import Timer

if TYPE_CHECKING:
    from byway.actors.hub.hub import Hub

MAX_FRONTENDS = 512


class Frontends:
    """Accepts connections, checks each request, and passes it on."""

    def __init__(self, hub: "Hub", listener: socket.socket) -> None:
        self.connections: set[Connection] = set()
        self.by_client: dict[str, Connection] = {}
        self._hub = hub
        self._listener = listener
        self._lingering: dict[str, tuple[Timer, set[str]]] = {}
        listener.setblocking(False)
        hub.loop.watch(listener, self._accept)

    def stop(self) -> None:
        """Take no more connections. A newcomer waits for the lock, and starts the next daemon."""
        self._hub.loop.close(self._listener)
        for connection in self.connections:
            connection.notify(Stopping())

    def resync(self, thread: str) -> None:
        for connection in self._following(addresses.session_of(thread)):
            connection.notify(Resync(thread))

    def lose(self, session: str, key: str, **values: object) -> None:
        for connection in self._following(session):
            connection.notify(SessionLost(session, connection.say(key, **values)))

    def _following(self, session: str) -> list[Connection]:
        return [connection for connection in self.connections if session in connection.sessions]

    def _accept(self) -> None:
        try:
            link, _ = self._listener.accept()
        except OSError:
            return
        self.connections.add(Connection(self._hub.loop, link, self._hear, self._closed))

    def _closed(self, connection: Connection) -> None:
        self.connections.discard(connection)
        if (hello := connection.hello) and self.by_client.get(hello.client) is connection:
            del self.by_client[hello.client]
            timer = self._hub.loop.timers.after(hello.linger, lambda: self._left(hello.client))
            self._lingering[hello.client] = (timer, connection.sessions)
        self._hub.consider_leaving()

    def _left(self, client: str) -> None:
        for session in self._lingering.pop(client)[1] & self._hub.sessions.live.keys():
            self._hub.sessions.live[session].clients.discard(client)
            for member in self._hub.sessions.members(session):
                if addresses.is_thread(member.address):
                    member.clients.discard(client)
                    self._hub.sessions.tell(member, ClientLeft(client))

    def _hear(self, connection: Connection, line: bytes) -> None:
        try:
            request = wire.decode(line, req.Request)
        except wire.Malformed as error:
            connection.refuse(_id_in(line), "daemon.malformed", 2, error=error)
            return
        if isinstance(request, req.Hello) and connection.hello is None:
            self._greet(connection, request)
        elif isinstance(request, req.DescribeDaemon) and (
            connection.compatible or not connection.hello
        ):
            connection.notify(self._describe(request))
        elif isinstance(request, req.StopDaemon):
            self._hub.stop()
        elif connection.hello is None:
            connection.refuse(request.id, "daemon.hello_first", 2)
        elif self._hub.stopping:
            connection.refuse(request.id, "daemon.stopped")
        elif connection.compatible:
            self._pass_on(connection, connection.hello, request, line)

    def _greet(self, connection: Connection, hello: req.Hello) -> None:
        connection.hello = hello
        if len(self.by_client) >= MAX_FRONTENDS:
            connection.refuse(hello.id, "daemon.too_many_frontends", limit=MAX_FRONTENDS)
            return
        connection.compatible = hello.protocol == req.PROTOCOL and hello.version in (
            "",
            __version__,
        )
        sessions = self._hub.sessions
        busy = bool(self.by_client) or not all(map(sessions.is_idle, sessions.live))
        connection.notify(
            Welcome(os.getpid(), __version__, connection.compatible, busy, id=hello.id)
        )
        if not connection.compatible:
            return
        if dropped := self.by_client.get(hello.client):
            dropped.close()  # Its link is dead, though the kernel does not know yet.
        if hello.client in self._lingering:
            timer, connection.sessions = self._lingering.pop(hello.client)
            timer.cancel()
        self.by_client[hello.client] = connection

    def _describe(self, request: req.DescribeDaemon) -> DaemonDescribed:
        supervisor = self._hub.supervisor
        actors = [Process("zygote", None, supervisor.zygote_pid)]
        for child in supervisor.children.values():
            session = addresses.session_of(child.address)
            if child.pid and not child.leaving:
                pid = processes.innermost(child.pid) if child.launcher else child.pid
                owner = session if session in self._hub.sessions.live else None
                actors.append(Process(child.order.role, owner, pid))
        carried = sum(child.told for child in supervisor.children.values())
        return DaemonDescribed(os.getpid(), __version__, tuple(actors), carried, id=request.id)

    def _pass_on(
        self, connection: Connection, hello: req.Hello, request: req.Request, line: bytes
    ) -> None:
        if isinstance(request, req.DeleteSession):
            session = addresses.session_of(request.thread)
            self._hub.sessions.end(session)
            self.lose(session, "session.deleted")
            self._hub.once_gone(session, lambda: self._look_up(hello, request))
        elif isinstance(request, req.ThreadRequest):
            self._pass_to_thread(connection, hello, request, line)
        elif isinstance(request, req.ListSessions | req.FindSession):
            self._look_up(hello, request)
        else:
            connection.refuse(request.id, "daemon.malformed", 2, error=type(request).__name__)

    def _look_up(self, hello: req.Hello, request: req.Request) -> None:
        live = {
            session: any(map(addresses.is_side, found.members))
            for session, found in self._hub.sessions.live.items()
            if found.environments  # One that is only being watched cannot be running.
        }
        question = LookUpSessions(hello.client, msgspec.to_builtins(request), live, hello.locale)
        self._hub.sessions.tell(self._hub.writer(), question)

    def _pass_to_thread(
        self, connection: Connection, hello: req.Hello, request: req.ThreadRequest, line: bytes
    ) -> None:
        sessions, session = self._hub.sessions, addresses.session_of(request.thread)
        leaves = isinstance(request, req.Detach)
        # Main keeps the list of who is in its side, so that the list outlives a side that crashes.
        address = session if leaves and addresses.is_side(request.thread) else request.thread
        if session not in sessions.live and address == session and not leaves:
            if not sessions.make_room():
                connection.refuse(request.id, "daemon.too_many_sessions", limit=MAX_LIVE)
                return
            sessions.live[session] = LiveSession()
            # A new session has no rollout yet, so only this tells a restarted main its folder.
            folder = request.create_in if isinstance(request, req.Attach) else ""
            sessions.ensure(Spawn("main-thread", session, folder))
        thread = sessions.live[session].members.get(address) if session in sessions.live else None
        if thread is None or thread.leaving:
            if leaves:
                connection.notify(Done(id=request.id))
            else:
                connection.refuse(
                    request.id, "side.ended" if addresses.is_side(address) else "agent.ended"
                )
            return
        connection.sessions.add(session)
        if hello.client not in thread.clients:
            thread.clients.add(hello.client)
            sessions.live[session].admit(hello.client, hello.env)
            sessions.tell(thread, ClientCame(hello.client, hello.env))
        self._hub.supervisor.tell(thread, addresses.client(hello.client), line)


def _id_in(line: bytes) -> str:
    """Return the id of a request that is otherwise unreadable, so that its sender stops waiting."""
    try:
        return msgspec.json.decode(line, type=_AnyRequest).id
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return ""


class _AnyRequest(msgspec.Struct):
    id: str
