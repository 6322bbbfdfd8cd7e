"""Finding the best sandbox that starts on this machine."""

import sys
from typing import TYPE_CHECKING

from byway.runtime.conversation.values import Confinement
from byway.runtime.i18n import say
from byway.runtime.sandbox.places import real_path
from byway.runtime.sandbox.programs import find_program
from byway.runtime.wire import Value

if TYPE_CHECKING:
    from byway.runtime.config.layers import Config

ISOLATION = ("--unshare-all", "--as-pid-1", "--cap-drop", "ALL")
TRIAL = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", "")
TRIAL_SECONDS = 10


class Probe(Value, frozen=True):
    """The best sandbox that starts here."""

    confinement: Confinement
    problem: str = ""  # For the person: why it is not the full one, and how to get that.
    bubblewrap: str = ""


_found: list[Probe] = []


def probe(config: "Config") -> Probe:
    """Try once in each process, so that a thread's verdicts and its policies always agree."""
    if not _found:
        _found.append(_try(config))
    return _found[0]


def _try(config: "Config") -> Probe:
    if sys.platform != "linux":
        return Probe("none", f"{say('approval.not_linux')} {say('approval.only_approvals')}")
    roots = (real_path(root, config.cwd, config.env) for root in config.settings.writable_roots)
    program = find_program("bwrap", config.env, config.cwd, roots)
    if program and not (error := _complaint(program)):
        return Probe("bubblewrap", bubblewrap=program)
    from byway.runtime.sandbox import landlock  # It loads ctypes.

    cause = say("approval.bwrap_fails", error=error) if program else say("approval.no_bwrap")
    if landlock.can_confine():
        return Probe("landlock", f"{cause} {say('approval.only_landlock')}")
    return Probe("none", f"{cause} {say('approval.only_approvals')}")


def _complaint(program: str) -> str:
    import subprocess

    try:
        done = subprocess.run(
            [program, *ISOLATION, *TRIAL],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace").strip() or f"bwrap: {done.returncode}"
