"""The live sessions: restarting their actors, and keeping what must not touch the disk."""

import time
from typing import Any

import msgspec

from byway.actors.hub.supervisor import Child, Supervisor
from byway.runtime import addresses, shipped, wire
from byway.runtime.protocol.internal import PeerLost, Spawn, Start
from byway.runtime.sandbox import processes
from byway.runtime.timers import Timers

MAX_LIVE = 256
PARK_AFTER_SECONDS = 5.0
MAX_CRASHES = 5
CRASH_WINDOW_SECONDS = 60.0


class LiveSession(msgspec.Struct):
    """A session whose main thread is running."""

    members: dict[str, Child] = {}
    clients: set[str] = set()
    environments: dict[str, dict[str, str]] = {}
    memos: dict[str, Any] = {}
    idle_at: int = -1  # How many messages main had heard when it last had nothing to do.

    def admit(self, client: str, env: dict[str, str] | None) -> None:
        self.clients.add(client)
        if env is not None:
            self.environments.pop(client, None)
            self.environments[client] = env

    def forget(self, clients: tuple[str, ...]) -> None:
        for client in set(clients) - self.clients:  # One may have come back meanwhile.
            self.environments.pop(client, None)


class Sessions:
    """Applies configs/roles.toml. Crashing too often fails one session, never the daemon."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.live: dict[str, LiveSession] = {}
        self._supervisor = supervisor
        self._crashes: dict[str, list[float]] = {}

    def ensure(self, order: Spawn, *, restarted: bool = False) -> Child:
        """Return the running actor with this address, starting it if there is none."""
        running = self._supervisor.children.get(order.address)
        if running and not running.leaving:
            return running
        child = self._supervisor.start(order)
        start = Start(order.role, order.address, order.arguments, restarted)
        if session := self.live.get(addresses.session_of(order.address)):
            session.members[order.address] = child
            if order.role == "main-thread":
                session.idle_at = -1  # Its count of messages starts again, and could reach this.
            # Only threads see environments: the rest get theirs per call.
            if addresses.is_thread(order.address):
                start = msgspec.structs.replace(
                    start,
                    give_up=len(self._crashes.get(order.address, ())) >= MAX_CRASHES,
                    peers=tuple(session.members),
                    clients=tuple(session.clients),
                    environments=session.environments,
                    memos=session.memos,
                )
        self.tell(child, start)
        return child

    def tell(self, child: Child, message: wire.Message) -> None:
        self._supervisor.tell(child, addresses.HUB, wire.encode(message))

    def members(self, session: str) -> list[Child]:
        return list(self.live[session].members.values()) if session in self.live else []

    def end(self, session: str) -> None:
        for child in self.members(session):
            self._supervisor.dismiss(child)
            self._crashes.pop(child.address, None)
        self.live.pop(session, None)

    def is_idle(self, session: str) -> bool:
        live = self.live.get(session)
        return live is not None and live.idle_at == live.members[session].told

    def park_later(self, session: str, timers: Timers) -> None:
        """End an idle session's processes, unless it is spoken to first."""
        live, heard = self.live[session], self.live[session].idle_at

        def park() -> None:
            if self.live.get(session) is live and live.idle_at == heard and self.is_idle(session):
                self.end(session)

        timers.after(PARK_AFTER_SECONDS, park)

    def make_room(self) -> bool:
        """Return whether another session may go live, parking an idle one early if need be."""
        if len(self.live) >= MAX_LIVE and (idle := next(filter(self.is_idle, self.live), None)):
            self.end(idle)
        return len(self.live) < MAX_LIVE

    def forgive(self, address: str) -> None:
        self._crashes.pop(address, None)

    def mourn(self, child: Child, *, may_restart: bool) -> bool:
        """Tell those who depended on a dead actor, and return whether it has been restarted."""
        session = addresses.session_of(child.address)
        if addresses.is_executor(child.address) and not child.leaving:
            processes.end_orphans(child.address)
        if child.address in self._supervisor.children:
            return True  # It was dismissed, and has been asked for again since.
        shared = session == child.address and child.order.role != "main-thread"
        if not shared and child not in self.members(session):
            return False
        if not shared:
            del self.live[session].members[child.address]
        dependants = list(self._supervisor.children.values()) if shared else self.members(session)
        restarted = may_restart and self._restart(child)
        for dependant in dependants:
            self.tell(dependant, PeerLost(child.address, restarted, dependant.heard))
        return restarted

    def _restart(self, child: Child) -> bool:
        rule = shipped.table("roles")[child.order.role]
        if child.leaving or not rule.get("restart"):
            return False
        now = time.monotonic()
        recent = [
            at for at in self._crashes.get(child.address, ()) if now - at < CRASH_WINDOW_SECONDS
        ]
        self._crashes[child.address] = [*recent, now]
        # The start after MAX_CRASHES only records the failure. If even that dies, it is over.
        if len(recent) >= MAX_CRASHES:
            return False
        self.ensure(child.order, restarted=True)
        return True
