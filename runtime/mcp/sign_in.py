"""An OAuth sign-in: the page for the person to open, and the port that their browser returns to."""

import asyncio
import contextlib
from urllib.parse import parse_qsl, urlsplit

from mcp.client.oauth import OAuthError, PreRegistrationRequiredError, UserAuth

from byway.runtime import addresses
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import access
from byway.runtime.mcp.client import Session
from byway.runtime.mcp.failures import ServerFailed, SignInNeeded
from byway.runtime.mcp.messages import PASTED_HEADER
from byway.runtime.mcp.servers import Server

PATIENCE_SECONDS = 600.0
REQUEST_SECONDS = 10.0


def _auth(server: Server) -> UserAuth:
    if auth := access.auth_for(server):
        return auth
    raise Refusal(say("app.not_oauth", name=server.name))


def _refusal(server: Server, error: Exception) -> Refusal:
    reason = server.redact(str(error) or type(error).__name__)
    return Refusal(say("app.failed", name=server.name, reason=reason))


async def sign_out(server: Server) -> str:
    auth = _auth(server)
    try:
        if (await auth.status()).state == "not_authorized":
            raise Refusal(say("app.not_signed_in", name=server.name))
        revoked = await auth.delete_tokens()
    except OAuthError as error:
        raise _refusal(server, error) from None
    access.keep_challenge(server, None)
    return say("app.revoked" if revoked else "app.signed_out", name=server.name)


class SignIn:
    """`begin`, then `finish`, which always closes the port."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.succeeded = False
        self._auth = _auth(server)
        self._id = addresses.new_id()
        self._outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._listener: asyncio.Server | None = None
        self._origin = self._state = ""

    async def begin(self) -> str:
        """Return the page to open, or nothing if the tokens that we have will do."""
        try:
            async with asyncio.timeout(self.server.spec.startup_timeout):
                return "" if await self._has_access() else await self._start()
        except PreRegistrationRequiredError as error:
            values = {"issuer": error.issuer, "redirect": error.redirect_uri}
            failed = Refusal(say("app.register", name=self.server.name, **values))
        except (OAuthError, ServerFailed, OSError) as error:
            failed = _refusal(self.server, error)
        self.abandon()
        raise failed

    async def _has_access(self) -> bool:
        session = Session(self.server)
        lacked = access.kept_challenge(self.server)
        with contextlib.suppress(SignInNeeded):  # Which keeps the server's challenge.
            async with session.open():
                await session.tools()
            return session.signed_in and lacked is None
        return False

    async def _start(self) -> str:
        port = self.server.spec.oauth.callback_port
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", port)
        self._origin = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        request = await self._auth.start_authorization(
            access.kept_challenge(self.server),
            session_id=self._id,
            redirect_uri=f"{self._origin}/byway/{{issuer_hash}}/callback",
        )
        self._state = request.state
        return request.url

    async def finish(self) -> str:
        """Wait for the browser, and return what the person has yet to be told."""
        try:
            return await asyncio.wait_for(self._outcome, PATIENCE_SECONDS)
        except TimeoutError:
            return say("app.expired", name=self.server.name)
        finally:
            self.abandon()

    def abandon(self) -> None:
        if self._listener:
            self._listener.close()
        if not self._outcome.done():
            self._outcome.set_result("")

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        broken = (OSError, EOFError, ValueError, IndexError, asyncio.LimitOverrunError)
        with contextlib.closing(writer), contextlib.suppress(*broken):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), REQUEST_SECONDS)
            target = head.decode("latin-1").split(" ")[1]
            # Anything else that finds this port, such as a request for an icon, changes nothing.
            is_ours = ("state", self._state) in parse_qsl(urlsplit(target).query)
            status, text = await self._exchange(target) if is_ours else (404, say("app.stale"))
            headers = "Content-Type: text/plain; charset=utf-8\r\nConnection: close"
            writer.write(f"HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{text}".encode())
            if is_ours and not self._outcome.done():
                self._outcome.set_result("" if PASTED_HEADER.encode() in head else text)
            await writer.drain()

    async def _exchange(self, target: str) -> tuple[int, str]:
        try:
            await self._auth.finish_authorization(self._origin + target, session_id=self._id)
        except OAuthError as error:
            return 400, str(_refusal(self.server, error))
        access.keep_challenge(self.server, None)
        self.succeeded = True
        return 200, say("app.signed_in", name=self.server.name)
