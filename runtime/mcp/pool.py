"""A session's connections, and its memory of their tools."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Container

import msgspec

from byway.runtime import paths, wire
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Call, Tool
from byway.runtime.mcp.connection import FIRST_WAIT_SECONDS, Connection
from byway.runtime.mcp.messages import Report, ServersSurveyed, SurveyServers
from byway.runtime.mcp.servers import Server
from byway.runtime.mcp.translate import Names, failure


class Recollection(wire.Value, frozen=True):
    """Lets a revived session offer the same tools at once, while its servers start."""

    tools: dict[str, tuple[Tool, ...]] = {}  # By the server's fingerprint.
    owners: dict[str, tuple[str, str]] = {}


class Pool:
    """Lives in an event loop."""

    def __init__(self, memory_file: str) -> None:
        self.connections: dict[str, Connection] = {}
        self._file = memory_file
        self._saved = _recall(memory_file)
        # Commands alone create no session, so they must leave no file.
        self._may_save = bool(self._saved.tools)
        self._names = Names(dict(self._saved.owners))
        self._told: dict[str, tuple[str, str]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def follow(
        self, servers: tuple[Server, ...], *, in_charge: bool, only: Container[str] | None = None
    ) -> None:
        """Start what is missing. Only main replaces or ends a server, which others may be using."""
        wanted = {server.name: server for server in servers}
        for name, connection in list(self.connections.items()):
            may_end = in_charge and (only is None or name in only)
            if may_end and not _still_serves(connection.server, wanted.get(name)):
                task = asyncio.create_task(self.connections.pop(name).close())
                self._closing.add(task)
                task.add_done_callback(self._closing.discard)
        for name, server in wanted.items():
            if name in self.connections:
                self.connections[name].revive()
            else:
                known = self._saved.tools.get(server.fingerprint)
                self.connections[name] = Connection(server, self._names, known, self._save)

    def restart(self, server: Server) -> None:
        connection = self.connections.get(server.name)
        if connection and connection.server.fingerprint == server.fingerprint:
            connection.server = server  # What it inherits may have been mended.
            connection.restart()

    async def survey(self, question: SurveyServers, *, in_charge: bool) -> ServersSurveyed:
        servers = question.orders.servers
        self.follow(servers, in_charge=in_charge, only=question.only)
        for server in servers:
            if server.name in question.restart:
                self.restart(server)
        connections = [self.connections[server.name] for server in servers]
        until = time.monotonic() + FIRST_WAIT_SECONDS
        for connection in connections:
            await connection.wait(
                (connection.due if question.for_turn else until) - time.monotonic()
            )
        self._may_save |= question.for_turn
        self._save()
        reports = tuple(connection.report() for connection in connections)
        return ServersSurveyed(reports, tuple(r.name for r in reports if self._is_news(r)))

    def _is_news(self, report: Report) -> bool:
        """Whether the server's tools are missing, for a reason that has not been reported yet."""
        told, self._told[report.name] = self._told.get(report.name), (report.state, report.problem)
        return report.state != "ready" and not report.tools and told != self._told[report.name]

    async def settled(self) -> None:
        for connection in list(self.connections.values()):
            await connection.wait(connection.server.spec.startup_timeout)

    async def call(self, call: Call, progress: Callable[[str], object]) -> Result:
        server, _tool = self._names.owners.get(call.name, ("", ""))
        if server not in self.connections:
            return failure("gone", name=call.name)
        return await self.connections[server].call(call.name, arguments_of(call), progress)

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *(c.close() for c in self.connections.values()))

    def _save(self) -> None:
        tools = {c.server.fingerprint: c.tools for c in self.connections.values()}
        if self._may_save and tools != self._saved.tools:
            self._saved = Recollection(tools, dict(self._names.owners))
            with contextlib.suppress(OSError):  # Without it, a revived session waits once more.
                paths.write_private(self._file, wire.dumps(self._saved))


def _still_serves(running: Server, wanted: Server | None) -> bool:
    if wanted is None:
        return False
    if wanted.unset and not running.unset:
        return True  # A frontend that lacks the key does not take the server from one that has it.
    return (wanted.fingerprint, wanted.unset) == (running.fingerprint, running.unset)


def _recall(path: str) -> Recollection:
    with contextlib.suppress(OSError, msgspec.DecodeError), open(path, "rb") as file:
        return msgspec.json.decode(file.read(), type=Recollection)
    return Recollection()
