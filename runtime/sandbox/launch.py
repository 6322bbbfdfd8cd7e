"""Starting a confined executor."""

from byway.runtime.config.layers import Config
from byway.runtime.sandbox.mounts import Mounts
from byway.runtime.sandbox.policy import Policy
from byway.runtime.sandbox.probe import ISOLATION, Probe, probe

__all__ = ["Probe", "launcher", "probe"]


def launcher(policy: Policy, config: Config) -> tuple[str, ...]:
    """Return the command that confines an interpreter. If it is empty, the executor is forked."""
    if policy.confinement != "bubblewrap":
        return ()
    mounts = Mounts(policy)
    mounts.clear_the_way()
    network = ("--share-net",) if policy.network else ()
    return (probe(config).bubblewrap, *ISOLATION, *network, *mounts.arguments())
