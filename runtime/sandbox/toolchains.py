"""Pointing build tools at the private cache, since the home folder is read-only."""

import contextlib
import os

from byway.runtime import paths
from byway.runtime.sandbox.policy import Policy

CACHES = {"XDG_CACHE_HOME": "", "npm_config_cache": "npm"}
# Offline, the packages that the person has downloaded are worth more than an empty store.
STORES = {"CARGO_HOME": "cargo", "GOMODCACHE": "go-modules", "GRADLE_USER_HOME": "gradle"}
# These are installed in the person's cache, and are only read.
INSTALLED = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "CYPRESS_CACHE_FOLDER": "Cypress",
    "COREPACK_HOME": "node/corepack",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
}
# These would name a read-only folder. Without them, each tool follows XDG_CACHE_HOME.
DROPPED = ("NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "YARN_CACHE_FOLDER")

_latest: list[tuple[paths.Env, dict[str, str]]] = []


def environment(policy: Policy, env: paths.Env) -> dict[str, str]:
    """Return the environment of a confined command. Calls mostly repeat the last one's."""
    for given, made in _latest:
        if given == env:
            return made
    real_cache = os.path.dirname(paths.cache_dir(env))
    installed = {name: f"{real_cache}/{folder}" for name, folder in INSTALLED.items()}
    private = CACHES | STORES if policy.network else CACHES
    made = {
        **{name: folder for name, folder in installed.items() if os.path.isdir(folder)},
        **{name: value for name, value in env.items() if name not in DROPPED},
        **{name: f"{policy.cache}/{folder}".rstrip("/") for name, folder in private.items()},
        "TMPDIR": "/tmp" if policy.confinement == "bubblewrap" else policy.tmp,
    }
    if policy.network:
        _link_cargo_settings(env.get("CARGO_HOME", f"{paths.home(env)}/.cargo"), made["CARGO_HOME"])
    _latest[:] = [(env, made)]
    return made


def _link_cargo_settings(real_home: str, private_home: str) -> None:
    for name in ("config.toml", "config"):
        if os.path.exists(f"{real_home}/{name}"):
            with contextlib.suppress(OSError):
                os.symlink(f"{real_home}/{name}", f"{paths.make_private(private_home)}/{name}")
