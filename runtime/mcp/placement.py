"""Keeping a server that is not the project's away from code that the project holds.

Servers run outside the sandbox. Started in the workspace, `npx NAME` or `python -m NAME` would run
whatever the repository or the model had put there under that name.
"""

import os

from byway.runtime import paths, workspace
from byway.runtime.config.layers import Config
from byway.runtime.sandbox.places import is_within, is_within_any


def neutral_folder() -> str:
    """Return a folder that the sandbox cannot write."""
    return paths.make_private(os.path.join(paths.data_dir(), "mcp"))


def anchored(word: str, folder: str) -> str:
    """Spell out a path that is plainly relative, so that it means the same from anywhere."""
    is_relative = word.partition("/")[0] in (".", "..")
    return os.path.normpath(os.path.join(folder, word)) if is_relative else word


def search_path(runs_in: str, config: Config) -> str:
    """Return the PATH, without the project's folders unless the server runs in the project."""
    path, home = config.env.get("PATH", os.defpath), os.path.realpath(paths.home(config.env))
    project = map(os.path.realpath, (config.cwd, workspace.root(config.cwd)))
    writable = [folder for folder in project if not is_within(home, folder)]
    if is_within_any(os.path.realpath(runs_in), writable):
        return path
    return os.pathsep.join(
        folder
        for folder in filter(os.path.isabs, path.split(os.pathsep))
        if not (
            is_within_any(folder, writable) or is_within_any(os.path.realpath(folder), writable)
        )
    )
