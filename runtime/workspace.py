"""The project that a folder belongs to."""

import os
import stat
from collections.abc import Sequence

SHOWN_NAMES = 20
COMMON = stat.S_ISVTX | stat.S_IWOTH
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
    while not is_checkout(folders[-1]):
        parent = os.path.dirname(folders[-1])
        if parent == folders[-1] or _is_common(parent):
            return [cwd]
        folders.append(parent)
    return folders[::-1]


def is_checkout(folder: str) -> bool:
    """Like git, pass over an empty .git, which other programs' sandboxes leave behind."""
    dot_git = os.path.join(folder, ".git")
    return os.path.exists(os.path.join(dot_git, "HEAD")) or os.path.isfile(dot_git)


def _is_common(folder: str) -> bool:
    """Whether it is like /tmp, where anyone could put a .git, and an AGENTS.md beside it."""
    try:
        return os.stat(folder).st_mode & COMMON == COMMON
    except OSError:
        return False


def root(cwd: str) -> str:
    return lineage(cwd)[0]


def some(names: Sequence[str]) -> str:
    """Name files in a sentence, however many there are."""
    rest = len(names) - SHOWN_NAMES
    return ", ".join(names[:SHOWN_NAMES]) + (f", … (+{rest})" if rest > 0 else "")
