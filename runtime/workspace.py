"""The project that a folder belongs to."""

import os
from collections.abc import Sequence

SHOWN_NAMES = 20
# Outside a repository there is seldom a .gitignore to say that these hold nobody's work.
GENERATED = (
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
)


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


def some(names: Sequence[str]) -> str:
    """Name files in a sentence, however many there are."""
    rest = len(names) - SHOWN_NAMES
    return ", ".join(names[:SHOWN_NAMES]) + (f", … (+{rest})" if rest > 0 else "")
