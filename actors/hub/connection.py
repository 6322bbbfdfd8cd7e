"""One frontend's connection: lines of JSON on a Unix socket."""

import socket
from collections.abc import Callable

from byway.actors.hub.loop import Loop
from byway.runtime import i18n, wire
from byway.runtime.protocol.replies import Notice, Refused, Resync
from byway.runtime.protocol.requests import Hello

MAX_BACKLOG_BYTES = 1 << 20
UPDATE = b'{"type":"update"'


class Connection:
    """Never blocks. A frontend that stops reading misses updates, and is then told to resync."""

    def __init__(
        self,
        loop: Loop,
        link: socket.socket,
        on_line: Callable[["Connection", bytes], None],
        on_closed: Callable[["Connection"], None],
    ) -> None:
        self.hello: Hello | None = None
        self.compatible = False
        self.sessions: set[str] = set()  # Those that it has addressed.
        self._loop, self._link = loop, link
        self._on_line, self._on_closed = on_line, on_closed
        self._incoming, self._backlog = bytearray(), bytearray()
        self._behind = self._closed = False
        link.setblocking(False)
        loop.watch(link, self._serve)

    def notify(self, notice: Notice) -> None:
        self.send(wire.encode(notice))

    def refuse(self, request_id: str, key: str, exit_status: int = 1, **values: object) -> None:
        self.notify(Refused(self.say(key, **values), exit_status, id=request_id))

    def say(self, key: str, **values: object) -> str:
        i18n.use(self.hello.locale if self.hello else "en")
        return i18n.say(key, **values)

    def send(self, line: bytes) -> None:
        if line.startswith(UPDATE) and (self._behind or len(self._backlog) > MAX_BACKLOG_BYTES):
            self._behind = True
        elif not self._closed:
            was_empty = not self._backlog
            self._backlog += line + b"\n"
            if was_empty and not self._write():
                self._loop.watch(self._link, self._serve, writable=True)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._loop.close(self._link)
            self._on_closed(self)

    def _serve(self) -> None:
        if self._backlog and self._write():
            self._loop.watch(self._link, self._serve)
            if self._behind:
                self._behind = False
                self.notify(Resync())
        self._read()

    def _write(self) -> bool:
        """Write what the socket will take, and return whether that was everything."""
        try:
            del self._backlog[: self._link.send(self._backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self._backlog.clear()  # It has gone, but what it sent is still to be read.
        return not self._backlog

    def _read(self) -> None:
        try:
            data = self._link.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._incoming += data
        if b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                if line.strip() and not self._closed:
                    self._on_line(self, bytes(line))
        if len(self._incoming) > wire.MAX_MESSAGE_BYTES:
            self.refuse("", "daemon.too_large", 2, mib=wire.MAX_MESSAGE_BYTES >> 20)
            self.close()
        elif not data:
            self.close()
