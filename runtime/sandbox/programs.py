"""Finding a program that the model cannot have planted."""

import os
from collections.abc import Iterable

from byway.runtime import paths, workspace
from byway.runtime.sandbox.places import ancestors, is_within, is_within_any


def find_program(name: str, env: paths.Env, cwd: str, writable: Iterable[str] = ()) -> str | None:
    """Search the PATH, but for relative entries and those in the project or in `writable`."""
    home = os.path.realpath(paths.home(env))
    project = map(os.path.realpath, (cwd, workspace.root(cwd)))
    # A workspace that holds the home folder is read-only.
    unsafe = [folder for folder in project if not is_within(home, folder)]
    unsafe += map(os.path.realpath, writable)
    for folder in filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep)):
        program = os.path.join(folder, name)
        if os.path.isfile(program) and os.access(program, os.X_OK):
            # A link on the way to it could be pointed elsewhere, so every step counts.
            steps = map(os.path.realpath, (program, *ancestors(program)))
            if not any(is_within_any(step, unsafe) for step in steps):
                return program
    return None
