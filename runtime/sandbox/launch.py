"""Starting a confined executor."""

from byway.runtime.config.layers import Config
from byway.runtime.sandbox.mounts import Mounts, listening_sockets
from byway.runtime.sandbox.policy import Policy
from byway.runtime.sandbox.probe import ISOLATION, Probe, probe

__all__ = ["Probe", "launcher", "probe"]


def launcher(policy: Policy, config: Config) -> tuple[str, ...]:
    """Return the command that confines an interpreter. If it is empty, the executor is forked."""
    if policy.confinement != "bubblewrap":
        return ()
    mounts = Mounts(policy, _sockets_to_hide())
    mounts.clear_the_way()
    network = ("--share-net",) if policy.network else ()
    bubblewrap = probe(config).bubblewrap
    return (bubblewrap, "--die-with-parent", *ISOLATION, *network, *mounts.arguments())


def _sockets_to_hide() -> set[str]:
    if sockets := listening_sockets():
        from byway.runtime.sandbox import landlock  # It loads ctypes.

        if landlock.version() < landlock.WITH_UNIX:  # Otherwise the executor closes them all.
            return sockets
    return set()
