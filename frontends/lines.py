"""Messages over a stream socket, one to a line."""

import contextlib
import select
import socket

from byway.runtime import wire
from byway.runtime.protocol.replies import Notice


class Lines:
    """A connection to the hub."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self._incoming = bytearray()

    def send(self, message: wire.Message) -> None:
        with contextlib.suppress(ConnectionError):  # The next read finds out.
            self.link.sendall(wire.encode(message) + b"\n")

    def wait(self, timeout: float | None) -> bool:
        """Return whether there is something to read, within so many seconds."""
        poll = select.poll()  # Unlike select, it takes a descriptor of any number.
        poll.register(self.link, select.POLLIN)
        return bool(poll.poll(None if timeout is None else timeout * 1000))

    def read(self, timeout: float | None = None) -> list[Notice]:
        """Return what one read completes, which may be nothing. Raises EOFError at the end."""
        if timeout is not None and not self.wait(timeout):
            return []
        try:
            data = self.link.recv(1 << 18)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        self._incoming += data
        if b"\n" not in data:
            return []
        *lines, self._incoming = self._incoming.split(b"\n")
        return [wire.decode(bytes(line), Notice) for line in lines]
