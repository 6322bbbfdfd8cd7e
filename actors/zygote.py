"""A process that has done the imports and nothing else, so that an actor is one fork away."""

import gc
import os
import signal
import socket
import sys
from importlib import import_module
from typing import NoReturn

from byway.actors import boot
from byway.runtime import rendezvous, shipped

PRELOADED_ROLES = ("main-thread", "side-thread", "rollout-writer")
PRELOADED_MODULES = ("byway.runtime.commands.side", "byway.runtime.providers.chat")
PRELOADED_TABLES = ("defaults", "providers", "tools", "briefing", "commands", "prompts/notes")


def preload() -> None:
    for role in PRELOADED_ROLES:
        boot.actor_class(role)
    for name in PRELOADED_TABLES:
        shipped.table(name)
    for module in PRELOADED_MODULES:
        import_module(module)
    for section in shipped.table("briefing")["main"]["sections"]:
        import_module(f"byway.runtime.briefing.{section}")
    gc.freeze()  # The collector would otherwise write to every shared page.


def serve(orders: socket.socket) -> NoReturn:
    """Fork an actor for each pair of descriptors that arrives, until the hub has gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Lifelines report deaths, so nobody waits.
    kept = rendezvous.daemon_environment()
    os.environ.clear()
    os.environ.update(kept)
    while descriptors := socket.recv_fds(orders, 1, 2)[1]:
        if os.fork() == 0:
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            boot.live(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


if __name__ == "__main__":
    boot.set_up_process()
    preload()
    serve(socket.socket(fileno=int(sys.argv[1])))
