"""Where a project's memory is kept. That is outside the project, so no command can write it."""

import os
import zlib

from byway.runtime import paths, workspace
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say

MAX_CHARACTERS = 8_000


def folder(cwd: str) -> str:
    project = workspace.root(cwd)
    name = f"{os.path.basename(project)[:40]}-{zlib.crc32(os.fsencode(project)):08x}"
    return os.path.join(paths.data_dir(), "memory", name)


def path(cwd: str) -> str:
    return os.path.join(folder(cwd), "MEMORY.md")


def read(cwd: str) -> str:
    """Return the file as the person left it, or nothing if there is none."""
    try:
        with open(path(cwd), encoding="utf-8-sig") as file:
            return file.read().strip()
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeDecodeError) as error:
        raise Refusal(say("memory.unreadable", path=path(cwd), error=error)) from None


def bounded(text: str) -> str:
    """Keep as many whole lines as a session is given."""
    if len(text) <= MAX_CHARACTERS:
        return text
    return text[: MAX_CHARACTERS + 1].rpartition("\n")[0] or text[:MAX_CHARACTERS]
