"""A pykka inbox that is a ZeroMQ socket, so that no thread has to carry messages between them."""

import logging
import os
from collections import deque
from typing import Any

import zmq
from pykka._envelope import Envelope

from byway.runtime import addresses, wire
from byway.runtime.protocol.internal import FromToolHost
from byway.runtime.timers import Timers

log = logging.getLogger(__name__)

# Plain ints: arithmetic on pyzmq's enums costs more than the send itself.
MORE, POLLIN = int(zmq.SNDMORE), int(zmq.POLLIN)


class Delivery(wire.Value, frozen=True):
    """A message from another process. The hub vouches for the sender."""

    sender: str
    message: wire.Message


def open_socket(kind: int) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.sndhwm = socket.rcvhwm = 0  # Both ends are ours, and a dropped message is lost work.
    socket.maxmsgsize = 4 * wire.MAX_MESSAGE_BYTES  # A prompt is stored twice, and escaped.
    socket.linger = 200
    return socket


class Inbox:
    """Takes messages from the hub, from this process's other threads, and from timers."""

    def __init__(self, listener: int) -> None:
        # The hub connects to each actor, through a socket that it made, so nobody claims a name.
        self.socket = open_socket(zmq.DEALER)
        self.socket.use_fd = listener
        self.socket.bind("ipc://inherited")
        self.timers = Timers()
        self.heard = self.sent = 0
        self._local: deque[Envelope[Any]] = deque()
        self._woken, self._wake = os.pipe()
        self._poller = zmq.Poller()
        self._poller.register(self.socket, POLLIN)
        self._poller.register(self._woken, POLLIN)

    def send(self, to: str, payload: bytes) -> None:
        self.sent += 1
        self.socket.send(to.encode(), MORE)
        self.socket.send(payload)

    def put(self, envelope: Envelope[Any], /) -> None:
        self._local.append(envelope)
        os.write(self._wake, b".")

    def empty(self) -> bool:
        return True  # pykka asks only after a stop, to fail waiting `ask`s. We make none.

    def has_mail(self) -> bool:
        return bool(self.socket.getsockopt(zmq.EVENTS) & POLLIN)  # type: ignore[operator]

    def get(self) -> Envelope[Any]:
        while True:
            if due := self.timers.pop_due():
                return Envelope(due)
            ready = self._poller.poll(self.timers.milliseconds_left())
            # The socket goes first, so that an interrupt is never stuck behind a stream.
            if ready and ready[0][0] is self.socket:
                if delivery := self.receive():
                    return Envelope(delivery)
            elif ready:
                os.read(self._woken, 1)
                return self._local.popleft()

    def receive(self) -> Delivery | None:
        sender, payload = self.socket.recv().decode(), self.socket.recv()
        self.heard += 1
        kind = FromToolHost if addresses.is_executor(sender) else wire.Message
        try:
            return Delivery(sender, wire.decode(payload, kind))
        except wire.Malformed as error:
            log.warning("dropped a message from %s: %s", sender, error)
            return None
