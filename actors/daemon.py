"""The daemon's entry point: it forks the zygote, then becomes the hub.

Usage: python -m byway.actors.daemon LOCK LISTENER [--foreground] [--resume]
"""

import gc

gc.disable()  # Importing makes no garbage, and collecting meanwhile delays the first request.

import contextlib  # noqa: E402
import os  # noqa: E402
import resource  # noqa: E402
import socket  # noqa: E402
import sys  # noqa: E402

from byway.actors import boot, zygote  # noqa: E402
from byway.actors.hub import logfile  # noqa: E402
from byway.actors.hub.hub import Hub  # noqa: E402

WANTED_FILES = 16_384


def main(lock: int, listener: int, options: list[str]) -> None:
    foreground = "--foreground" in options
    _close_all_but(lock, listener)
    os.chdir("/")
    if not foreground:
        logfile.take_over_stderr()
    boot.set_up_process()
    zygote.preload()
    gc.enable()
    # This is the last moment to fork: it is unsafe once there is a ZeroMQ context.
    ours, theirs = socket.socketpair()
    if (zygote_pid := os.fork()) == 0:
        os.setsid()  # Ctrl+C in `daemon run` is for the hub, which stops the rest in order.
        for descriptor in (lock, listener, ours.detach()):
            os.close(descriptor)
        zygote.serve(theirs)
    theirs.close()
    hub = Hub(socket.socket(fileno=listener), ours, zygote_pid, leave_when_idle=not foreground)
    if "--resume" in options:
        hub.resume_interrupted(dict(os.environ))
    hub.run()
    os._exit(0)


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
