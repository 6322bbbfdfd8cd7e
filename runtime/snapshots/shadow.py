"""A git repository of Byway's own that holds pictures of one folder, byte for byte."""

import contextlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from byway.runtime import git, paths, workspace
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.snapshots import records
from byway.runtime.snapshots.records import MIB, NOT_STORED, Change, Limits, Notes, Picture, Version

BATCH_FILES = 5_000
BATCH_BYTES = 64 * MIB
PACKED_FROM = 200  # Files. A loose object takes a disk block of its own.
COST_OF_TREES = 64 << 10  # A rough allowance, for each picture that differs from the last.
ATTEMPTS = 3
USUAL_PERMISSIONS = (0o644, 0o755, 0o664, 0o775)
PLACEHOLDER = ".byway-placeholder"

SETTINGS = {
    "core.compression": "1",
    "core.protectNTFS": "false",
    "user.name": "Byway",
    "user.email": "byway@localhost",
}
# This file outranks every .gitattributes.
NO_CONVERSION = b"* -text -crlf -eol -filter -ident -working-tree-encoding\n"
STATUS = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
TRACKED_BUT_IGNORED = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")

Progress = Callable[[int, int], None]


class TooLarge(Refusal):
    """Trying again at once would only stall the next turn too."""


class Shadow:
    """Use it only while holding the session's lock, which its git processes inherit."""

    def __init__(self, theirs: git.Git, path: str, folder: str, limits: Limits) -> None:
        self.folder, self._theirs, self._limits = folder, theirs, limits
        self.root, self._path = theirs.root, path
        self._git = theirs.apart(self._path, SETTINGS)
        self._notes_file = os.path.join(self._path, "notes.json")
        self.notes = records.load(self._notes_file, Notes())
        self._remove("index.lock")  # No git of ours is running, so it is stale.

    def follow_ignore_rules(self, env: paths.Env) -> None:
        """Ignore what the person's repository does, and what no command may read."""
        rules = b""
        if their_rules := self._theirs.own_file("info/exclude"):
            if os.path.isfile(their_rules):
                with open(their_rules, "rb") as file:
                    rules = file.read(MIB).removeprefix(b"\xef\xbb\xbf")
            if personal := self._theirs.harmless_settings().get("core.excludesfile"):
                self._git = self._theirs.apart(
                    self._path, SETTINGS | {"core.excludesFile": personal}
                )
        else:
            rules = "\n".join(f"{name}/" for name in workspace.GENERATED).encode()
        for name in git.hidden_below(self.root, env):
            rules += b"\n/" + re.sub(rb"([][*?\\])", rb"\\\1", os.fsencode(name[:-1]))
        for name, content in (("exclude", rules), ("attributes", NO_CONVERSION)):
            with open(os.path.join(self._path, "info", name), "wb") as file:
                file.write(content)

    def forget_ignored(self) -> bool:
        """Stop following files that have come to be ignored. Not between two compared pictures."""
        if not self.notes.new_rules:
            return False
        self._drop(ignored := self._git.names(*TRACKED_BUT_IGNORED))
        self.notes.new_rules = False
        records.save(self._notes_file, self.notes)
        return bool(ignored)

    def picture(self, progress: Progress) -> Picture:
        deadline = time.monotonic() + self._limits.seconds
        for attempt in range(1, ATTEMPTS):
            try:
                return self._picture(deadline, progress)
            except (git.TooSlow, TooLarge):
                raise
            except Refusal:
                # First suspect a file that changed as git read it, and then a power cut.
                if attempt > 1:
                    self._remove("index", "HEAD")
                    self._theirs.apart(self._path, SETTINGS)
                    self.notes.tree = ""
        return self._picture(deadline, progress)

    def _picture(self, deadline: float, progress: Progress) -> Picture:
        taken, notes = time.time(), self.notes
        as_loaded = msgspec.to_builtins(notes)
        listed = self._survey()
        if notes.tree and any(name.endswith(".gitignore") for name in listed):
            notes.new_rules = True
        left_out = {name: self._stamp(name) for name, code in listed.items() if code == "!!"}
        view = Picture(self.folder, self.root, "", taken, left_out, {})
        listed |= {name: "??" for name in self._forced(bool(left_out)) if view.misses(name)}
        wanted, gone = self._sort_out(listed, left_out)
        self._drop(gone)
        late = self._store(wanted, deadline, progress)
        self._drop([name for name in late if listed[name] != "??"])
        left_out |= {name: self._stamp(name) for name in late}
        unsaved = any(code[0] not in " ?!" for code in listed.values())
        if wanted or gone or unsaved or not notes.tree:
            self._commit()
        if msgspec.to_builtins(notes) != as_loaded:
            records.save(self._notes_file, notes)
        return replace(view, tree=notes.tree, permissions=dict(notes.permissions))

    def _survey(self) -> dict[str, str]:
        """Return git's two-letter code for each name that is new, changed, gone or ignored."""
        while True:
            found = self._git.names("--literal-pathspecs", *STATUS, "--", self.folder)
            listed = {entry[3:]: entry[:2] for entry in found}
            if len(listed) > self._limits.new_files:
                limit = self._limits.new_files
                raise TooLarge(say("undo.too_many", folder=self.folder, limit=limit))
            nested = [
                name
                for name, code in listed.items()
                if code == "??" and name.endswith("/") and name + PLACEHOLDER not in listed
            ]
            # Git stops at a repository inside another, unless it tracks something in there.
            if not self._enter_placeholders(nested):
                return listed

    def _enter_placeholders(self, folders: list[str]) -> bool:
        if not folders:
            return False
        blob = self._git.line("hash-object", "-w", "--stdin")
        entries = git.records(f"100644 {blob}\t{folder}{PLACEHOLDER}" for folder in folders)
        self._git.run("update-index", "-z", "--index-info", feed=entries)
        # It refuses some names, such as .GIT, and the survey must end all the same.
        entered = set(self._git.names("ls-files", "-z", "--", f"*/{PLACEHOLDER}"))
        return any(folder + PLACEHOLDER in entered for folder in folders)

    def _forced(self, anything_ignored: bool) -> list[str]:
        if anything_ignored and (index := self._theirs.own_file("index")):
            if (now := self._stamp(index)) != self.notes.forced_at:
                listing = ("--literal-pathspecs", *TRACKED_BUT_IGNORED, "--", self.folder)
                self.notes.forced = self._theirs.names(*listing, check=False)
                self.notes.forced_at = now
            return self.notes.forced
        return []

    def _sort_out(
        self, listed: dict[str, str], left_out: dict[str, str]
    ) -> tuple[list[tuple[int, str]], list[str]]:
        """Return the sizes and names to store, and the names to drop. The rest is left out."""
        notes, limits = self.notes, self._limits
        found: list[tuple[int, str, os.stat_result]] = []
        for name in (name for name, code in listed.items() if code[1] not in " !"):
            with contextlib.suppress(OSError):
                if listed[name][1] != "D":
                    status = os.lstat(os.path.join(self.root, name))
                    found.append((status.st_size, name, status))
        room = min(limits.picture_bytes, limits.store_bytes - notes.used)
        wanted, no_room = [], {}
        for size, name, status in sorted(found):
            stamp, is_link = records.stamp(status), stat.S_ISLNK(status.st_mode)
            readable = stat.S_ISREG(status.st_mode) and os.access(f"{self.root}/{name}", os.R_OK)
            if not (is_link or readable) or size > limits.file_bytes:
                left_out[name] = stamp
            elif size > room or notes.no_room.get(name) == stamp:
                left_out[name] = no_room[name] = stamp
            else:
                room -= size
                wanted.append((size, name))
                left_out.pop(name, None)
                notes.permissions.pop(name, None)
                if not is_link and stat.S_IMODE(status.st_mode) not in USUAL_PERMISSIONS:
                    notes.permissions[name] = stat.S_IMODE(status.st_mode)
        kept = {name for _, name in wanted}
        gone = [name for name, code in listed.items() if code[1] not in " ?!" and name not in kept]
        for name in gone:
            notes.permissions.pop(name, None)
        notes.no_room = no_room
        return wanted, gone

    def _store(
        self, wanted: list[tuple[int, str]], deadline: float, progress: Progress
    ) -> list[str]:
        """Store files, and return those that there was no time for."""
        packed = len(wanted) >= PACKED_FROM and self._can_pack()
        options = ("-c", "core.bigFileThreshold=1") if packed else ()
        report = progress if len(wanted) > BATCH_FILES else lambda *_: None
        done = 0
        try:
            for batch in _batches(wanted):
                report(done, len(wanted))
                feed = git.records(name for _, name in batch)
                update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
                self._git.run(*options, *update, feed=feed)
                self.notes.used += sum(size for size, _ in batch)
                done += len(batch)
                if time.monotonic() > deadline:
                    break
        finally:
            report(len(wanted), len(wanted))
        return [name for _, name in wanted[done:]]

    def _can_pack(self) -> bool:
        # Before this version, update-index would make a pack for every file.
        return [int(part) for part in re.findall(r"\d+", self._git.line("version"))] >= [2, 37]

    def _drop(self, names: list[str]) -> None:
        if names:
            self._git.run(
                "update-index", "--force-remove", "-z", "--stdin", feed=git.records(names)
            )

    def _commit(self) -> None:
        """Make HEAD match the index, so that the next survey lists only what has changed."""
        notes, tree = self.notes, self._git.line("write-tree")
        commit = self._git.run("commit-tree", tree)
        with open(os.path.join(self._path, "HEAD.new"), "wb") as head:
            head.write(commit)
        os.replace(head.name, os.path.join(self._path, "HEAD"))
        notes.used += COST_OF_TREES
        notes.used_when_tidy = notes.used_when_tidy if notes.tree else notes.used
        notes.tree = tree

    def _stamp(self, name: str) -> str:
        with contextlib.suppress(OSError):
            return records.stamp(os.lstat(os.path.join(self.root, name)))
        return ""

    def _remove(self, *names: str) -> None:
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self._path, name))

    def compare(self, old: Picture, new: Picture) -> tuple[dict[str, Change], set[str]]:
        """Return what can be changed back, and the names of what else has changed."""
        changes: dict[str, Change] = {}
        others = {name for name, _ in old.left_out.items() ^ new.left_out.items()}
        fields = (
            self._git.names("diff-tree", "-r", "-z", old.tree, new.tree)
            if old.tree != new.tree
            else []
        )
        for facts, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, kind = facts[1:].split()
            if kind == "A" and old.misses(name):
                # It may have been there all along, so taking it away is no way back.
                if self._stamp(name) == old.left_out.get(name):
                    others.discard(name)
                continue
            before = None if kind == "A" else Version(int(old_mode, 8), old_blob)
            after = None if kind == "D" else Version(int(new_mode, 8), new_blob)
            if kind == "D" and name in new.left_out:
                after = Version(NOT_STORED, new.left_out[name])
            changes[name] = Change(before, after, old.permissions.get(name, 0))
        return changes, others - changes.keys()

    def contents(self, blobs: list[str]) -> Iterator[bytes | None]:
        """Yield each blob, or None for one that is lost."""
        with tempfile.TemporaryFile(dir=self._path) as output:
            feed = "".join(f"{blob}\n" for blob in blobs).encode()
            self._git.run("cat-file", "--batch", feed=feed, into=output, check=False)
            output.seek(0)
            for _ in blobs:
                size = (output.readline().split() or [b""])[-1]
                yield output.read(int(size) + 1)[:-1] if size.isdigit() else None

    def size_of(self, blobs: Iterable[str]) -> int:
        feed = "".join(f"{blob}\n" for blob in blobs).encode()
        sizes = self._git.run("cat-file", "--batch-check=%(objectsize:disk)", feed=feed)
        return sum(int(size) for size in sizes.splitlines() if size.isdigit())

    @property
    def is_untidy(self) -> bool:
        return self.notes.used - self.notes.used_when_tidy > self._limits.history_bytes

    def keep_only(self, blobs: set[str]) -> None:
        """Delete everything but these and the latest picture."""
        entries = git.records(f"100644 blob {blob}\t{blob}" for blob in blobs)
        tree = self._git.run("mktree", "-z", "--missing", feed=entries)
        paths.write_private(os.path.join(self._path, "refs", "kept"), tree)
        self._git.run("repack", "-adnq", "--window=0")
        self._git.run("prune", "--expire=now")
        sizes = re.findall(
            r"^size(?:-pack)?: (\d+)", self._git.line("count-objects", "-v"), re.MULTILINE
        )
        self.notes.used = self.notes.used_when_tidy = sum(map(int, sizes)) << 10
        records.save(self._notes_file, self.notes)


def _batches(files: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    start = total = 0
    for end, (size, _) in enumerate(files, 1):
        total += size
        if end - start == BATCH_FILES or total >= BATCH_BYTES or end == len(files):
            yield files[start:end]
            start, total = end, 0
