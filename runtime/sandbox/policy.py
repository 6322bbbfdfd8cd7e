"""What a sandbox allows, as data."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from byway.runtime import paths, wire, workspace
from byway.runtime.conversation.values import Confinement, Setup
from byway.runtime.sandbox import places, repositories
from byway.runtime.sandbox.places import hidden_paths, is_within, is_within_any
from byway.runtime.sandbox.probe import probe
from byway.runtime.symbols.location import index_dir

if TYPE_CHECKING:  # The executor needs a Policy, but not the configuration's imports.
    from byway.runtime.config.layers import Config

__all__ = ["Policy", "command_environment", "hidden_paths", "is_hidden", "policy_for"]

SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL")
# A password in any URL, or a token in place of the user's name in a web address.
LOGIN_IN_URL = re.compile(r"://[^/\s@:]*:[^/\s@]+@|https?://[^/\s@]+@", re.IGNORECASE)


class Policy(wire.Value, frozen=True):
    """One executor's confinement. Threads with equal policies share an executor."""

    confinement: Confinement
    network: bool
    workspace: str
    tmp: str
    cache: str
    output: str
    writable: tuple[str, ...]
    protected: tuple[str, ...]  # Read-only even inside a writable folder.
    hidden: tuple[str, ...]
    shared: tuple[str, ...]  # Readable even inside a hidden folder.
    needed: tuple[str, ...]  # Readable even inside /tmp or /run, which the sandbox replaces.
    inodes: tuple[int, ...]  # A mount needs its path to exist, so a new path is a new policy.

    @property
    def digest(self) -> str:
        """Name the policy. Its main rights are spelt out, so no collision can widen them."""
        writes = "w" if self.workspace in self.writable else "r"
        rights = f"{writes}{len(self.writable)}{self.confinement[0]}{self.network:d}"
        return rights + paths.short_name(wire.dumps(self))

    @property
    def private(self) -> tuple[str, ...]:
        """The folders that even a read-only sandbox may write."""
        return (self.tmp, self.cache, self.output)

    def hides(self, path: str) -> bool:
        return _hides(path, self.hidden, (self.workspace, *self.private, *self.shared))


def _hides(path: str, hidden: Iterable[str], shown: tuple[str, ...]) -> bool:
    """Apply the deepest rule."""
    return any(
        is_within(path, secret)
        and not any(
            folder != secret and is_within(folder, secret) and is_within(path, folder)
            for folder in shown
        )
        for secret in hidden
    )


def is_hidden(path: str, env: paths.Env) -> bool:
    """Whether code outside the sandbox must keep this file, or its target, from the model."""
    shown = tuple(map(os.path.realpath, places.skill_folders(env)))
    return _hides(os.path.realpath(path), (*hidden_paths(env), "/proc"), shown)


def policy_for(session: str, setup: Setup, config: "Config") -> Policy:
    env, cwd = config.env, os.path.realpath(setup.cwd)
    confinement = probe(config).confinement
    index, own = index_dir(env, cwd), paths.session_dir(session)
    cache = os.path.join(paths.cache_dir(env), "builds", os.path.basename(index))
    with contextlib.suppress(OSError):  # A mount can neither show nor guard what does not exist.
        for folder in (paths.config_dir(env), index, cache):
            paths.make_private(folder)
    writable = _writable(setup, cwd) if confinement == "bubblewrap" else ()
    checkouts = repositories.declared(cwd)
    protected = {*places.own_code(), *(p for c in checkouts for p in repositories.git_paths(c))}
    hidden = hidden_paths(env) + (("/proc",) if confinement == "none" else ())
    shared = tuple(filter(os.path.isdir, (index, *places.skill_folders(env))))
    return Policy(
        confinement=confinement,
        network=setup.rights.network,
        workspace=cwd,
        tmp=os.path.realpath(paths.make_private(f"{own}/tmp")),
        cache=os.path.realpath(
            cache if os.path.isdir(cache) else paths.make_private(f"{own}/cache")
        ),
        output=paths.make_private(places.output_dir(session)),
        writable=writable,
        protected=tuple(sorted(protected)),
        hidden=hidden,
        shared=_unredirectable(shared, (cwd, *writable)),
        needed=(setup.cwd, *_needed(cwd, env, writable)),
        inodes=tuple(map(_inode, (cwd, *writable, *sorted(protected), *hidden))),
    )


def _writable(setup: Setup, cwd: str) -> tuple[str, ...]:
    rights = setup.rights
    named = [root for root in rights.writable_roots if os.path.exists(root)]
    wide = (cwd, *(os.path.realpath(root) for root in named))
    roots = set(map(os.path.realpath, _unredirectable(named, wide)))
    if rights.sandbox == "workspace-write":
        roots.add(cwd)
    else:
        roots.discard(cwd)
    code = [path for path in places.own_code() if os.path.isdir(path)]
    return tuple(sorted(root for root in roots if not is_within_any(root, code)))


def _unredirectable(names: Iterable[str], writable: tuple[str, ...]) -> tuple[str, ...]:
    """Leave out paths that lead through a link which the model could have put there."""

    def is_planted(step: str) -> bool:
        parent = os.path.dirname(step)
        return os.path.islink(step) and is_within_any(os.path.realpath(parent), writable)

    return tuple(
        name for name in names if not any(map(is_planted, (name, *places.ancestors(name))))
    )


def _needed(cwd: str, env: paths.Env, writable: tuple[str, ...]) -> tuple[str, ...]:
    root = workspace.root(cwd)
    programs = (os.path.dirname(sys.executable), *env.get("PATH", "").split(os.pathsep))
    names = {
        *(root, *repositories.git_paths(root), *places.own_code(), sys.prefix, sys.base_prefix),
        *(paths.home(env), *programs, os.path.dirname(os.path.realpath("/etc/resolv.conf"))),
    }
    folders = (os.path.normpath(name) for name in names if os.path.isabs(name))
    replaced = (
        folder
        for folder in folders
        if folder.startswith(("/tmp/", "/run/"))
        and not is_within_any(folder, (cwd, *writable))
        and os.path.isdir(folder)
    )
    return _unredirectable(sorted(replaced), (cwd, *writable))


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def command_environment(config: "Config") -> dict[str, str]:
    """Return the sender's environment without its secrets."""
    keys = {provider.api_key_env for provider in config.settings.providers.values()}
    kept = {
        name: value
        for name, value in config.env.items()
        if name in config.settings.pass_env
        or not (
            name in keys
            or SECRET_NAME.search(name.upper())
            or ("@" in value and LOGIN_IN_URL.search(value))
        )
    }
    if "GIT_CONFIG_COUNT" in kept and "GIT_CONFIG_KEY_0" not in kept:
        # git refuses to start with half of these, and the values are often logins.
        halves = ("GIT_CONFIG_COUNT", "GIT_CONFIG_VALUE_")
        return {name: value for name, value in kept.items() if not name.startswith(halves)}
    return kept
