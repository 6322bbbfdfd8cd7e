"""The files of a project, without those that it ignores."""

import contextlib
import os
import time
from collections import deque

from msgspec.structs import replace

from byway.runtime import git, paths, workspace
from byway.runtime.errors import Refusal

MAX_FILES = 200_000
MAX_WALK_SECONDS = 2.0
MAX_GIT_SECONDS = 10.0
MAX_NESTING = 4  # Of repositories within repositories.
SUBMODULE = "160000 "


def files(folder: str, env: paths.Env, program: str | None) -> list[str]:
    """Return names relative to a real path. Some may have been deleted. `program` is git's path."""
    hidden = git.hidden_below(folder, env)
    found = _list(folder, env, program, MAX_NESTING)[:MAX_FILES]
    if hidden:
        found = [name for name in found if not f"{name}/".startswith(hidden)]
    # A name with a line break, or with bytes that are not text, can be neither typed nor shown.
    return [name for name in found if (name.isascii() and "\n" not in name) or _is_text(name)]


def _is_text(name: str) -> bool:
    return "\n" not in name and name.encode(errors="replace").decode() == name


def _list(folder: str, env: paths.Env, program: str | None, nesting: int) -> list[str]:
    root = workspace.root(folder)
    if not (program and nesting and workspace.is_checkout(root)):
        return _walk(folder)
    repository = replace(git.at(program, root, env), seconds=MAX_GIT_SECONDS)
    listing, nested = ("-C", folder, "ls-files", "-z"), set()
    try:
        names = repository.names(*listing, "--cached", "--others", "--exclude-standard")
        if os.path.exists(os.path.join(root, ".gitmodules")):
            entries = repository.names(*listing, "--stage")
            nested = {entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)}
    except Refusal:
        return _walk(folder)
    nested |= {name for name in names if name.endswith("/")}
    found = [name for name in dict.fromkeys(names) if name not in nested]
    for name in sorted(nested):
        inner = os.path.normpath(os.path.join(folder, name))
        if os.path.realpath(inner) == inner != folder:
            found += (os.path.join(name, file) for file in _list(inner, env, program, nesting - 1))
    return found or _walk(folder)  # The repository may ignore this whole folder.


def _walk(top: str) -> list[str]:
    """Go level by level, so that in a huge folder it is the deepest files that are missed."""
    found: list[str] = []
    folders, deadline = deque([""]), time.monotonic() + MAX_WALK_SECONDS
    while folders and len(found) < MAX_FILES and time.monotonic() < deadline:
        folder = folders.popleft()
        with contextlib.suppress(OSError), os.scandir(os.path.join(top, folder)) as entries:
            for entry in entries:
                if entry.name == ".git" or entry.name in workspace.GENERATED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                else:
                    found.append(folder + entry.name)
    return found
