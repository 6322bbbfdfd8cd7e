"""The part of its confinement that an executor imposes on itself, before any call."""

import os
import re
import select
import threading

from byway.runtime.sandbox import kernel, landlock, seccomp
from byway.runtime.sandbox.places import is_within_any
from byway.runtime.sandbox.policy import Policy

ESCAPED = re.compile(rb"\\([0-7]{3})")


def confine(policy: Policy) -> None:
    """Restrict the calling thread, and so every thread and process that it starts from now."""
    if policy.confinement == "none":
        return
    kernel.hide_from_children()
    if policy.confinement == "landlock":
        shared = map(os.path.realpath, policy.shared)
        landlock.confine(shared, policy.private, policy.hidden)
        seccomp.restrict(network=policy.network)
    else:
        landlock.close_outside_sockets()
        _end_when_stale(policy)


def _end_when_stale(policy: Policy) -> None:
    """When a guarded path is replaced from outside, the kernel drops its mount and says so."""
    table = os.open("/proc/self/mountinfo", os.O_RDONLY)
    guards = _guards(policy)

    def watch() -> None:
        changes = select.poll()
        changes.register(table, select.POLLPRI)
        while changes.poll() and guards <= _guards(policy):
            pass
        os._exit(0)  # This is process 1, so the commands end too. The next call starts another.

    threading.Thread(target=watch, daemon=True).start()


def _guards(policy: Policy) -> set[bytes]:
    """Return the ids of the mounts that hide or protect something."""
    with open("/proc/self/mountinfo", "rb") as table:
        mounts = [line.split(b" ") for line in table]
    guarded = (policy.workspace, *policy.writable, *policy.hidden)
    return {mount[0] for mount in mounts if is_within_any(_unescape(mount[4]), guarded)}


def _unescape(path: bytes) -> str:
    return os.fsdecode(ESCAPED.sub(lambda digits: bytes([int(digits[1], 8)]), path))
