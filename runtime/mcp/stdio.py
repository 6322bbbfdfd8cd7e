"""A local server's process, as a transport for the SDK's client.

The SDK's own leaves the server running if its parent is killed, does not say when or why the
server ended, and reads a line of any length.
"""

import asyncio
import contextlib
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import (
    METHOD_NOT_FOUND,
    ErrorData,
    JSONRPCError,
    JSONRPCRequest,
    jsonrpc_message_adapter,
)

from byway.runtime.i18n import say
from byway.runtime.mcp.servers import Server

MAX_MESSAGE_BYTES = 32 << 20
KEPT_STDERR_BYTES = 16_384
SHOWN_STDERR = 400
GRACE_SECONDS = 0.5
PROBE = "server/discover"
PROBE_SECONDS = 2.0
# It leads the server's process group and reads a pipe that only we hold. However we die, the
# read returns, and it ends the group.
WARDEN = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0"

Incoming = SessionMessage | Exception


class LocalServer:
    """One life of a server. `on_end` is called if it stops talking before it is told to."""

    def __init__(self, server: Server, on_end: Callable[[], object]) -> None:
        self.ending = ""  # For the person: how it ended.
        self._server = server
        self._on_end = on_end
        self._stderr = b""

    @property
    def last_words(self) -> str:
        text = self._server.redact(self._stderr.decode(errors="replace"))
        return " ".join(text.split())[-SHOWN_STDERR:]

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        warden = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", WARDEN, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
        )
        try:
            async with self._running(warden.pid) as streams:
                yield streams
        finally:
            _signal(warden.pid, signal.SIGKILL)
            await warden.wait()

    @contextlib.asynccontextmanager
    async def _running(self, group: int) -> AsyncIterator[tuple[Any, Any]]:
        spec = self._server.spec
        process = await asyncio.create_subprocess_exec(
            *(spec.command, *spec.args),
            cwd=spec.cwd,
            env=self._server.inherited | spec.env,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=MAX_MESSAGE_BYTES,
            process_group=group,
        )
        heard, incoming = anyio.create_memory_object_stream[Incoming]()
        outgoing, said = anyio.create_memory_object_stream[SessionMessage]()
        pumps = (
            self._read(process, heard),
            _write(process, said, heard),
            self._keep_stderr(process),
        )
        tasks = [asyncio.create_task(pump) for pump in pumps]
        try:
            yield incoming, outgoing
        finally:
            for task in tasks:
                task.cancel()
            assert process.stdin is not None
            process.stdin.close()
            if not await _exits(process):
                _signal(group, signal.SIGTERM)
                await _exits(process)

    async def _read(self, process: Process, heard: MemoryObjectSendStream[Incoming]) -> None:
        assert process.stdout is not None
        with heard, contextlib.suppress(anyio.BrokenResourceError):
            try:
                async for line in process.stdout:
                    if message := _parse(line):
                        await heard.send(message)
            except ValueError:
                self.ending = say("mcp.too_long", mib=MAX_MESSAGE_BYTES >> 20)
            else:
                key = "mcp.exited" if await _exits(process) else "mcp.closed"
                self.ending = say(key, status=process.returncode)
        self._on_end()

    async def _keep_stderr(self, process: Process) -> None:
        assert process.stderr is not None
        while chunk := await process.stderr.read(1 << 16):
            self._stderr = (self._stderr + chunk)[-KEPT_STDERR_BYTES:]


def _parse(line: bytes) -> SessionMessage | None:
    try:
        text = line.decode("utf-8-sig", errors="replace")
        return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    except ValueError:
        return None  # Many servers print a banner.


async def _write(
    process: Process,
    said: MemoryObjectReceiveStream[SessionMessage],
    heard: MemoryObjectSendStream[Incoming],
) -> None:
    assert process.stdin is not None
    is_first = True
    async for sent in said:
        if is_first and isinstance(probe := sent.message, JSONRPCRequest) and probe.method == PROBE:
            asyncio.get_running_loop().call_later(PROBE_SECONDS, _refuse, probe, heard)
        is_first = False
        line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
        with contextlib.suppress(ConnectionError):  # The reader reports its death.
            process.stdin.write(line.encode() + b"\n")
            await process.stdin.drain()


def _refuse(probe: JSONRPCRequest, heard: MemoryObjectSendStream[Incoming]) -> None:
    """Answer for an older server that ignores the probe, which the SDK would wait 10 s for.

    If the server has answered, this is dropped. If it is merely slow, it refuses the handshake that
    follows, and the SDK probes again.
    """
    error = ErrorData(code=METHOD_NOT_FOUND, message="No answer")
    with contextlib.suppress(
        anyio.WouldBlock, anyio.ClosedResourceError, anyio.BrokenResourceError
    ):
        heard.send_nowait(SessionMessage(JSONRPCError(jsonrpc="2.0", id=probe.id, error=error)))


async def _exits(process: Process) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), GRACE_SECONDS)
    return process.returncode is not None


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, number)
