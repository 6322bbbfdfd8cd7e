"""Where Byway keeps things.

The data folder identifies a daemon, so it is the same for the daemon and all its frontends. The
other folders follow the environment of whoever asks. Paths are strings because a frontend needs
this module before it can afford to import pathlib.
"""

import os
import zlib
from collections.abc import Iterable, Mapping

Env = Mapping[str, str]


def home(env: Env) -> str:
    return env.get("HOME") or os.path.expanduser("~")


def _xdg(env: Env, variable: str, default: str) -> str:
    base = env.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.join(home(env), default), "byway")


def config_dir(env: Env) -> str:
    return _xdg(env, "XDG_CONFIG_HOME", ".config")


def config_file(env: Env) -> str:
    return os.path.join(config_dir(env), "config.toml")


def cache_dir(env: Env) -> str:
    return _xdg(env, "XDG_CACHE_HOME", ".cache")


def state_dir(env: Env = os.environ) -> str:
    return _xdg(env, "XDG_STATE_HOME", ".local/state")


def data_dir(env: Env = os.environ) -> str:
    return _xdg(env, "XDG_DATA_HOME", ".local/share")


def sockets_root() -> str:
    # Not XDG_RUNTIME_DIR, which vanishes at logout, and not the data folder, whose path may be
    # too long for a socket and whose disk may be full.
    return f"/tmp/byway-{os.getuid()}"


def sockets_dir(env: Env = os.environ) -> str:
    return f"{sockets_root()}/{short_name(os.path.realpath(data_dir(env)))}"


def short_name(subject: str | bytes) -> str:
    """Return 16 hex digits that stand for a path or some content. hashlib is slow to import."""
    data = os.fsencode(subject)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def log_file() -> str:
    return os.path.join(state_dir(), "daemon.log")


def session_dir(session: str) -> str:
    """Return the folder for what a session owns besides rollouts: its /tmp, its snapshots."""
    return os.path.join(data_dir(), "work", session)


def make_private(folder: str) -> str:
    """Create a folder, and any missing parents, for the owner alone."""
    if not os.path.isdir(folder):
        make_private(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)
    return folder


def write_private(path: str, content: bytes) -> None:
    """Replace one of Byway's own files in a single step, readable by the owner alone."""
    make_private(os.path.dirname(path))
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        try:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            os.replace(draft, path)
        except OSError:
            os.unlink(draft)
            raise


def oldest_first(paths: Iterable[str]) -> list[str]:
    """Order by the time of the last write, leaving out what was deleted after it was listed."""
    times = {}
    for path in paths:
        try:
            times[path] = os.lstat(path).st_mtime_ns
        except FileNotFoundError:
            continue
    return sorted(times, key=times.__getitem__)
