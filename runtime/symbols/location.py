"""Where a project's symbol index is. The sandbox can read that folder, but not write it."""

import os
import zlib

from byway.runtime import paths, workspace


def project_root(cwd: str) -> str:
    return workspace.root(os.path.realpath(cwd))


def index_dir(env: paths.Env, cwd: str) -> str:
    name = os.fsencode(project_root(cwd))
    key = f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"
    return os.path.join(paths.cache_dir(env), "symbols", key)
