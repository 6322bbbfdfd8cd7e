"""A file that the model could have written counts only once the person has accepted its content.

Each path has one stamp, so accepting a new version also withdraws the old one.
"""

import contextlib
import os

from byway.runtime import paths

PROJECT_FILES = (".byway/config.toml", ".mcp.json")


def digest(content: bytes) -> str:
    import hashlib  # Most projects have no such file.

    return hashlib.sha256(content).hexdigest()


def _stamp(path: str) -> str:
    return os.path.join(paths.data_dir(), "trusted", digest(os.fsencode(os.path.abspath(path))))


def is_accepted(path: str, content: bytes) -> bool:
    try:
        with open(_stamp(path), "rb") as stamp:
            return stamp.read() == digest(content).encode()
    except OSError:
        return False


def accept(path: str, content: bytes) -> None:
    paths.write_private(_stamp(path), digest(content).encode())


def withdraw(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_stamp(path))
