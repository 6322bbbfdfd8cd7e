"""One HTTP connection that is kept between requests, and that another thread can cut."""

import contextlib
import http.client
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPResponse

from byway.runtime.i18n import say
from byway.runtime.providers import sse
from byway.runtime.providers.api import Failure, PassingFailure
from byway.runtime.providers.route import Route

CONNECT_SECONDS = 15.0
IDLE_SECONDS = 60.0  # A router may have dropped an older connection without telling either end.
DRAIN_SECONDS = 0.2
BLOCK_BYTES = 1 << 16
MAX_BODY_MIB = 256
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class Transport:
    """It follows no redirect, so headers reach only the host that they were meant for."""

    def __init__(self) -> None:
        self._route: Route | None = None
        self._socket: socket.socket | None = None
        self._http: HTTPConnection | None = None  # Once the socket is ready for requests.
        self._idle_since = 0.0
        self.is_cancelled = False

    @contextlib.contextmanager
    def request(
        self,
        route: Route,
        path: str,
        headers: dict[str, str],
        body: bytes | None,
        seconds: float,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Iterator[Iterator[bytes]]:
        """POST the body, or GET if there is none, and give the blocks of a good response.

        `seconds` is the longest silence. Whatever goes wrong is raised as a Failure.
        """
        if route != self._route or time.monotonic() - self._idle_since > IDLE_SECONDS:
            self.close()
        self._route = route

        def send() -> HTTPResponse:
            connection = self._http or self._connect(route, min(seconds, CONNECT_SECONDS))
            connection.sock.settimeout(seconds)
            method = "GET" if body is None else "POST"
            # A server may answer, with 413 say, and hang up before it has read the body.
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                connection.request(method, route.target(path), body, route.headers() | headers)
            on_sent()
            return connection.getresponse()

        try:
            with self._on_a_live_connection(send) as response:
                if response.status != http.HTTPStatus.OK:
                    received = {name.lower(): value for name, value in response.getheaders()}
                    raise Failure(sse.parse(response.read(BLOCK_BYTES)), response.status, received)
                yield _blocks(response)
                self._drain(response)
        except BaseException as error:
            connected = self._http is not None
            self.close()
            if isinstance(error, NETWORK_ERRORS):
                raise _failure(error, route, seconds, connected) from None
            raise

    def cancel(self) -> None:
        """From any thread, end the request now and refuse later ones."""
        self.is_cancelled = True
        if connected := self._socket:
            # Closing would not wake a blocked reader, and SSLSocket's own shutdown would let a
            # writer go on in plain text.
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connected, socket.SHUT_RDWR)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = self._http = None

    def _on_a_live_connection(self, send: Callable[[], HTTPResponse]) -> HTTPResponse:
        if self._http:
            try:
                return send()
            except (ConnectionError, ssl.SSLError):
                self.close()  # The server had closed it while it was idle.
        return send()

    def _connect(self, route: Route, seconds: float) -> HTTPConnection:
        connected = self._dial(route.first_hop, seconds)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if route.secure:
            if route.proxy:
                _tunnel(connected, route)
            connected = route.tls().wrap_socket(
                connected, server_hostname=route.host, do_handshake_on_connect=False
            )
            self._adopt(connected)
            connected.do_handshake()
        self._http = HTTPConnection(route.host, route.port)
        self._http.sock = connected
        return self._http

    def _dial(self, address: tuple[str, int], seconds: float) -> socket.socket:
        """Like `socket.create_connection`, which would hide the socket from `cancel`."""
        failure = OSError()
        host, port = address
        # Given bytes, it does not import the IDNA codec.
        for family, kind, protocol, _, found in socket.getaddrinfo(
            host.encode(), port, type=socket.SOCK_STREAM
        ):
            try:
                self._adopt(attempt := socket.socket(family, kind, protocol))
                attempt.settimeout(seconds)
                attempt.connect(found)
                self._adopt(attempt)
            except OSError as error:
                failure = error
                self.close()
            else:
                return attempt
        raise failure

    def _adopt(self, connected: socket.socket) -> None:
        self._socket = connected
        if self.is_cancelled:  # Checked second, so that no cancel falls between the two.
            raise ConnectionAbortedError

    def _drain(self, response: HTTPResponse) -> None:
        """Read the response's last bytes, or the connection could not be used again."""
        with contextlib.suppress(*NETWORK_ERRORS):
            if self._socket and not response.will_close:
                self._socket.settimeout(DRAIN_SECONDS)
                if not response.read(1):
                    self._idle_since = time.monotonic()
                    return
        self.close()


def _blocks(response: HTTPResponse) -> Iterator[bytes]:
    left = MAX_BODY_MIB << 20
    while block := response.read1(BLOCK_BYTES):
        if (left := left - len(block)) < 0:
            raise Failure(say("model.endless", mib=MAX_BODY_MIB), own=True)
        yield block


def _tunnel(connected: socket.socket, route: Route) -> None:
    connected.sendall(route.tunnel_request())
    with HTTPResponse(connected, method="CONNECT") as response:
        response.begin()
    if response.status != http.HTTPStatus.OK:
        kind = PassingFailure if response.status >= 500 else Failure
        answer = f"{response.status} {response.reason}"
        raise kind(say("model.proxy_refused", url=route.label, answer=answer), own=True)


def _failure(error: Exception, route: Route, seconds: float, connected: bool) -> Failure:
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if isinstance(error, ssl.SSLCertVerificationError):
        text = say("model.bad_certificate", url=route.label, error=error.verify_message)
        return Failure(text, own=True)
    if not connected:
        text = say("model.unreachable", url=route.label, error=reason)
    elif isinstance(error, TimeoutError):
        text = say("model.stalled", url=route.label, seconds=seconds)
    else:
        text = say("model.broke_off", url=route.label)
    return PassingFailure(text, own=True)
