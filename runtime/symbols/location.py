"""Where a project's symbol index is. The sandbox can read that folder, but not write it."""

import os

from byway.runtime import paths, workspace


def project_root(cwd: str) -> str:
    return workspace.root(os.path.realpath(cwd))


def index_dir(env: paths.Env, cwd: str) -> str:
    return os.path.join(paths.cache_dir(env), "symbols", paths.short_name(project_root(cwd)))
