"""`byway acp`: the methods of the Agent Client Protocol, each a few requests to the daemon."""

import asyncio
import contextlib
import datetime
import json
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, cast

import acp
from acp import schema

from byway import __version__
from byway.frontends import sessions
from byway.frontends.acp.prompts import message_of
from byway.frontends.acp.session import EditorSession
from byway.frontends.cli.options import Options
from byway.frontends.client import FROM_NOW, Client
from byway.frontends.place import place
from byway.runtime import addresses, shipped
from byway.runtime.environment import EDITOR_SERVERS
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done, Summary
from byway.runtime.protocol.requests import Complete

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002

Servers = Sequence[Any] | None


def serve(options: Options) -> int:
    asyncio.run(_serve(Agent(options)))
    return 0


async def _serve(agent: "Agent") -> None:
    try:
        # The SDK answers "method not found" for the optional methods that are left out.
        await acp.run_agent(cast(acp.Agent, agent))
    finally:
        await agent.close()


class Agent:
    """When the editor goes, its sessions stay, and their turns go on."""

    _editor: acp.Client

    def __init__(self, options: Options) -> None:
        self._options = options
        self._sessions: dict[str, EditorSession] = {}
        self._given: dict[str, tuple[str, Servers]] = {}  # The editor's folder and servers.
        self._announcing: set[asyncio.Task[None]] = set()

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def close(self) -> None:
        for session in list(self._sessions):
            await self.close_session(session)

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            agent_info=schema.Implementation(name="byway", title="Byway", version=__version__),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.NewSessionResponse:
        thread = addresses.new_id()
        modes = await self._open(thread, cwd, mcp_servers, FROM_NOW, is_new=True)
        return schema.NewSessionResponse(session_id=thread, modes=modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        return schema.LoadSessionResponse(modes=await self._open(session_id, cwd, mcp_servers, 0))

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        modes = await self._open(session_id, cwd, mcp_servers, FROM_NOW)
        return schema.ResumeSessionResponse(modes=modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        def listed() -> tuple[Summary, ...]:
            where = place(self._options.host, self._options.cd or cwd)
            with contextlib.closing(where.client(watch=True)) as client:
                return sessions.listed(client, cwd and where.cwd)

        with _as_request_error():
            found = await asyncio.to_thread(listed)
        # The editor gets its own name for the folder back, which may be a link to the real one.
        return schema.ListSessionsResponse(sessions=[_info(s, cwd or s.cwd) for s in found])

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            del self._given[session_id]
            await session.close()
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        async with self._session(session_id) as session:
            await session.command(f"/collab {mode_id}")
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        async with self._session(session_id) as session:
            return schema.PromptResponse(stop_reason=await session.prompt(message_of(prompt)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    @contextlib.asynccontextmanager
    async def _session(self, session_id: str) -> AsyncIterator[EditorSession]:
        if (session := self._sessions.get(session_id)) is None:
            raise _unknown(session_id)
        if session.is_broken:  # After `daemon stop`, the next prompt starts a daemon again.
            await self._open(session_id, *self._given[session_id], FROM_NOW, is_new=True)
        with _as_request_error():
            yield self._sessions[session_id]

    async def _open(
        self, thread: str, cwd: str, servers: Servers, after: int, *, is_new: bool = False
    ) -> schema.SessionModeState:
        if not addresses.is_thread(thread) or addresses.session_of(thread) != thread:
            raise _unknown(thread)
        with _as_request_error():
            folder, client = await asyncio.to_thread(self._connect, cwd, servers)
        session = EditorSession(self._editor, client, thread, folder)
        try:
            with _as_request_error(INVALID_PARAMS if is_new else NOT_FOUND):
                await session.attach(after, folder if is_new else "")
            with _as_request_error():
                modes = await _modes(session)
        except BaseException:
            await session.close()
            raise
        await self.close_session(thread)
        self._sessions[thread], self._given[thread] = session, (cwd, servers)
        # A round trip later, so that the editor has had our answer and knows the session.
        task = asyncio.create_task(_announce_commands(session))
        self._announcing.add(task)
        task.add_done_callback(self._announcing.discard)
        return modes

    def _connect(self, cwd: str, servers: Servers) -> tuple[str, Client]:
        where = place(self._options.host, self._options.cd or cwd)
        folder = where.cwd
        client = where.client(env={**os.environ, EDITOR_SERVERS: _mcp_json(servers or ())})
        client.flags = self._options.flags
        return folder, client


def _mcp_json(servers: Sequence[Any]) -> str:
    """Write the editor's servers in the form of .mcp.json."""
    table: dict[str, Any] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            table[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            table[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return json.dumps({"mcpServers": table}) if table else ""


async def _modes(session: EditorSession) -> schema.SessionModeState:
    try:
        choices = (await session.command("/collab")).choices
    except Misuse:
        choices = ()  # A broken configuration must not keep a session from being read.
    modes = [
        schema.SessionMode(
            id=choice.value.split()[-1], name=choice.label, description=choice.detail
        )
        for choice in choices
    ]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=modes)


async def _announce_commands(session: EditorSession) -> None:
    table = shipped.table("commands")
    with contextlib.suppress(Refusal, ConnectionError):
        commands = []
        for choice in (await session.call(Complete(session.id, "/"), Done)).choices:
            name, hint = choice.value.strip("/ "), choice.label.partition(" ")[2]
            if not table.get(name, {}).get("terminal"):
                command = {"name": name, "description": choice.detail}
                given = {"input": {"hint": hint}} if hint else {}
                commands.append(schema.AvailableCommand.model_validate(command | given))
        await session.show(
            schema.AvailableCommandsUpdate(
                session_update="available_commands_update", available_commands=commands
            )
        )


def _info(summary: Summary, cwd: str) -> schema.SessionInfo:
    updated = datetime.datetime.fromtimestamp(summary.updated, datetime.UTC).isoformat()
    return schema.SessionInfo(
        session_id=summary.id, cwd=cwd, title=summary.name, updated_at=updated
    )


def _unknown(session_id: str) -> acp.RequestError:
    return acp.RequestError(NOT_FOUND, say("session.unknown", query=session_id))


@contextlib.contextmanager
def _as_request_error(misuse_code: int = INVALID_PARAMS) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        code = misuse_code if isinstance(refusal, Misuse) else INTERNAL_ERROR
        raise acp.RequestError(code, str(refusal)) from None
