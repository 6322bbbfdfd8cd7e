"""One conversation with one server, through the official SDK, which takes long to import."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from byway import __version__
from byway.runtime.i18n import say
from byway.runtime.mcp import access
from byway.runtime.mcp.failures import ServerFailed, SessionExpired, SignInNeeded
from byway.runtime.mcp.servers import NETWORK_VARIABLES, Server
from byway.runtime.mcp.stdio import MAX_MESSAGE_BYTES, LocalServer
from byway.runtime.mcp.translate import Json

MAX_TOOLS = 1_000
MAX_REASON = 2_000
CONNECT_SECONDS = 30.0
LISTEN_AGAIN_SECONDS = 5.0

# These log what servers send, and addresses that may hold keys.
for _name in ("mcp", "client", "httpx2", "asyncio"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Session:
    """Raises only ServerFailed. `on_change` is called when the tools change or the server ends."""

    def __init__(self, server: Server, on_change: Callable[[], object] = lambda: None) -> None:
        self.signed_in = False
        self._server = server
        self._on_change = on_change
        self._local = LocalServer(server, on_change) if server.spec.command else None
        self._http_status = 0  # Of the latest request, if it failed.
        self._lost = False
        self._client: Client

    @property
    def has_ended(self) -> bool:
        return self._lost or bool(self._local and self._local.ending)

    @property
    def last_words(self) -> str:
        return self._local.last_words if self._local else ""

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        with self.explained():
            async with contextlib.AsyncExitStack() as stack:
                self._client = await self._connect(stack)
                listener = asyncio.create_task(self._listen())
                stack.callback(listener.cancel)
                yield

    async def _connect(self, stack: contextlib.AsyncExitStack) -> Client:
        if self._local is None:
            return await stack.enter_async_context(self._new(await self._remote(stack), "auto"))
        try:
            return await stack.enter_async_context(self._new(self._local.transport(), "auto"))
        except (MCPError, ExceptionGroup):
            if not self._local.ending:
                raise
        # Some older servers exit on any opening but the handshake.
        self._local = LocalServer(self._server, self._on_change)
        return await stack.enter_async_context(self._new(self._local.transport(), "legacy"))

    def _new(self, transport: Any, mode: str) -> Client:
        return Client(
            transport,
            mode=mode,
            message_handler=self._notified,
            client_info=types.Implementation(name="byway", version=__version__),
            cache=None,
            validate_tool_results=False,  # The call has run, so the model should see what it gave.
        )

    async def _remote(self, stack: contextlib.AsyncExitStack) -> Any:
        spec, inherited = self._server.spec, self._server.inherited
        # The daemon has no proxy settings of its own, and the SDK's clients read them from here.
        os.environ.update({key: inherited[key] for key in NETWORK_VARIABLES if key in inherited})
        if auth := access.auth_for(self._server):
            self.signed_in = (await auth.status()).state != "not_authorized"
        if spec.type == "sse":
            return sse_client(
                spec.url, spec.headers, auth=auth, max_sse_event_size=MAX_MESSAGE_BYTES
            )
        http = httpx2.AsyncClient(
            headers=spec.headers,
            auth=auth,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            event_hooks={"response": [self._note_status]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(
            spec.url,
            http_client=http,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_status = response.status_code if response.is_error else 0

    async def _notified(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()

    async def _listen(self) -> None:
        """In the current protocol, a server reports changes only to those who ask."""
        tools = self._client.server_capabilities.tools
        with contextlib.suppress(ListenNotSupportedError, MCPError):
            while tools and tools.list_changed:
                with contextlib.suppress(SubscriptionLost):
                    async with self._client.listen(tools_list_changed=True) as changes:
                        self._on_change()  # One may have come before we were listening.
                        async for _change in changes:
                            self._on_change()
                        return
                await asyncio.sleep(LISTEN_AGAIN_SECONDS)

    async def tools(self) -> list[Json]:
        found: list[Json] = []
        cursors: list[str | None] = [None]
        with self.explained():
            while True:
                try:
                    page = await self._client.list_tools(cursor=cursors[-1])
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND and not self._http_status:
                        return []  # It offers only prompts or resources.
                    raise
                found += map(_json, page.tools)
                if max(len(found), len(cursors)) > MAX_TOOLS:
                    raise ServerFailed(say("mcp.too_many_tools", limit=MAX_TOOLS))
                if page.next_cursor is None or page.next_cursor in cursors:
                    return found
                cursors.append(page.next_cursor)

    async def call(self, tool: str, arguments: Json, show: Callable[[str], object]) -> Json:
        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            show(message or (f"{progress:g}/{total:g}" if total else f"{progress:g}"))

        with self.explained():
            return _json(await self._client.call_tool(tool, arguments, None, progressed))

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - a server can make the SDK raise anything
            raise self._explain(_cause(error)) from None

    def _explain(self, error: BaseException) -> ServerFailed:
        if isinstance(error, ServerFailed):
            return error
        if isinstance(error, AuthorizationRequiredError):
            if error.challenge:
                access.keep_challenge(self._server, error.challenge)
            return SignInNeeded()
        # After a restart, many servers answer an unknown session with 400 and not with 404.
        self._lost |= isinstance(error, ConnectionClosedError) or self._http_status == 400
        reason = str(error) or type(error).__name__
        if self._local and self._local.ending:
            reason = self._local.ending
        elif self._local and isinstance(error, OSError):
            reason = f"{error.filename or self._server.spec.command}: {error.strerror}"
        elif self._http_status:
            reason = f"HTTP {self._http_status}: {reason}"
        kind = SessionExpired if isinstance(error, SessionNotFoundError) else ServerFailed
        return kind(self._server.redact(reason)[:MAX_REASON])


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _json(model: types.Tool | types.CallToolResult) -> Json:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)
