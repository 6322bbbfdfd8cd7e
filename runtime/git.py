"""Running git outside the sandbox, on a workspace that cannot be trusted.

A repository's configuration can name programs in many ways: monitors, hooks, filters, text
converters, diff drivers, pagers. So a repository is only ever *asked* things that read no file of
the working tree. Whatever does read one runs in a git folder of Byway's own, which borrows the
repository's objects and a copy of its index, and takes nothing but a few harmless settings.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Self

from msgspec.structs import replace

from byway.runtime import paths, workspace
from byway.runtime.config.layers import Config
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.sandbox.places import hidden_paths, real_path
from byway.runtime.sandbox.programs import find_program
from byway.runtime.wire import Value

PATIENCE_SECONDS = 60.0
MAX_DIFF_MIB = 24  # It must still fit in one message once it is escaped.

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
DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "-M")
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


class Diff(Value, frozen=True):
    """A unified diff, and a word for the person on each thing that it leaves out."""

    text: str
    warnings: tuple[str, ...] = ()


class Repository:
    """The repository that holds a folder. Raises Refusal if there is none."""

    def __init__(self, config: Config) -> None:
        self.root = workspace.root(os.path.realpath(config.cwd))
        self._git = at(program(config), self.root, config.env)
        self._hidden = hidden_below(self.root, config.env)
        self._objects = self._git.own_file("objects")
        if not self._objects:
            raise Refusal(say("git.no_repository", folder=config.cwd))

    def resolve(self, name: str) -> str:
        """Return the id of the commit that `name` stands for, or ""."""
        if name.startswith(("-", "^")) or "\0" in name:
            return ""
        return self._git.line("rev-parse", "--verify", "-q", f"{name}^{{commit}}", check=False)

    def is_branch(self, name: str) -> bool:
        return any(self.resolve(f"refs/{kind}/{name}") for kind in ("heads", "remotes"))

    def uncommitted(self) -> Diff:
        """Compare the working tree, untracked files included, with the last commit."""
        return self._diff(self.resolve("HEAD"))

    def against(self, branch: str) -> Diff:
        """Compare the working tree with the commit where it parted from `branch`."""
        other = self._commit(branch)
        return self._diff(self._git.line("merge-base", "HEAD", other, check=False) or other)

    def of_commit(self, name: str) -> Diff:
        """Compare a commit with its first parent."""
        commit = self._commit(name)
        return self._diff(self.resolve(f"{commit}^"), commit)

    def _commit(self, name: str) -> str:
        if not (commit := self.resolve(name)):
            raise Misuse(say("git.unknown_revision", name=name))
        return commit

    def _diff(self, old: str, new: str = "") -> Diff:
        with self._borrowed() as git, tempfile.TemporaryFile(dir=git.env["GIT_DIR"]) as output:
            warnings = [] if new else self._add_untracked(git)
            old = old or git.line("hash-object", "-t", "tree", "--stdin")
            git.run(*DIFF, *filter(None, (old, new)), "--", into=output)
            output.seek(0)
            text = output.read(MAX_DIFF_MIB << 20)
            if output.read(1):
                text = text[: text.rfind(b"\n") + 1]
                warnings.append(say("git.diff_cut", mib=MAX_DIFF_MIB))
        return Diff(text.decode(errors="replace"), tuple(warnings))

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[Git]:
        settings = self._git.harmless_settings()
        hashing = "sha256" if settings.pop("extensions.objectformat", "") == "sha256" else "sha1"
        # Not in /tmp, where a command may be able to write.
        scratch = paths.make_private(os.path.join(paths.data_dir(), "scratch"))
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            git = self._git.apart(folder, settings | {"core.bigFileThreshold": f"{MAX_DIFF_MIB}m"})
            with open(f"{folder}/config", "w") as config:
                config.write("[core]\nrepositoryformatversion = 1\n")
                config.write(f"[extensions]\nobjectformat = {hashing}\n")
            os.mkdir(f"{folder}/objects/info")
            with open(f"{folder}/objects/info/alternates", "wb") as alternates:
                alternates.write(os.fsencode(self._objects))
            own = os.path.dirname(self._git.own_file("index"))
            for name in os.listdir(own):
                if name.partition(".")[0] in ("index", "sharedindex") and name != "index.lock":
                    copy_if_file(os.path.join(own, name), os.path.join(folder, name))
            for name in ("info/exclude", "info/attributes"):
                copy_if_file(self._git.own_file(name), os.path.join(folder, name))
            yield git

    def _add_untracked(self, git: Git) -> list[str]:
        """Enter them as empty files: git then sees that they differ, and nothing is stored."""
        empty = git.line("hash-object", "-w", "--stdin")
        added, nested, large = [], [], []
        for name in git.names("ls-files", "-z", "--others", "--exclude-standard"):
            path = os.path.join(self.root, name)
            if f"{name}/".startswith(self._hidden):
                continue
            with contextlib.suppress(OSError):
                if name.endswith("/"):
                    nested.append(name)
                elif os.lstat(path).st_size > MAX_DIFF_MIB << 20 or not is_readable(path):
                    large.append(name)
                else:
                    added.append(f"100644 {empty}\t{name}")
        git.run("update-index", "-z", "--index-info", feed=records(added))
        left_out = {"git.nested": nested, "git.unread": large}
        return [say(key, files=workspace.some(names)) for key, names in left_out.items() if names]


def is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) or os.path.islink(path)


def copy_if_file(source: str, target: str) -> None:
    # With its time: git compares that with the files' to know whether an index can be believed.
    with contextlib.suppress(FileNotFoundError):
        if os.path.isfile(source):
            shutil.copy2(source, target)
