"""Taking back the last turn's changes. It can be run again after a crash at any point."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec.structs import replace

from byway.runtime import paths, workspace
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.snapshots import records
from byway.runtime.snapshots.records import Change, TurnRecord, Version
from byway.runtime.snapshots.store import Store
from byway.runtime.snapshots.timeline import shown
from byway.runtime.snapshots.tree import Tree, blob_of

KEPT_COPIES = 20

# What to do about files that someone else has edited: stop, restore the rest, or restore all.
Scope = Literal["", "rest", "all"]


def undo(store: Store, undo_id: str, scope: Scope, tell: Callable[[str], None]) -> str:
    """Return the report. Raises Refusal, and then the turn can still be undone.

    The model reads the report, so news of what a side did goes to `tell`, for the person alone.
    """
    journal = store.journal
    if journal.undo_id != undo_id:
        if not (stored := records.turn_files(store.session)):
            return say("undo.nothing")
        turn = records.load(stored[-1], TurnRecord("", problem=say("undo.damaged")))
        try:
            report = _Undo(store, turn, tell).run(scope)
        except OSError as error:
            raise Refusal(say("undo.failed", error=error)) from None
        # Written first: a crash between the two steps must not let this go on to an older turn.
        store.write(replace(journal, undo_id=undo_id, undo_report=report))
        os.unlink(stored[-1])
    return store.journal.undo_report


class _Undo:
    def __init__(self, store: Store, turn: TurnRecord, tell: Callable[[str], None]) -> None:
        self._store, self._turn, self._tell = store, turn, tell
        self._tree = Tree(turn.root, store.limits.file_bytes)
        self._failures: dict[str, str] = {}

    def run(self, scope: Scope) -> str:
        turn = self._turn
        is_there = os.path.isdir(turn.folder) and os.path.realpath(turn.folder) == turn.folder
        if turn.changes and not is_there:
            gone = say("session.no_folder", folder=turn.folder)
            if scope == "rest":
                return gone
            raise Refusal(f"{gone}\n{say('undo.try_again')}")
        now = {name: self._tree.version(name) for name in turn.changes}
        due = {name: change for name, change in turn.changes.items() if now[name] != change.before}
        edited = {name for name, change in due.items() if self._is_edited(name, change, now)}
        if edited and not scope:
            raise Refusal(say("undo.edited", files=self._names(edited)))
        left = edited if scope == "rest" else set()
        due = {name: change for name, change in due.items() if name not in left}
        copies = self._keep_copies([name for name in due if now[name]])
        self._restore(due)
        lines = self._report(due, left, copies)
        if self._failures and scope != "rest":
            raise Refusal("\n".join((*lines, say("undo.try_again"))))
        return "\n".join(lines)

    def _is_edited(self, name: str, change: Change, now: dict[str, Version | None]) -> bool:
        obstacle = self._tree.obstacle(name)
        in_the_way = bool(obstacle) and obstacle not in now
        return change.doubtful or now[name] != change.after or in_the_way or self._is_taken(name)

    def _is_taken(self, name: str) -> bool:
        """Whether a folder now has this name, and holds files that the turn did not make."""
        top, root = os.path.join(self._turn.root, name), self._turn.root
        if self._turn.changes[name].before is None or os.path.islink(top):
            return False
        inside = (os.path.join(up, leaf) for up, _, leaves in os.walk(top) for leaf in leaves)
        return any(os.path.relpath(path, root) not in self._turn.changes for path in inside)

    def _keep_copies(self, names: list[str]) -> str:
        if not names:
            return ""
        parent = paths.make_private(
            os.path.join(paths.session_dir(self._store.session), "replaced")
        )
        older = paths.oldest_first(entry.path for entry in os.scandir(parent))
        for path in older[: 1 - KEPT_COPIES]:
            shutil.rmtree(path, ignore_errors=True)
        folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=parent)
        for name in names:
            self._tree.copy_out(name, folder)
        return folder

    def _restore(self, due: dict[str, Change]) -> None:
        # Removals come first, as a new file may stand where an old folder was, or the reverse.
        for name in (name for name, change in due.items() if change.before is None):
            with self._noting_failure(name):
                self._tree.remove(name, up_to=self._turn.folder)
        wanted = {name: change.before for name, change in due.items() if change.before}
        if not wanted:
            return
        shadow = self._store.shadow(self._turn.folder, self._turn.root)
        contents = shadow.contents([version.blob for version in wanted.values()])
        for (name, version), content in zip(wanted.items(), contents, strict=True):
            if content is None or blob_of(content) != version.blob:
                self._failures[name] = say("undo.damaged")
                continue
            with self._noting_failure(name):
                self._tree.write(name, content, version.mode, due[name].permissions)

    @contextlib.contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failures[name] = error.strerror or str(error)

    def _report(self, due: dict[str, Change], left: set[str], copies: str) -> list[str]:
        turn = self._turn
        done = {name: change for name, change in due.items() if name not in self._failures}
        if alone := turn.by_side - done.keys():
            self._tell(say("undo.by_side", files=self._names(alone)))
        if shared := turn.by_side & done.keys():
            self._tell(say("undo.after_side", files=self._names(shared)))
        groups = {
            "undo.restored": [name for name, change in done.items() if change.before],
            "undo.removed": [name for name, change in done.items() if not change.before],
            "undo.left": left,
            "undo.uncovered": turn.uncovered,
            "undo.not_restored": [f"{name} ({why})" for name, why in self._failures.items()],
        }
        lines = [say("undo.done" if done else "undo.none_restored", text=turn.text)]
        lines += [say(key, files=self._names(names)) for key, names in groups.items() if names]
        if turn.problem:
            lines.append(say("undo.no_snapshot", problem=turn.problem))
        if copies:
            lines.append(say("undo.copies", folder=copies))
        return [*lines, say("undo.limits")]

    def _names(self, names: Iterable[str]) -> str:
        here = os.path.realpath(self._store.config.cwd)
        return workspace.some(sorted(shown(self._turn.root, here, name) for name in names))
