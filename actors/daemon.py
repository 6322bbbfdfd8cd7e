"""The daemon's entry point: it forks the zygote, then becomes the hub.

The first request waits for the zygote's imports. So the fork comes as soon as what the two share
has been imported, and each then imports the rest at the same time.

Usage: python -m byway.actors.daemon LOCK LISTENER [--foreground] [--resume]
"""

import contextlib
import os
import resource
import socket
import sys

from byway.actors.hub import logfile
from byway.runtime import startup

WANTED_FILES = 16_384


def main(lock: int, listener: int, options: list[str]) -> None:
    foreground = "--foreground" in options
    _close_all_but(lock, listener)
    os.chdir("/")
    if not foreground:
        os.setsid()  # In conda's build of Python, posix_spawn cannot do this for us.
        logfile.take_over_stderr()
    with startup.without_collecting():
        startup.trim_imports()
        zygote = _fork_zygote(lock, listener)
        from byway.actors.hub.hub import Hub

    hub = Hub(socket.socket(fileno=listener), *zygote, leave_when_idle=not foreground)
    if "--resume" in options:
        hub.resume_interrupted(dict(os.environ))
    hub.run()
    os._exit(0)


def _fork_zygote(*hubs_own: int) -> tuple[socket.socket, int]:
    """Return its socket and its pid. Forking is unsafe once there is a ZeroMQ context."""
    from byway.actors import boot, zygote

    boot.set_up_process()
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        os.setsid()  # Ctrl+C in `daemon run` is for the hub, which stops the rest in order.
        for descriptor in (*hubs_own, ours.detach()):
            os.close(descriptor)
        zygote.serve(theirs)
    theirs.close()
    return ours, pid


def _close_all_but(*kept: int) -> None:
    """Drop what the starter left open, such as a pipe that its caller is waiting on."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for low, high in zip((2, *sorted(kept)), (*sorted(kept), soft), strict=True):
        os.closerange(low + 1, high)
    for descriptor in kept:
        os.set_inheritable(descriptor, False)
    with contextlib.suppress(ValueError):
        wanted = WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
