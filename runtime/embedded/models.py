"""What the name of an embedded model stands for. Every turn reads this, so it stays light."""

import fcntl
import os
import re

from byway.runtime import paths, shipped
from byway.runtime.config.layers import Config
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.wire import Value

PREFIX = "embedded/"
DEFAULT: str = PREFIX + shipped.table("embedded")["default"]
SMALL_WINDOW: int = shipped.table("embedded")["small_window"]

_PART = r"\w[\w.+-]*"
_ON_THE_HUB = rf"(?a)({_PART}/{_PART})(?::({_PART})|/((?:{_PART}/)*{_PART}\.(?i:gguf)))?"


class Source(Value, frozen=True):
    """Where a model comes from, and where it is kept."""

    name: str
    path: str  # The person's own file; or, with a repository, the folder of a finished download.
    repository: str = ""
    revision: str = "main"
    wanted: str = ""  # A file of the repository, or a quantisation.
    download_bytes: int = 0  # Known in advance for the small models only.
    converted_bytes: int = 0

    @property
    def needs_download(self) -> bool:
        return bool(self.repository) and not os.path.isdir(self.path)

    @property
    def lock(self) -> str:
        """The file that a download holds. Several daemons may share one cache."""
        return f"{self.path}.lock"

    @property
    def is_downloading(self) -> bool:
        try:
            with open(self.lock) as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def choices() -> list[str]:
    """Return the full names of the models that Byway knows by name, the default first."""
    return [PREFIX + name for name in shipped.table("embedded")["models"]]


def is_small(name: str) -> bool:
    """Whether the model gets the short prompt, few tools and Byway's own chat template."""
    return name in choices()


def window(name: str, config: Config) -> int:
    """Return the tokens that one conversation may hold."""
    return SMALL_WINDOW if is_small(name) else config.settings.embedded.context_window


def source_of(name: str, env: paths.Env, cwd: str) -> Source:
    """Raise Misuse unless the name is a small model's, a file's or one on Hugging Face."""
    given = name.removeprefix(PREFIX)
    folder = os.path.join(paths.cache_dir(env), "models", given.replace("/", "--"))
    if is_small(name):
        return Source(name, folder, **shipped.table("embedded")["models"][given])
    path = os.path.join(cwd, paths.home(env) + given[1:] if given.startswith("~/") else given)
    if os.path.isfile(path):
        return Source(name, os.path.realpath(path))
    hub = re.fullmatch(_ON_THE_HUB, given)
    if hub and not hub[1].lower().endswith(".gguf"):
        return Source(name, folder, hub[1], wanted=hub[2] or hub[3] or "")
    if "/" in given or given.lower().endswith(".gguf"):
        raise Misuse(say("embedded.no_file", path=os.path.normpath(path)))
    raise Misuse(say("embedded.unknown", name=name, known=", ".join(choices())))


def remarks(name: str, config: Config) -> list[str]:
    """Return what a person should know before they use this model."""
    said = [say("embedded.small", name=name)] if is_small(name) else []
    if download := _pending_download(name, config):
        said.append(download)
    return said


def question(name: str, config: Config) -> str:
    """Return what a person must agree to first: nothing, once the model is on its way."""
    download = _pending_download(name, config)
    return download and say("embedded.question", download=download)


def describe_size(size: int) -> str:
    if size >= 10**9:
        return say("embedded.gigabytes", size=size / 10**9)
    return say("embedded.megabytes", size=size / 10**6)


def _pending_download(name: str, config: Config) -> str:
    try:
        source = source_of(name, config.env, config.cwd)
    except Misuse:
        return ""  # The first request reports it. Until then, /model must still work.
    if not source.needs_download or source.is_downloading:
        return ""
    folder = os.path.dirname(source.path)
    if not source.download_bytes:
        return say("embedded.download_gguf", name=name, folder=folder)
    size, kept = describe_size(source.download_bytes), describe_size(source.converted_bytes)
    return say("embedded.download", name=name, size=size, kept=kept, folder=folder)
