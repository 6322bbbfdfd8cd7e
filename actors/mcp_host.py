"""The mcp-host: a session's connections to MCP servers, shared by main, its side and sub-agents.

The SDK is asynchronous, so the pool lives in an event loop in a thread of its own. The actor only
hands it coroutines.
"""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec.structs import replace

from byway.actors.base import as_refusal
from byway.actors.inbox import Inbox
from byway.actors.tool_host import ToolHost
from byway.runtime import i18n, paths
from byway.runtime.conversation.signals import Result
from byway.runtime.errors import Refusal
from byway.runtime.mcp import messages as m
from byway.runtime.mcp.pool import Pool
from byway.runtime.protocol.internal import Declined, Question, Response, RunTool, Start
from byway.runtime.timers import Timer

if TYPE_CHECKING:
    from byway.runtime.mcp.sign_in import SignIn

KEEP_SECONDS = 600.0  # A server may hold state, such as a browser's page, between calls.
CLOSE_SECONDS = 1.5
MAX_PROGRESS_LINES = 200
MAX_PROGRESS_WIDTH = 200

T = TypeVar("T")
Q = TypeVar("Q", bound=Question)


class McpHost(ToolHost):
    """One per session, started on first need."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._pool = Pool(os.path.join(paths.session_dir(self.session), "mcp-tools.json"))
        self._running: dict[tuple[str, str], Future[Result]] = {}  # By owner and key.
        self._sign_ins: dict[str, tuple[SignIn, asyncio.Task[str]]] = {}  # The loop's.
        self._keeping: Timer | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._serve(m.SurveyServers, self._survey)
        self._serve(m.BeginSignIn, self._begin_sign_in)
        self._serve(m.AwaitSignIn, self._await_sign_in)
        self._serve(m.SignOut, self._sign_out)
        if start.arguments:  # Its predecessor died in the middle of a turn.
            orders = msgspec.convert(start.arguments, m.Orders)
            i18n.use(orders.locale)
            self._loop.call_soon_threadsafe(
                lambda: self._pool.follow(orders.servers, in_charge=True)
            )

    def _launch(
        self,
        work: Coroutine[Any, Any, T],
        done: Callable[[T], object] = lambda _: None,
        failed: Callable[[Refusal], object] = lambda _: None,
    ) -> Future[T]:
        """Like `background`, for a coroutine. The session is not parked while any is running."""

        def report(future: Future[T]) -> None:
            self.jobs -= 1
            if not future.cancelled():
                try:
                    result = future.result()
                except Exception as error:  # noqa: BLE001 - one fault must not end every server
                    failed(as_refusal(error))
                else:
                    done(result)

        self.jobs += 1
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(lambda _: self.soon(lambda: report(future)))
        return future

    def _serve(
        self, kind: type[Q], answer: Callable[[Q, str], Coroutine[Any, Any, Response]]
    ) -> None:
        def handle(question: Q, sender: str) -> None:
            def reply(response: Response) -> None:
                self.send(sender, replace(response, ticket=question.ticket))
                self._launch(self._quiet())

            self._launch(answer(question, sender), reply, lambda error: reply(Declined(str(error))))

        self.on(kind, handle)

    async def _quiet(self) -> None:
        """Outlast a sign-in, and a slow start: parked, the session would never learn the tools."""
        await asyncio.gather(*(task for _, task in self._sign_ins.values()))
        await self._pool.settled()

    def settle(self) -> None:
        self.set_busy(bool(self.jobs or self._keeping))

    def on_stop(self) -> None:
        with contextlib.suppress(TimeoutError):  # What is left, its warden ends.
            asyncio.run_coroutine_threadsafe(self._pool.close(), self._loop).result(CLOSE_SECONDS)

    # Calls

    def start_call(self, owner: str, request: RunTool) -> None:
        key, lines = request.key, iter(range(MAX_PROGRESS_LINES))

        def progress(text: str) -> None:
            if next(lines, None) is not None:
                self.soon(lambda: self.printed(owner, key, text[:MAX_PROGRESS_WIDTH] + "\n"))

        def finish(result: Result) -> None:
            self._running.pop((owner, key), None)
            self.returned(owner, key, result)
            self._keep()

        self._keep()
        self._running[owner, key] = self._launch(
            self._pool.call(request.call, progress),
            finish,
            lambda error: finish(Result(str(error), ok=False)),
        )

    def cancel_calls(self, owner: str, *, leftovers: bool) -> None:
        for call in [call for call in self._running if call[0] == owner]:
            self._running.pop(call).cancel()

    def _keep(self) -> None:
        if self._keeping:
            self._keeping.cancel()
        self._keeping = self.after(KEEP_SECONDS, self._let_go)

    def _let_go(self) -> None:
        self._keeping = None

    # Questions, answered in the loop

    async def _survey(self, question: m.SurveyServers, sender: str) -> Response:
        i18n.use(question.orders.locale)
        return await self._pool.survey(question, in_charge=sender == self.session)

    async def _begin_sign_in(self, question: m.BeginSignIn, _sender: str) -> Response:
        from byway.runtime.mcp.sign_in import SignIn

        async def finish() -> str:
            outcome = await flow.finish()
            if flow.succeeded:
                self._pool.restart(flow.server)
            return outcome

        i18n.use(question.locale)
        if earlier := self._sign_ins.get(question.server.name):
            earlier[0].abandon()
        flow = SignIn(question.server)
        if url := await flow.begin():
            self._sign_ins[flow.server.name] = (flow, asyncio.create_task(finish()))
        else:
            self._pool.restart(flow.server)  # The person may have signed in from another session.
        return m.SignInBegan(url)

    async def _await_sign_in(self, question: m.AwaitSignIn, _sender: str) -> Response:
        pending = self._sign_ins.get(question.name)
        return m.AccessChanged(await pending[1] if pending else "")

    async def _sign_out(self, question: m.SignOut, _sender: str) -> Response:
        from byway.runtime.mcp.sign_in import sign_out

        text = await sign_out(question.server)
        self._pool.restart(question.server)
        return m.AccessChanged(text)
