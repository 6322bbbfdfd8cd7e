"""The diffs of a person's repository, made without running anything that it names."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

from byway.runtime import paths, workspace
from byway.runtime.config.layers import Config
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.git import Git, at, hidden_below, program, records
from byway.runtime.i18n import say
from byway.runtime.wire import Value

MAX_DIFF_MIB = 24  # It must still fit in one message once it is escaped.
DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "-M")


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
                    _copy_if_file(os.path.join(own, name), os.path.join(folder, name))
            for name in ("info/exclude", "info/attributes"):
                _copy_if_file(self._git.own_file(name), os.path.join(folder, name))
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
                elif os.lstat(path).st_size > MAX_DIFF_MIB << 20 or not _is_readable(path):
                    large.append(name)
                else:
                    added.append(f"100644 {empty}\t{name}")
        git.run("update-index", "-z", "--index-info", feed=records(added))
        left_out = {"git.nested": nested, "git.unread": large}
        return [say(key, files=workspace.some(names)) for key, names in left_out.items() if names]


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) or os.path.islink(path)


def _copy_if_file(source: str, target: str) -> None:
    # With its time: git compares that with the files' to know whether an index can be believed.
    with contextlib.suppress(FileNotFoundError):
        if os.path.isfile(source):
            shutil.copy2(source, target)
