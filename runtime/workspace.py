"""The project that a folder belongs to."""

import os


def lineage(cwd: str) -> list[str]:
    """Return the folders from the repository's root down to `cwd`; outside one, `cwd` alone."""
    folders = [cwd]
    while not os.path.exists(os.path.join(folders[-1], ".git")):
        parent = os.path.dirname(folders[-1])
        if parent == folders[-1]:
            return [cwd]
        folders.append(parent)
    return folders[::-1]


def root(cwd: str) -> str:
    return lineage(cwd)[0]
