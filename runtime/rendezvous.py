"""Finding the daemon, or becoming the one who starts it.

Whoever holds the lock on the data folder owns the socket. The starter binds the socket itself and
hands it over, so it can connect and send at once, while the daemon is still importing.

What this module imports delays every cold start, so even `socket` and `typing` are put off.
"""

import _socket
import fcntl
import os
import stat
import sys
import time

from byway.runtime import paths
from byway.runtime.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket

START_SECONDS = 15.0
DAEMON_VARIABLES = ("HOME", "PATH", "LANG", "TZ", "XDG_DATA_HOME", "XDG_STATE_HOME")


def socket_path() -> str:
    return os.path.join(paths.sockets_dir(), "hub")


def daemon_environment() -> dict[str, str]:
    """Return the little that the daemon inherits. Keys come with each frontend instead."""
    return {name: os.environ[name] for name in DAEMON_VARIABLES if name in os.environ}


def python_command(module: str, *arguments: str) -> list[str]:
    # Without -I, a project's own random.py would be imported.
    return [sys.executable, "-I", "-m", module, *arguments]


def wake() -> None:
    """Start the daemon if there is none, without waiting. `connect` reports what goes wrong."""
    try:
        if claimed := claim():
            _spawn(*claimed)
    except (Refusal, OSError):
        return


def find() -> "socket.socket | None":
    """Connect to the daemon if there is one."""
    import socket

    _check_sockets_root()
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(socket_path())
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def connect() -> "socket.socket":
    """Connect to the daemon, starting it if need be."""
    deadline = time.monotonic() + START_SECONDS
    while (connection := find()) is None:
        if time.monotonic() > deadline:
            raise _refusal("daemon.unreachable", log=paths.log_file())
        if claimed := claim():
            _spawn(*claimed)
        else:
            time.sleep(0.005)  # Another frontend is starting it, or the last one is leaving.
    return connection


def claim() -> tuple[int, int] | None:
    """Take the lock and bind the socket. Return both descriptors, or None if they are taken."""
    _check_sockets_root()
    try:
        lock = os.open(paths.make_private(paths.data_dir()), os.O_RDONLY)
    except OSError as error:
        raise _refusal("daemon.no_data_folder", error=error) from None
    # A running hub locks its sockets too, which shows even if the data folder has been replaced.
    if not (_try_lock(lock) and _is_unlocked(paths.make_private(paths.sockets_dir()))):
        os.close(lock)
        return None
    for stale in os.scandir(paths.sockets_dir()):
        os.unlink(stale)
    return lock, listen(socket_path()).detach()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_unlocked(folder: str) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return _try_lock(descriptor)
    finally:
        os.close(descriptor)


def listen(path: str) -> _socket.socket:
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(path)
    listener.listen(1024)
    return listener


def _check_sockets_root() -> None:
    """Anyone can create names in /tmp, and a frontend sends its keys to whoever listens."""
    root = paths.sockets_root()
    found = os.lstat(paths.make_private(root))
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise _refusal("daemon.foreign_folder", folder=root)


def _refusal(key: str, **values: object) -> Refusal:
    from byway.runtime.i18n import say

    return Refusal(say(key, **values))


def daemon_command(lock: int, listener: int, *options: str) -> list[str]:
    """Return the command that runs the daemon on what `claim` gave."""
    for descriptor in (lock, listener):
        os.set_inheritable(descriptor, True)
    return python_command("byway.actors.daemon", str(lock), str(listener), *options)


def _spawn(lock: int, listener: int) -> None:
    command = daemon_command(lock, listener)
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    os.posix_spawn(command[0], command, daemon_environment(), file_actions=quiet)
    os.close(lock)
    os.close(listener)
