"""The life of an actor's process, whether it was forked or started afresh in a sandbox.

It holds one end of a lifeline, a socket pair. The hub sees that close when the actor dies, and
the actor leaves when the hub closes it or dies.
"""

import contextlib
import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import pykka
import zmq

from byway.actors.base import ProcessActor
from byway.actors.inbox import Inbox
from byway.runtime import shipped
from byway.runtime.protocol.internal import Start

STOP_SECONDS = 2.0

log = logging.getLogger(__name__)


def set_up_process() -> None:
    logging.basicConfig(format="%(asctime)s %(process)d %(message)s")
    logging.getLogger("byway").setLevel(logging.INFO)  # Libraries may log URLs that hold secrets.
    sys.setswitchinterval(0.0005)  # A worker thread must not keep the actor waiting for 5 ms.


def actor_class(role: str) -> type[ProcessActor]:
    module, _, name = shipped.table("roles")[role]["actor"].partition(":")
    found: type[ProcessActor] = getattr(import_module(f"byway.actors.{module}"), name)
    return found


def live(listener: int, lifeline: int) -> NoReturn:
    try:
        _live(listener, lifeline)
    except ConnectionError:
        pass  # The hub died first.
    except Exception:
        log.exception("an actor could not start")
    finally:
        os._exit(0)


def _live(listener: int, lifeline: int) -> None:
    for descriptor in (listener, lifeline):
        os.set_inheritable(descriptor, False)
    os.write(lifeline, b"%d\n" % os.getpid())
    inbox = Inbox(listener)
    if lifeline in zmq.select([inbox.socket, lifeline], [], [])[0]:
        return
    first = inbox.receive()
    assert first is not None
    assert isinstance(first.message, Start)
    actor = actor_class(first.message.role).start(inbox, first.message)
    with contextlib.suppress(ConnectionError):
        os.read(lifeline, 1)
    with contextlib.suppress(pykka.Timeout):
        actor.stop(timeout=STOP_SECONDS)
        inbox.socket.context.destroy()  # Returns once the last messages are out.


if __name__ == "__main__":
    set_up_process()
    live(*map(int, sys.argv[1:]))
