"""Starting a confined executor."""

import os
import subprocess
from functools import cache

from byway.runtime import paths
from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Confinement
from byway.runtime.sandbox.policy import Policy
from byway.runtime.wire import Value


class Probe(Value, frozen=True):
    """The best sandbox that starts here."""

    confinement: Confinement
    problem: str = ""  # For the person: why it is not the full one, and how to get that.


def probe(config: Config) -> Probe:
    return _probe()


@cache
def _probe() -> Probe:
    subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], check=True)
    return Probe("bubblewrap")


def launcher(policy: Policy, config: Config) -> tuple[str, ...]:
    """Return the command that confines an interpreter. If it is empty, the executor is forked."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    command += ["--bind", paths.make_private(policy.tmp), "/tmp"]
    command += ["--ro-bind", policy.workspace, policy.workspace]
    for root in policy.writable:
        command += ["--bind", root, root]
    for folder in filter(os.path.isdir, policy.hidden):
        command += ["--tmpfs", folder]
    return tuple(command)
