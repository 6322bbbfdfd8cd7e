"""A project's own configuration counts only once the person has accepted its exact content."""

import os

from byway.runtime import paths

PROJECT_FILES = (".byway/config.toml", ".mcp.json")


def _stamp(path: str, content: bytes) -> str:
    import hashlib  # Most projects have no such file.

    digest = hashlib.sha256(os.fsencode(os.path.abspath(path)) + b"\0" + content).hexdigest()
    return os.path.join(paths.data_dir(), "trusted", digest)


def is_accepted(path: str, content: bytes) -> bool:
    return os.path.exists(_stamp(path, content))


def accept(path: str, content: bytes) -> None:
    stamp = _stamp(path, content)
    paths.make_private(os.path.dirname(stamp))
    with open(stamp, "wb") as file:
        file.write(os.fsencode(path))
