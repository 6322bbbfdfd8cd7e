"""Finding git's own folders, whose hooks and settings run code outside the sandbox."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator

from byway.runtime import workspace

MAX_FOLDERS = 10_000
MAX_REPOSITORIES = 200  # Each is a few mounts, and every mount slows the next.
MAX_POINTER_BYTES = 1 << 16
SUBMODULE = re.compile(r'^\s*path\s*=\s*"?(.*?)"?\s*$', re.MULTILINE | re.IGNORECASE)


def git_paths(checkout: str) -> list[str]:
    """Return a checkout's `.git` and, for a worktree or a submodule, the folders it points to."""
    dot_git = os.path.join(checkout, ".git")
    if not os.path.exists(dot_git):
        return []
    own = os.path.join(checkout, _read(dot_git).removeprefix("gitdir:").strip() or ".git")
    common = os.path.join(own, _read(os.path.join(own, "commondir")).strip())
    real = [folder for folder in (own, common) if os.path.isfile(os.path.join(folder, "HEAD"))]
    itself = [] if os.path.islink(dot_git) else [dot_git]  # A link may be the model's, to anywhere.
    return sorted(set(map(os.path.realpath, (*itself, *real))))


def declared(cwd: str) -> list[str]:
    """Return the checkout around `cwd`, and its submodules at any depth."""
    found = [workspace.root(cwd)]
    for checkout in found:
        for name in SUBMODULE.findall(_read(os.path.join(checkout, ".gitmodules"))):
            path = os.path.realpath(os.path.join(checkout, name))
            if path not in found and len(found) < MAX_REPOSITORIES:
                found.append(path)
    return found


def nested(root: str) -> Iterator[str]:
    """Yield the checkouts below `root`, the shallowest first, within the limits above."""
    waiting, visited, found = deque([root]), 0, 0
    while waiting and visited < MAX_FOLDERS and found < MAX_REPOSITORIES:
        folder, visited = waiting.popleft(), visited + 1
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                if entry.name == ".git":
                    found += 1
                    yield folder
                elif entry.is_dir(follow_symlinks=False) and entry.name not in workspace.GENERATED:
                    waiting.append(entry.path)


def _read(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # A FIFO would never end.
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(MAX_POINTER_BYTES)).replace("\0", "")
