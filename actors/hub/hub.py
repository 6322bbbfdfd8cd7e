"""The hub: it carries messages between actors, and stops the daemon in order."""

import contextlib
import fcntl
import logging
import os
import signal
import socket

import zmq

from byway.actors.hub.frontends import Frontends
from byway.actors.hub.loop import Loop
from byway.actors.hub.sessions import LiveSession, Sessions
from byway.actors.hub.supervisor import Child, Supervisor
from byway.actors.inbox import POLLIN
from byway.runtime import addresses, paths, rendezvous, wire
from byway.runtime.protocol import internal
from byway.runtime.sandbox import processes
from byway.runtime.timers import Action, Timer

log = logging.getLogger(__name__)

IDLE_SECONDS = 600.0
WIND_DOWN_SECONDS = 5.0
MAIL_PER_ROUND = 64  # Then frontends get their turn.


class Hub:
    """Owns the sockets. Its state is all rebuilt from rollouts and frontends if it dies."""

    def __init__(
        self,
        listener: socket.socket,
        zygote: socket.socket,
        zygote_pid: int,
        *,
        leave_when_idle: bool,
    ) -> None:
        self.loop = Loop()
        self.supervisor = Supervisor(self.loop, zygote, zygote_pid, self._gone)
        self.sessions = Sessions(self.supervisor)
        self.frontends = Frontends(self, listener)
        self.stopping = False
        self._leave_when_idle = leave_when_idle
        self._idle_timer: Timer | None = None
        self._awaited: list[tuple[str, Action]] = []

    def run(self) -> None:
        # Cleaners of /tmp leave a locked folder alone.
        fcntl.flock(os.open(paths.make_private(paths.sockets_dir()), os.O_RDONLY), fcntl.LOCK_SH)
        signalled, signal_end = socket.socketpair()
        signal_end.setblocking(False)
        signal.set_wakeup_fd(signal_end.fileno())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        self.loop.watch(signalled, lambda: self.stop() if signalled.recv(16) else None)
        self.loop.timers.after(0.2, processes.end_orphans)  # Of a daemon that was killed.
        self.consider_leaving()
        self.loop.run(self.supervisor.router, self._carry_mail)
        self.supervisor.stop_zygote()
        with contextlib.suppress(OSError):
            os.unlink(rendezvous.socket_path())
            os.rmdir(paths.sockets_dir())

    def writer(self) -> Child:
        return self.sessions.ensure(internal.Spawn("rollout-writer", addresses.WRITER))

    def resume_interrupted(self, env: dict[str, str]) -> None:
        """Go on with the turns that a crash left open, in this environment."""
        from byway.runtime.rollout import index  # Only a service manager asks for this.

        for summary in index.sessions():
            if summary.state == "running":
                self.sessions.live[summary.id] = LiveSession(environments={"daemon": env})
                self.sessions.ensure(internal.Spawn("main-thread", summary.id), restarted=True)

    def once_gone(self, session: str, action: Action) -> None:
        """Act when the last of a session's processes has gone."""
        if any(addresses.session_of(c.address) == session for c in self.supervisor.routes.values()):
            self._awaited.append((session, action))
        else:
            action()

    def consider_leaving(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._leave_when_idle and self._is_idle():
            self._idle_timer = self.loop.timers.after(
                IDLE_SECONDS, lambda: self.stop() if self._is_idle() else None
            )

    def _is_idle(self) -> bool:
        return not (self.frontends.connections or self.sessions.live)

    def stop(self) -> None:
        """Let the threads save, then end them, and the writer last."""
        if self.stopping:
            return
        self.stopping = True
        self.frontends.stop()
        for session, live in self.sessions.live.items():
            self.sessions.tell(live.members[session], internal.WindDown())
        self.loop.timers.after(WIND_DOWN_SECONDS, self._end_all_sessions)
        self._go_on_stopping()

    def _end_all_sessions(self) -> None:
        for session in list(self.sessions.live):
            self.sessions.end(session)

    def _go_on_stopping(self) -> None:
        remaining = list(self.supervisor.routes.values())
        if not self.sessions.live:
            for child in [c for c in remaining if c.address != addresses.WRITER] or remaining:
                self.supervisor.dismiss(child)
        self.loop.running = bool(remaining)

    def _gone(self, child: Child) -> None:
        self._carry_mail()  # Its last words come before the news of its death.
        self.supervisor.bury(child)
        was_main = child in self.sessions.members(child.address)
        restarted = self.sessions.mourn(child, may_restart=not self.stopping)
        if restarted and (was_main or addresses.is_agent(child.address)):
            self.frontends.resync(child.address)
        elif was_main:
            self.sessions.end(child.address)
            self.frontends.lose(child.address, "session.crash_loop", log=paths.log_file())
        awaited, self._awaited = self._awaited, []
        for session, action in awaited:
            self.once_gone(session, action)
        if self.stopping:
            self._go_on_stopping()
        self.consider_leaving()

    def _carry_mail(self) -> None:
        router = self.supervisor.router
        for _ in range(MAIL_PER_ROUND):
            if not router.getsockopt(zmq.EVENTS) & POLLIN:  # type: ignore[operator]
                return
            route, *frames = router.recv_multipart()
            if (sender := self.supervisor.routes.get(route)) and len(frames) == 2:
                sender.heard += 1
                for to in frames[0].decode(errors="replace").split():
                    if self._may_send(sender, to):
                        self._carry(sender, to, frames[1])

    def _may_send(self, sender: Child, to: str) -> bool:
        if sender.leaving:
            return to == addresses.WRITER and not addresses.is_executor(sender.address)
        if addresses.is_executor(sender.address):
            # What runs in a sandbox reaches its own session's threads, and nothing else.
            same = addresses.session_of(to) == addresses.session_of(sender.address)
            return same and addresses.is_thread(to)
        return True

    def _carry(self, sender: Child, to: str, payload: bytes) -> None:
        session = addresses.session_of(to)
        if addresses.is_client(to):
            if connection := self.frontends.by_client.get(addresses.client_id(to)):
                connection.send(payload)
        elif to == addresses.WRITER:
            self.supervisor.tell(self.writer(), sender.address, payload)
        elif child := self.supervisor.children.get(to):
            self.supervisor.tell(child, sender.address, payload)
        elif to == addresses.HUB:
            self._obey(sender, wire.decode(payload, wire.Message))
        elif to == addresses.tool_hosts(session):
            for member in self.sessions.members(session):
                if not addresses.is_thread(member.address):
                    self.supervisor.tell(member, sender.address, payload)

    def _obey(self, sender: Child, order: wire.Message) -> None:
        live = self.sessions.live.get(sender.address)
        match order:
            case internal.Spawn():
                self.sessions.ensure(order)
            case internal.Dismiss(address) if address in self.supervisor.children:
                self.supervisor.dismiss(self.supervisor.children[address])
            case internal.Recovered():
                self.sessions.forgive(sender.address)
            case internal.Remember(name, memo) if live:
                live.memos[name] = memo
            case internal.Forget(clients) if live:
                live.forget(clients)
            case internal.Idle(heard) if live:
                live.idle_at = heard
                if self.stopping:
                    self.sessions.end(sender.address)
                else:
                    self.sessions.park_later(sender.address, self.loop.timers)
