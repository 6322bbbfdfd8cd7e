"""The hub's event loop."""

import selectors
import socket
from collections.abc import Callable

import zmq

from byway.runtime.timers import Action, Timers


class Loop:
    """Waits on one ZeroMQ socket, any number of plain ones, and timers."""

    def __init__(self) -> None:
        self.timers = Timers()
        self.running = True
        self._selector = selectors.DefaultSelector()

    def watch(self, source: socket.socket, action: Action, *, writable: bool = False) -> None:
        """Call `action` when the socket can be read, or also written."""
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writable else 0)
        known = source in self._selector.get_map()
        (self._selector.modify if known else self._selector.register)(source, events, action)

    def close(self, source: socket.socket) -> None:
        self._selector.unregister(source)
        source.close()

    def run(self, router: zmq.Socket[bytes], on_mail: Callable[[], None]) -> None:
        # zmq_poll scans its whole list on every call, so the plain sockets hide behind one entry.
        poller = zmq.Poller()
        poller.register(router, zmq.POLLIN)
        poller.register(self._selector.fileno(), zmq.POLLIN)
        while self.running:
            for source, _ in poller.poll(self.timers.milliseconds_left()):
                if source is router:
                    on_mail()
                    continue
                for key, _ in self._selector.select(0):
                    if self._selector.get_map().get(key.fd) is key:  # It may have just closed.
                        key.data()
            while due := self.timers.pop_due():
                due()
