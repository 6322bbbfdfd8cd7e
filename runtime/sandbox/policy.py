"""What a sandbox allows, as data."""

import os
import zlib

from byway.runtime import paths, wire
from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Setup

SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL")


class Policy(wire.Value, frozen=True):
    """One executor's confinement. Threads with equal policies share an executor."""

    workspace: str
    tmp: str
    writable: tuple[str, ...]
    hidden: tuple[str, ...]
    network: bool

    @property
    def digest(self) -> str:
        return f"{zlib.crc32(wire.dumps(self)):08x}"


def policy_for(session: str, setup: Setup, config: Config) -> Policy:
    rights = setup.rights
    writable = (setup.cwd, *rights.writable_roots) if rights.sandbox == "workspace-write" else ()
    tmp = os.path.join(paths.session_dir(session), "tmp")
    return Policy(setup.cwd, tmp, writable, hidden_paths(config.env), rights.network)


def hidden_paths(env: paths.Env) -> tuple[str, ...]:
    return (paths.data_dir(), paths.state_dir(), paths.config_dir(env))


def command_environment(config: Config) -> dict[str, str]:
    """Return the sender's environment without its secrets."""
    keys = {provider.api_key_env for provider in config.settings.providers.values()}
    return {
        name: value
        for name, value in config.env.items()
        if name in config.settings.pass_env
        or not (name in keys or any(word in name.upper() for word in SECRET_WORDS))
    }
