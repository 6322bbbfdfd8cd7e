"""Which changes belong to which turn.

Main's turn and a side are the two possible writers. Whenever one of them comes or goes, a picture
is taken, and what differs from the last picture is shared out between those who were there.
"""

import contextlib
import os
import time

from msgspec.structs import replace

from byway.runtime.config import setup
from byway.runtime.conversation.events import Event
from byway.runtime.errors import Refusal
from byway.runtime.git import TooSlow
from byway.runtime.i18n import say
from byway.runtime.rollout import reader
from byway.runtime.snapshots import authorship, neighbours, records
from byway.runtime.snapshots.authorship import Activity
from byway.runtime.snapshots.records import Change, Journal, Picture, TurnRecord
from byway.runtime.snapshots.shadow import Progress, Shadow, TooLarge
from byway.runtime.snapshots.store import Store
from byway.runtime.wire import Value

REST_SECONDS = 3600  # After a folder has proved too large, until it is tried again.


class Closed(Value, frozen=True):
    """What a turn that has just ended had changed, and what the side has so far."""

    by_turn: int = 0
    by_side: tuple[str, ...] = ()
    problem: str = ""


class Timeline:
    """`calls` are the tool events of recent turns, by turn. Others are read from the rollout."""

    def __init__(self, store: Store, calls: dict[str, list[Event]], progress: Progress) -> None:
        self._store, self._calls, self._progress = store, calls, progress
        self._folder = os.path.realpath(store.config.cwd)
        self._gave_up = dict(store.journal.gave_up)

    def warm_up(self) -> None:
        """Take the folder's first picture, the only slow one, before anything waits for it."""
        with contextlib.suppress(Refusal, OSError):
            if not (shadow := self._store.shadow(self._folder)).notes.tree:
                self._picture(shadow)
        self._store.write(replace(self._store.journal, gave_up=self._gave_up))

    def admit(self, turn_id: str, title: str, side: str, *, look: bool = False) -> Closed:
        """Note who may write from now on. Saying the same again takes no picture, unless `look`."""
        store, journal = self._store, self._store.journal
        if (journal.turn.id if journal.turn else "", journal.side) == (turn_id, side) and not look:
            return Closed()
        anyone = bool(turn_id or side)
        picture, shadow, problem = None, None, ""
        try:
            if last := journal.picture:
                shadow = store.shadow(last.folder, last.root)
                picture = self._picture(shadow)
                journal = self._share_out(journal, last, *shadow.compare(last, picture))
            if anyone and not (picture and picture.folder == self._folder):
                picture = self._picture(store.shadow(self._folder), afresh=True)
        except (Refusal, OSError) as error:
            picture, problem = None, str(error)
        turn = journal.turn and replace(journal.turn, problem=journal.turn.problem or problem)
        closed = Closed(problem=problem)
        if turn and turn.id != turn_id:
            if turn.changes or turn.uncovered or turn.problem:
                records.add_turn(store.session, turn)
            sure = sum(not change.doubtful for change in turn.changes.values())
            closed, turn = replace(closed, by_turn=sure), None
        if turn_id and turn is None:
            root = picture.root if picture else ""
            turn = TurnRecord(turn_id, title, self._folder, root, problem=problem)
        closed = replace(closed, by_side=tuple(sorted(journal.side_changed)))
        if journal.side != side:
            journal = replace(journal, side=side, side_changed=frozenset())
        picture = picture if anyone else None
        store.write(replace(journal, turn=turn, picture=picture, gave_up=self._gave_up))
        if shadow and not anyone:
            with contextlib.suppress(Refusal):  # The next turn tries again.
                store.tidy(shadow)
        return closed

    def _picture(self, shadow: Shadow, *, afresh: bool = False) -> Picture:
        config = replace(self._store.config, cwd=shadow.folder)
        if setup.is_too_wide(config):
            raise Refusal(say("undo.too_wide", folder=shadow.folder))
        when, why = self._gave_up.get(shadow.folder, (0.0, ""))
        if time.time() < when + REST_SECONDS:
            raise Refusal(why)
        try:
            shadow.follow_ignore_rules(config.env)
            picture = shadow.picture(self._progress)
            if afresh and shadow.forget_ignored():
                picture = shadow.picture(self._progress)
        except (TooLarge, TooSlow) as error:
            self._gave_up[shadow.folder] = (time.time(), str(error))
            raise
        return picture

    def _share_out(
        self, journal: Journal, since: Picture, changes: dict[str, Change], others: set[str]
    ) -> Journal:
        if not (changes or others):
            return journal
        turn = journal.turn
        main = self._activity(self._store.session, turn.id) if turn else Activity()
        side = self._activity(journal.side) if journal.side else Activity()
        own, by_side, uncovered = dict(turn.changes if turn else {}), set(), set()
        session = self._store.session
        theirs = neighbours.written(session, since.taken) if turn and changes else set()
        for name in (*changes, *others):
            moment = authorship.moment_of(name.removesuffix("/"), since)
            if side.includes(moment):
                by_side.add(name)
            elif name in changes:
                doubtful = moment.exact and not main.includes(moment)
                doubtful |= os.path.join(since.root, name) in theirs
                _extend(own, name, replace(changes[name], doubtful=doubtful))
            elif main.includes(moment) or not moment.exact:
                uncovered.add(name)
        if turn:
            turn = replace(
                turn,
                changes=own,
                uncovered=turn.uncovered | uncovered,
                by_side=turn.by_side | by_side,
            )
        # An ignored folder whose time has moved is mostly a cache, and no news to anyone.
        news = {shown(since.root, since.folder, name) for name in by_side if name[-1] != "/"}
        return replace(journal, turn=turn, side_changed=journal.side_changed | news)

    def _activity(self, thread: str, turn: str = "") -> Activity:
        known = self._calls.get(turn)
        return authorship.activity(known or reader.read(thread, whole=True).events)


def _extend(changes: dict[str, Change], name: str, change: Change) -> None:
    """Join a change to the turn's earlier one, unless someone else's came between them."""
    earlier = changes.pop(name, None)
    if earlier and earlier.after == change.before:
        change = replace(earlier, after=change.after, doubtful=earlier.doubtful or change.doubtful)
    if change.before != change.after:
        changes[name] = change


def shown(root: str, folder: str, name: str) -> str:
    """Return a name as seen from the folder that the person works in."""
    return os.path.join(root, name).removeprefix(os.path.join(folder, ""))
