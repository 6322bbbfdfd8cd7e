"""What a turn takes from the process that sent it."""

import os
from collections.abc import Mapping

UMASK = "BYWAY_UMASK"  # It travels as a variable, so that it goes wherever the others go.
# An editor's MCP servers may hold secrets, so they travel here too: an environment is never stored.
# The name keeps the variable away from commands.
EDITOR_SERVERS = "BYWAY_MCP_SECRET_SERVERS"
PRIVATE = 0o077


def of_this_process() -> dict[str, str]:
    umask = os.umask(PRIVATE)  # Setting it is the only portable way to read it.
    os.umask(umask)
    return {**os.environ, UMASK: f"{umask:03o}"}


def adopt_umask(env: Mapping[str, str]) -> None:
    """Create files as the sender would, not as whoever started the daemon."""
    if (umask := env.get(UMASK, "")) and set(umask) <= set("01234567"):
        os.umask(int(umask[-3:], 8))
