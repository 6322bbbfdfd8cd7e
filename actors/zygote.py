"""A process that has done the imports and nothing else, so that an actor is one fork away."""

import contextlib
import gc
import os
import signal
import socket
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import NoReturn

from byway.actors import boot
from byway.runtime import rendezvous, shipped, startup

WRITER = b"rollout-writer"
ROLE_BYTES = 32  # Orders have one length, since the socket keeps no boundaries.
PRELOADED_MODULES = (
    "actors.rollout_writer",
    "runtime.providers.route",
    "runtime.providers.client",
    "actors.main_thread",
    "actors.side_thread",
    "runtime.commands.side",
    "runtime.providers.chat",
)
PRELOADED_TABLES = ("roles", "defaults", "providers", "tools", "commands", "prompts/notes")


def order(zygote: socket.socket, role: str, descriptors: list[int]) -> None:
    socket.send_fds(zygote, [role.encode().ljust(ROLE_BYTES)], descriptors)


def preload() -> Iterator[None]:
    """Import what threads need, pausing after each part."""
    sections = shipped.table("briefing")["main"]["sections"]
    for module in (*PRELOADED_MODULES, *(f"runtime.briefing.{name}" for name in sections)):
        import_module(f"byway.{module}")
        yield
    for name in PRELOADED_TABLES:
        shipped.table(name)


def serve(orders: socket.socket) -> NoReturn:
    """Fork an actor for each order that arrives, until the hub has gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Lifelines report deaths, so nobody waits.
    kept = rendezvous.daemon_environment()
    os.environ.clear()
    os.environ.update(kept)
    with startup.without_collecting():  # It also keeps the collector off the shared pages.
        for _ in preload():
            if _next_role(orders) == WRITER:  # It can look a session up meanwhile.
                _fork(orders)
    while _fork(orders):
        pass
    os._exit(0)


def _next_role(orders: socket.socket) -> bytes:
    with contextlib.suppress(OSError):
        return orders.recv(ROLE_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT).rstrip()
    return b""


def _fork(orders: socket.socket) -> bool:
    descriptors = socket.recv_fds(orders, ROLE_BYTES, 2)[1]
    if descriptors and os.fork() == 0:
        orders.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        gc.freeze()
        gc.enable()
        boot.live(*descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    return bool(descriptors)


if __name__ == "__main__":
    boot.set_up_process()
    serve(socket.socket(fileno=int(sys.argv[1])))
