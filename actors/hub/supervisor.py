"""Starting, watching and stopping the actors' processes."""

import contextlib
import itertools
import logging
import os
import signal
import socket
import subprocess
from collections.abc import Callable

import msgspec
import zmq

from byway.actors import zygote
from byway.actors.hub import logfile
from byway.actors.hub.loop import Loop
from byway.actors.inbox import MORE, open_socket
from byway.runtime import paths, rendezvous
from byway.runtime.protocol.internal import Spawn
from byway.runtime.sandbox import processes

log = logging.getLogger(__name__)

KILL_AFTER_SECONDS = 3.0


class Child(msgspec.Struct, eq=False):
    """One life of an actor."""

    order: Spawn
    route: bytes
    lifeline: socket.socket
    launcher: "subprocess.Popen[bytes] | None" = None
    pid: int = 0
    told: int = 0  # Messages sent to it.
    heard: int = 0  # Messages from it.
    leaving: bool = False
    clients: set[str] = set()  # Those that it has been introduced to.

    @property
    def address(self) -> str:
        return self.order.address


class Supervisor:
    """Knows processes, not what they are for. `on_gone` decides about restarts."""

    def __init__(
        self, loop: Loop, orders: socket.socket, zygote_pid: int, on_gone: Callable[[Child], None]
    ) -> None:
        self.router = open_socket(zmq.ROUTER)
        self.router.linger = 0
        self.children: dict[str, Child] = {}  # By address. One that is leaving may be replaced.
        self.routes: dict[bytes, Child] = {}
        self.zygote_pid = zygote_pid
        self._loop = loop
        self._zygote = orders
        self._on_gone = on_gone
        self._lives = itertools.count(1)
        loop.watch(orders, self._replace_zygote)

    def start(self, order: Spawn) -> Child:
        """Start a process. ZeroMQ holds its messages until it is ready for them."""
        route = b"a%d" % next(self._lives)
        paths.make_private(paths.sockets_dir())
        ours, theirs = socket.socketpair()
        child = Child(order, route, ours)
        with theirs, contextlib.closing(rendezvous.listen(_socket_path(child))) as listener:
            listener.setblocking(False)
            descriptors = [listener.fileno(), theirs.fileno()]
            with contextlib.suppress(OSError):  # Its lifeline closes, so this counts as a crash.
                if order.launcher:
                    child.launcher = _confined(order, descriptors)
                    child.pid = child.launcher.pid
                else:
                    zygote.order(self._zygote, order.role, descriptors)
        self.router.setsockopt(zmq.CONNECT_ROUTING_ID, route)
        self.router.connect(f"ipc://{_socket_path(child)}")
        self.children[order.address] = self.routes[route] = child
        self._loop.watch(ours, lambda: self._hear_lifeline(child))
        return child

    def tell(self, child: Child, sender: str, payload: bytes) -> None:
        child.told += 1
        self.router.send(child.route, MORE)
        self.router.send(sender.encode(), MORE)
        self.router.send(payload)

    def dismiss(self, child: Child) -> None:
        """Ask, wait, then kill."""
        if not child.leaving:
            child.leaving = True
            with contextlib.suppress(OSError):
                child.lifeline.shutdown(socket.SHUT_WR)
            self._loop.timers.after(KILL_AFTER_SECONDS, lambda: self._kill(child))

    def stop_zygote(self) -> None:
        self._loop.close(self._zygote)
        _reap(self.zygote_pid)

    def _kill(self, child: Child) -> None:
        if child.route in self.routes and child.pid:  # Otherwise the pid may be someone else's.
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)

    def _hear_lifeline(self, child: Child) -> None:
        with contextlib.suppress(ConnectionError):
            if said := child.lifeline.recv(64):
                child.pid = child.pid or int(said)
                return
        self._on_gone(child)

    def bury(self, child: Child) -> None:
        self._loop.close(child.lifeline)
        del self.routes[child.route]
        if self.children.get(child.address) is child:
            del self.children[child.address]
        with contextlib.suppress(zmq.ZMQError):
            self.router.disconnect(f"ipc://{_socket_path(child)}")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_socket_path(child))
        if child.launcher:
            child.launcher.kill()
            child.launcher.wait()
        if not child.leaving:
            log.warning("%s %s died", child.order.role, child.address)
        logfile.rotate()

    def _replace_zygote(self) -> None:
        log.warning("the zygote died")
        self.stop_zygote()
        self._zygote, theirs = socket.socketpair()
        with theirs:
            self._fresh_zygote = _interpreter("byway.actors.zygote", [theirs.fileno()])
        self.zygote_pid = self._fresh_zygote.pid
        self._loop.watch(self._zygote, self._replace_zygote)


def _socket_path(child: Child) -> str:
    return os.path.join(paths.sockets_dir(), child.route.decode())


def _confined(order: Spawn, descriptors: list[int]) -> "subprocess.Popen[bytes]":
    # If bubblewrap dies with us just after it forks, its child waits for it for ever.
    # The mark lets the next daemon find that one.
    with processes.marking(processes.first_mark(order.address)):
        return _interpreter("byway.actors.boot", descriptors, order.launcher)


def _interpreter(
    module: str, descriptors: list[int], launcher: tuple[str, ...] = ()
) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [*launcher, *rendezvous.python_command(module, *map(str, descriptors))],
        pass_fds=descriptors,
        env=rendezvous.daemon_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )


def _reap(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
