"""The file system as a sandbox sees it: a rule for each of a few paths, and the deepest wins."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from typing import Literal

from byway.runtime.sandbox import repositories
from byway.runtime.sandbox.places import ancestors
from byway.runtime.sandbox.policy import Policy

Rule = Literal["read", "write", "hide", "private", "replace", "link", "system"]
SHOWN = ("read", "write")
REPLACED: tuple[Rule, ...] = ("private", "replace")


class Mounts:
    """Works out the rules from a policy and from what is on the disk now."""

    def __init__(self, policy: Policy, sockets: Iterable[str]) -> None:
        self._tmp = policy.tmp
        self.rules: dict[str, Rule] = {"/": "read", "/dev": "system", "/proc": "system"}
        self.rules["/tmp"] = "private"
        if os.path.isdir("/run"):  # Where services listen.
            self.rules["/run"] = "replace"
        self.rules[policy.workspace] = "read"
        self.rules |= dict.fromkeys(policy.writable, "write")
        for path in sorted(policy.needed):
            self._show(path, inside=REPLACED)
        checkouts = (found for root in policy.writable for found in repositories.nested(root))
        nested = [path for checkout in checkouts for path in repositories.git_paths(checkout)]
        hidden = {*policy.hidden, *sockets}
        # Parents go first, so that what lies inside them is judged by their final rule.
        for path in filter(os.path.exists, sorted({*hidden, *policy.protected, *nested})):
            if path in hidden and self.rule_at(path) in SHOWN:
                self._guard(path, "hide")
            elif path not in policy.writable and self.rule_at(path) == "write":
                self._guard(path, "read")
        for path in policy.shared:
            self._show(path, inside=(*REPLACED, "hide"))
        self.rules |= dict.fromkeys((policy.cache, policy.output), "write")

    def rule_at(self, path: str) -> Rule:
        return next(self.rules[step] for step in (path, *ancestors(path)) if step in self.rules)

    def _show(self, path: str, inside: tuple[Rule, ...]) -> None:
        real = os.path.realpath(path)
        if real not in self.rules and self.rule_at(real) in inside:
            self.rules[real] = "read"
        # A second mount would get round the rules below the first, so another name is a link.
        if path != real and self.rule_at(path) in inside:
            self.rules[path] = "link"

    def _guard(self, path: str, rule: Rule) -> None:
        """Pin the folders above too: a mount point cannot be renamed to make room for a fake."""
        for folder in ancestors(path):
            if folder in self.rules or self.rule_at(folder) != "write":
                break
            self.rules[folder] = "write"
        self.rules[path] = rule

    def clear_the_way(self) -> None:
        """Mount points under /tmp are made in the session's folder, where links may be waiting."""
        for path in self.rules:
            if self.rule_at(os.path.dirname(path)) == "private":
                for step in reversed((path, *ancestors(path)[:-2])):
                    place = self._tmp + step.removeprefix("/tmp")
                    with contextlib.suppress(FileNotFoundError):
                        if not stat.S_ISDIR(os.lstat(place).st_mode):
                            os.unlink(place)

    def arguments(self) -> Iterator[str]:
        """Say it to bubblewrap, parents first."""
        emptied = []
        for path, rule in sorted(self.rules.items()):
            if rule == "system":
                yield from (f"--{path[1:]}", path)
            elif rule == "private":
                yield from ("--bind", self._tmp, path)
            elif rule == "link":
                yield from ("--symlink", os.path.realpath(path), path)
            elif rule in SHOWN:
                yield from ("--bind" if rule == "write" else "--ro-bind", path, path)
            elif os.path.isdir(path):
                yield from ("--tmpfs", path)
                emptied.append(path)
            else:
                yield from ("--ro-bind", os.devnull, path)
        for path in emptied:  # Only now, because mount points were made inside them.
            yield from ("--remount-ro", path)


def listening_sockets() -> set[str]:
    """Return the host's named sockets: a read-only mount does not stop a connection."""
    with contextlib.suppress(OSError), open("/proc/net/unix", "rb") as table:
        names = {os.fsdecode(line.rstrip(b"\n").split(None, 7)[-1]) for line in table}
        real = {os.path.realpath(name) for name in names if name.startswith("/")}
        return set(filter(_is_socket, real))
    return set()


def _is_socket(path: str) -> bool:
    return os.path.exists(path) and not os.path.isdir(path) and not os.path.isfile(path)
