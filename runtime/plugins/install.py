"""Installing a plugin: a copy of its files, and nothing run."""

import contextlib
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile

from byway.runtime import git, paths, plugins
from byway.runtime.config import layers, trust
from byway.runtime.config.layers import Config
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import servers

PARTS = ("skills", "commands", servers.FILE)
GIT_URL = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")
CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
CLONE_SECONDS = 120.0
MAX_FILES = 20_000
MAX_MIB = 200
MAX_DEPTH = 40


def install(source: str, config: Config) -> tuple[str, tuple[str, ...]]:
    """Install or replace a plugin. Return its name, and the files that were left out."""
    try:
        # Beside its place, so that it arrives in one step. Names with a dot are not plugins.
        with tempfile.TemporaryDirectory(
            prefix=".", dir=paths.make_private(plugins.folder())
        ) as at:
            return _install(source, config, at)
    except OSError as error:
        raise Refusal(say("plugin.failed", error=error)) from None


def _install(source: str, config: Config, scratch: str) -> tuple[str, tuple[str, ...]]:
    if GIT_URL.match(source):
        url, _, branch = source.partition("#")
        name, origin = _name_for(url), os.path.join(scratch, "clone")
        _clone(url, branch, origin, config)
    else:
        home = paths.home(config.env)
        typed = home + source[1:] if source[:2] in ("~", "~/") else source
        origin = os.path.normpath(os.path.join(config.cwd, typed))
        name = _name_for(origin)
    if not os.path.isdir(origin):
        raise Misuse(say("plugin.no_source", source=source))
    if not any(os.path.exists(os.path.join(origin, part)) for part in PARTS):
        raise Refusal(say("plugin.empty", source=CREDENTIALS.sub("", source)))
    copy, draft = _Copy(os.path.realpath(origin), scratch), os.path.join(scratch, "draft")
    copy.folder("", draft, 0)
    if (content := layers.read_bytes(os.path.join(draft, servers.FILE))).strip():
        servers.entries_of(f"{name}/{servers.FILE}", content)
    _retire(name, scratch)
    os.rename(draft, os.path.join(plugins.folder(), name))
    return name, tuple(copy.left_out)


def remove(name: str) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=plugins.folder()) as scratch:
            _retire(name, scratch)
    except OSError as error:
        raise Refusal(say("plugin.failed", error=error)) from None


def _retire(name: str, scratch: str) -> None:
    folder = os.path.join(plugins.folder(), name)
    trust.withdraw(os.path.join(folder, servers.FILE))  # The same command may now run other code.
    with contextlib.suppress(FileNotFoundError):
        os.rename(folder, os.path.join(scratch, "old"))


def _name_for(source: str) -> str:
    last = re.split(r"[/:]", source.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    if not (name := re.sub(r"[^\w-]+", "-", last).strip("-").lower()[:64]):
        raise Misuse(say("plugin.no_source", source=CREDENTIALS.sub("", source)))
    return name


def _clone(url: str, branch: str, target: str, config: Config) -> None:
    command = [git.program(config), "-c", "core.hooksPath=/dev/null", "clone", "--quiet"]
    command += ["--depth=1", "--template=", *[f"--branch={branch}"] * bool(branch)]
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    env = {key: value for key, value in config.env.items() if key not in elsewhere}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https:ssh:git:file"}
    with subprocess.Popen(
        [*command, "--", url, target],
        cwd=os.path.dirname(target),
        env=env | {"GIT_LFS_SKIP_SMUDGE": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,  # With no terminal, ssh fails instead of asking.
    ) as process:
        try:
            said = process.communicate(timeout=CLONE_SECONDS)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise Refusal(say("plugin.too_slow", seconds=int(CLONE_SECONDS))) from None
    if process.returncode:
        raise Refusal(say("plugin.no_clone", error=CREDENTIALS.sub("", said).strip()[-500:]))


class _Copy:
    """Takes files, folders, and links that stay inside. Stops at the limits."""

    def __init__(self, origin: str, scratch: str) -> None:
        self.left_out: list[str] = []
        self._origin = origin
        self._scratch = os.path.realpath(scratch)
        self._files = self._bytes = 0

    def folder(self, relative: str, target: str, depth: int) -> None:
        os.mkdir(target)
        for name in sorted(set(os.listdir(os.path.join(self._origin, relative))) - {".git"}):
            self._entry(os.path.join(relative, name), os.path.join(target, name), depth + 1)

    def _entry(self, relative: str, target: str, depth: int) -> None:
        path = os.path.join(self._origin, relative)
        status, real = os.lstat(path), os.path.realpath(path)
        self._files += 1
        self._bytes += status.st_size
        if self._files > MAX_FILES or self._bytes > MAX_MIB << 20 or depth > MAX_DEPTH:
            raise Refusal(say("plugin.too_large", files=MAX_FILES, mib=MAX_MIB, depth=MAX_DEPTH))
        if stat.S_ISDIR(status.st_mode) and real != self._scratch:
            self.folder(relative, target, depth)
        elif stat.S_ISREG(status.st_mode):
            shutil.copyfile(path, target, follow_symlinks=False)
            if not os.path.islink(target):
                os.chmod(target, 0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        elif stat.S_ISLNK(status.st_mode) and real.startswith(self._origin + os.sep):
            os.symlink(os.path.relpath(real, os.path.dirname(path)), target)
        else:
            self.left_out.append(relative)
