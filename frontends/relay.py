"""Carrying the protocol between two streams, for the bridge and for a link that is redialled."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterable
from functools import partial

from byway.runtime.protocol.replies import Notice

CHUNK_BYTES = 1 << 16


class Bridged(Notice, frozen=True):
    """The bridge's first line: which Byway this is, and the folder that it was asked for."""

    protocol: int
    version: str
    cwd: str


def chunks(link: socket.socket) -> Iterable[bytes]:
    return iter(partial(link.recv, CHUNK_BYTES), b"")


def relay(requests: Iterable[bytes], link: socket.socket, write: Callable[[bytes], object]) -> None:
    """Send `requests` up the link and write what comes down, until the link ends."""

    def send_requests() -> None:
        with contextlib.suppress(OSError):
            for data in requests:
                link.sendall(data)
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_WR)

    threading.Thread(target=send_requests, daemon=True).start()
    with contextlib.suppress(OSError):
        for data in chunks(link):
            write(data)
