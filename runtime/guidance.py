"""Reading the Markdown that people write for a model: AGENTS.md, skills, plugins' commands.

This runs outside the sandbox, on files that a repository or the model may have planted.
"""

import os
import re
import stat
from collections.abc import Iterable
from functools import lru_cache

from byway.runtime import paths
from byway.runtime.i18n import say
from byway.runtime.sandbox import policy
from byway.runtime.wire import Value

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:|#).*)*)", re.MULTILINE)


class Unreadable(Exception):
    """The text names the file and the cause, for the person."""


class Document(Value, frozen=True):
    """A file's text, with plain newlines."""

    path: str  # With links followed, so that it can be opened inside the sandbox.
    text: str
    cut: bool


def find(folder: str, names: Iterable[str]) -> str:
    """Return the path of the first of these files that is there, or nothing."""
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in names)), "")


def read(path: str, env: paths.Env, limit: int, *, own: bool = False) -> Document:
    """Read up to `limit` bytes. A link may lead to a hidden file only if it is `own`."""
    real = os.path.realpath(path)
    if real != path and not own and policy.is_hidden(real, env):
        raise Unreadable(say("skill.hidden", path=path))
    try:
        # Opening a FIFO must not wait for a writer.
        with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            opened = os.fstat(file.fileno())
            swapped = os.path.realpath(real) != real or not os.path.samestat(opened, os.stat(real))
            if swapped or not stat.S_ISREG(opened.st_mode):
                raise Unreadable(say("skill.hidden", path=path))
            content = file.read(min(limit, opened.st_size))
    except OSError as error:
        raise Unreadable(say("skill.unreadable", path=path, error=error.strerror)) from None
    if b"\0" in content:
        raise Unreadable(say("skill.not_text", path=path))
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return Document(real, text, opened.st_size > limit)


def split(text: str) -> tuple[dict[str, str], str]:
    """Return the front matter's fields, each on one line, and the body.

    Real files are often not quite YAML: a colon in a plain description is the usual slip. So
    each field is read by itself, and the parser is asked only about quotes and blocks.
    """
    if not (match := FRONT_MATTER.match(text)):
        return {}, text.strip()
    fields = {key.lower(): value.strip() for key, value in FIELD.findall(match[1])}
    wanted = {key: _scalar(fields[key]) for key in ("name", "description") if key in fields}
    return wanted, text[match.end() :].strip()


@lru_cache(maxsize=1024)
def _scalar(written: str) -> str:
    if written.startswith(('"', "'", "|", ">")):
        import yaml  # It takes longer to import than a turn takes to start.

        try:
            value = yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            value = written
        written = value if isinstance(value, str) else written
    return " ".join(written.split())
