"""Running git outside the sandbox, on a workspace that cannot be trusted.

A repository's configuration can name programs in many ways: monitors, hooks, filters, text
converters, diff drivers, pagers. So a repository is only ever *asked* things that read no file of
the working tree. Whatever does read one runs in a git folder of Byway's own, which borrows the
repository's objects and a copy of its index, and takes nothing but a few harmless settings.
"""

import contextlib
import os
import subprocess
from collections.abc import Iterable
from typing import IO, Self

from msgspec.structs import replace

from byway.runtime import paths
from byway.runtime.config.layers import Config
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.sandbox.places import hidden_paths, real_path
from byway.runtime.sandbox.programs import find_program
from byway.runtime.wire import Value

PATIENCE_SECONDS = 60.0

OVERRIDES = (
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
# What decides whether a file counts as changed or ignored, and can start no program.
HARMLESS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)"
    r"|extensions\.objectformat)$"
)
_USER_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class TooSlow(Refusal):
    """Git was stopped because it did not finish in time."""


class Git(Value, frozen=True):
    """The git program, tied to one git folder and one working tree."""

    program: str
    root: str
    env: dict[str, str]
    seconds: float = PATIENCE_SECONDS
    keep_open: tuple[int, ...] = ()  # Descriptors that git inherits.

    def run(
        self, *arguments: str, feed: bytes = b"", into: IO[bytes] | None = None, check: bool = True
    ) -> bytes:
        """Return git's output. A failure raises Refusal, or without `check` returns nothing."""
        overrides = [word for override in OVERRIDES for word in ("-c", override)]
        try:
            done = subprocess.run(
                [self.program, "--no-pager", *overrides, *arguments],
                cwd=self.root,
                env=self.env,
                input=feed,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=self.seconds,
                pass_fds=self.keep_open,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TooSlow(say("git.too_slow", seconds=self.seconds, folder=self.root)) from None
        except OSError as error:
            raise Refusal(say("git.failed", error=error)) from None
        if done.returncode and check:
            complaint = done.stderr.decode(errors="replace").strip()[:500]
            raise Refusal(say("git.failed", error=complaint or done.returncode))
        return b"" if done.returncode else done.stdout or b""

    def line(self, *arguments: str, feed: bytes = b"", check: bool = True) -> str:
        return os.fsdecode(self.run(*arguments, feed=feed, check=check)).removesuffix("\n")

    def names(self, *arguments: str, check: bool = True) -> list[str]:
        """Return the output of a command that was given -z."""
        return os.fsdecode(self.run(*arguments, check=check)).split("\0")[:-1]

    def apart(self, folder: str, settings: dict[str, str]) -> Self:
        """Set up a git folder of Byway's own for the same tree. No other configuration applies."""
        for part in ("objects", "refs", "info"):
            paths.make_private(os.path.join(folder, part))
        with contextlib.suppress(FileExistsError), open(f"{folder}/HEAD", "x") as head:
            head.write("ref: refs/heads/unborn\n")
        env = self.env | {
            "GIT_DIR": folder,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_COUNT": str(len(settings)),
            "GIT_OPTIONAL_LOCKS": "1",
        }
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return replace(self, env=env)

    def harmless_settings(self) -> dict[str, str]:
        found = self.names("config", "-z", "--get-regexp", HARMLESS, check=False)
        pairs = (entry.partition("\n") for entry in found)
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    def own_file(self, name: str) -> str:
        """Return where the repository keeps `name`, or "" if this is no repository."""
        path = self.line("rev-parse", "--git-path", name, check=False)
        return path and os.path.join(self.root, path)


def find(config: Config) -> str | None:
    """Return the path of a git that the model cannot have written."""
    roots = [real_path(root, config.cwd, config.env) for root in config.settings.writable_roots]
    return find_program("git", config.env, config.cwd, roots)


def program(config: Config) -> str:
    if not (found := find(config)):
        raise Refusal(say("git.missing"))
    return found


def at(program: str, root: str, env: paths.Env) -> Git:
    """Return git for the repository at `root`, which need not be one."""
    return Git(
        program,
        root,
        {name: env[name] for name in _USER_VARIABLES if name in env}
        | {
            "HOME": paths.home(env),
            "PATH": os.path.dirname(program),
            "LC_ALL": "C",
            # Left to itself, git would follow `core.worktree` to any folder.
            "GIT_DIR": os.path.join(root, ".git"),
            "GIT_WORK_TREE": root,
            "GIT_OPTIONAL_LOCKS": "0",
            # A partial clone fetches what it lacks, through a command of its own choice.
            "GIT_ALLOW_PROTOCOL": "none",
            "GIT_NO_LAZY_FETCH": "1",
        },
    )


def hidden_below(root: str, env: paths.Env) -> tuple[str, ...]:
    """Return what no tool may read under `root`, as relative names that end in a slash."""
    top = os.path.join(root, "")
    return tuple(f"{path[len(top) :]}/" for path in hidden_paths(env) if path.startswith(top))


def records(names: Iterable[str]) -> bytes:
    """Join lines for a command that was given -z."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)
