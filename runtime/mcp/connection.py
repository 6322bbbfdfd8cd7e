"""Keeping one server connected, and knowing its tools even while it is not."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Tool
from byway.runtime.i18n import say
from byway.runtime.mcp import translate
from byway.runtime.mcp.failures import ServerFailed, SessionExpired, SignInNeeded
from byway.runtime.mcp.messages import Report, State
from byway.runtime.mcp.servers import Server
from byway.runtime.mcp.translate import Json, Names, failure

if TYPE_CHECKING:
    from byway.runtime.mcp.client import Session

FIRST_WAIT_SECONDS = 5.0
RELIST_WAIT_SECONDS = 1.0
RETRY_SECONDS = 30.0


class Connection:
    """Lives in an event loop. `known` is the server's tools when this session last saw it."""

    def __init__(
        self,
        server: Server,
        names: Names,
        known: tuple[Tool, ...] | None = None,
        on_settled: Callable[[], object] = lambda: None,
    ) -> None:
        self.server = server
        self.tools = known or ()
        self.state: State = "starting"
        self.problem = ""
        self.settled = asyncio.Event()  # It is neither connecting nor listing.
        self.due = time.monotonic() + (FIRST_WAIT_SECONDS if known is None else 0)  # For turns.
        self._names = names
        self._on_settled = on_settled
        self._changed = asyncio.Event()
        self._session: Session | None = None
        self._retry_at = 0.0
        self._task = asyncio.create_task(self._live(None))

    def report(self) -> Report:
        signed_in = self._session is not None and self._session.signed_in
        return Report(self.server.name, self.state, self.tools, self.problem, signed_in)

    async def wait(self, seconds: float) -> None:
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.settled.wait(), seconds)

    def revive(self) -> None:
        """Try a server that has ended again, though not one that has only just failed to start."""
        if self._has_ended() and time.monotonic() >= self._retry_at:
            self._reconnect()

    def _has_ended(self) -> bool:
        return self._session.has_ended if self._session else self.settled.is_set()

    def restart(self) -> None:
        """Start afresh because a person asks, so the next turn waits as a first one does."""
        self.state, self.problem = "starting", ""
        self.due = time.monotonic() + FIRST_WAIT_SECONDS
        self._reconnect()

    def _reconnect(self) -> None:
        self._task.cancel()
        self._session = None
        self.settled.clear()
        self._task = asyncio.create_task(self._live(self._task))

    async def close(self) -> None:
        self._task.cancel()
        self._session, self._retry_at = None, math.inf
        await asyncio.wait([self._task])
        self.settled.set()

    async def _live(self, previous: "asyncio.Task[None] | None") -> None:
        if previous:
            await asyncio.wait([previous])  # It may hold a lock or a port.
        if self.server.unset:
            self._fail(ServerFailed(say("mcp.unset", names=", ".join(self.server.unset))), "")
            return
        # In a thread, so that the loop can answer from what it knows meanwhile.
        await asyncio.to_thread(import_module, "byway.runtime.mcp.client")
        from byway.runtime.mcp.client import Session

        session, seconds = Session(self.server, self._note_change), self.server.spec.startup_timeout
        try:
            async with asyncio.timeout(seconds) as limit, session.open():
                await self._list(session)
                limit.reschedule(None)
                await self._follow(session)
        except TimeoutError:
            self._fail(ServerFailed(say("mcp.silent", seconds=f"{seconds:g}")), session.last_words)
        except ServerFailed as error:
            self._fail(error, session.last_words)

    async def _list(self, session: "Session") -> None:
        self._changed.clear()
        self.tools = translate.tools(self.server.name, await session.tools(), self._names)
        self._session, self.state, self.problem = session, "ready", ""
        if not self._changed.is_set():
            self._settle()

    async def _follow(self, session: "Session") -> None:
        while await self._changed.wait():
            try:
                await asyncio.wait_for(self._list(session), self.server.spec.tool_timeout)
            except TimeoutError:
                self._settle()  # It is busy. The old list is the best that there is.

    def _note_change(self) -> None:
        self._changed.set()
        if self._session and self.settled.is_set():
            self.settled.clear()
            self.due = time.monotonic() + RELIST_WAIT_SECONDS

    def _settle(self) -> None:
        self.settled.set()
        self._on_settled()

    def _fail(self, error: ServerFailed, last_words: str) -> None:
        if asyncio.current_task() is not self._task or self._task.cancelling():
            return  # It was told to end.
        self.state = "needs_sign_in" if isinstance(error, SignInNeeded) else "failed"
        # One that ran and then died keeps its tools: the next call starts it again.
        if self._session is None:
            pause = RETRY_SECONDS if self.state == "failed" else 0  # Another session may sign in.
            self.tools, self._retry_at = (), time.monotonic() + pause
        self._session = None
        self.problem = ": ".join(filter(None, (str(error), last_words)))
        self._settle()

    async def call(self, name: str, arguments: Json, progress: Callable[[str], object]) -> Result:
        server, seconds = self.server.name, self.server.spec.tool_timeout
        try:
            async with asyncio.timeout(seconds):
                try:
                    return await self._call(name, arguments, progress)
                except SessionExpired:
                    return await self._call(name, arguments, progress)
        except TimeoutError:
            return failure("timed_out", seconds=f"{seconds:g}")
        except SignInNeeded:
            return failure("needs_sign_in", server=server)
        except ServerFailed as error:
            return failure("failed", server=server, reason=error)

    async def _call(self, name: str, arguments: Json, progress: Callable[[str], object]) -> Result:
        self.revive()
        if self._session is None:
            await self.settled.wait()
        if (session := self._session) is None:
            why = "needs_sign_in" if self.state == "needs_sign_in" else "not_running"
            return failure(why, server=self.server.name)
        if all(tool.name != name for tool in self.tools):
            return failure("gone", name=name)
        try:
            returned = await session.call(self._names.owners[name][1], arguments, progress)
        except SessionExpired:
            if session is self._session:
                self._reconnect()
            raise
        return translate.result(returned)
