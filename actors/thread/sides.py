"""Main's half of a side conversation: the pause, the participants and the bill."""

import contextlib
import os
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from byway.runtime import addresses, paths, workspace
from byway.runtime.commands.invocation import Invocation, SideWish
from byway.runtime.conversation.branching import narrowed
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Rights
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import (
    ClientLeft,
    Dismiss,
    PeerLost,
    Remember,
    SideMayWrite,
    SideWillWrite,
    Spawn,
)
from byway.runtime.protocol.replies import MainSeenFromSide, OpenSide
from byway.runtime.rollout import reader
from byway.runtime.timers import Action
from byway.runtime.wire import Value

if TYPE_CHECKING:
    from byway.actors.main_thread import MainThread

REJOIN_SECONDS = 3.0  # Long enough for SSH, or a busy machine.


class Side(Value, frozen=True):
    """The open side."""

    id: str
    participants: frozenset[str]
    parallel: bool = False
    main_was_busy: bool = False
    ended: bool = False
    rights: Rights = Rights()


class Memo(Value, frozen=True):
    """What the hub keeps for main, because none of it may be in main's rollout."""

    side: Side | None = None
    pagers: dict[str, str] = {}  # The review that each terminal will show, by client.


class Sides:
    """Opens, joins and closes the session's one side."""

    def __init__(self, main: "MainThread") -> None:
        self._main = main
        self._memo = msgspec.convert(main.started.memos.get("sides", {}), Memo)
        self._once_closed: list[Action] = []
        self._changed: list[str] = []
        self._marker = os.path.join(paths.session_dir(main.session), "uncharged-side")
        main.on(PeerLost, self._lost)
        main.on(SideWillWrite, self._will_write)
        main.on(ClientLeft, lambda left, _: self._forget(left.client))
        main.desk.serve(req.ClosePager, self._close_pager)

    @property
    def side(self) -> Side | None:
        return self._memo.side

    def begin(self) -> None:
        """Pick up after a crash: come back paused, and charge a side that died unpaid."""
        started = self._main.started
        if self.side and self.side.id not in started.peers:
            self._main.tools.end_calls_of(self.side.id, leftovers=True)
            self._set(replace(self.side, ended=True))
        else:
            self._set(self.side)
        if self.side and not self.side.participants:
            self._close()
        for client in {*self._memo.pagers, *(self.side.participants if self.side else ())}:
            if client not in started.clients:
                self._forget(client)
        with contextlib.suppress(OSError), open(self._marker) as marker:
            if addresses.is_thread(unpaid := marker.read()) and unpaid not in started.peers:
                # If it died with the daemon, those who were in it are about to reconnect.
                self._main.pause(True)
                self._main.after(REJOIN_SECONDS, lambda: self._set(self.side))
                self._charge(unpaid)

    def view(self) -> OpenSide | None:
        if (side := self.side) is None:
            return None
        seen = self._main_as_seen(side)
        return OpenSide(side.id, seen, side.parallel, side.ended, closing=not side.participants)

    def _main_as_seen(self, side: Side) -> MainSeenFromSide:
        state = self._main.state
        if state.activity == "awaiting_approval":
            return "approval"
        if state.turn or (state.has_work and state.activity == "idle" and not side.main_was_busy):
            return "working" if side.parallel else "paused"
        if state.activity in ("interrupted", "failed"):
            return "interrupted" if state.activity == "interrupted" else "failed"
        if state.ledger.goal and state.ledger.goal.state == "active":
            return "working" if side.parallel else "paused"
        return "finished" if side.main_was_busy else "idle"

    def open(self, call: Invocation, wish: SideWish) -> str:
        main, client = self._main, call.sender.client
        side_id = wish.reopen or addresses.side(main.session, call.request.id)
        if self._in_review():
            raise Refusal(say("side.in_review"))
        if self.side:
            resent = self.side.id == side_id and client in self.side.participants
            if not resent and not (
                wish.may_join and self.side.participants and not self.side.ended
            ):
                raise Refusal(say("side.already_open"))
            if not resent and narrowed(self.side.rights, call.sender) != self.side.rights:
                raise Refusal(say("side.wider_rights"))
            self._set(replace(self.side, participants=self.side.participants | {client}))
            return self.side.id
        self._changed = []
        seed = replace(
            main.seed("side", call.sender, in_terminal=call.in_terminal),
            context_bytes=main.journal.end if wish.context else 0,
            prompt=wish.prompt,
        )
        seed = replace(seed, look_only=seed.look_only or wish.read_only)
        rights = Rights(seed.chosen["sandbox"], seed.chosen["approvals"])
        rights = replace(rights, sandbox="read-only") if seed.look_only else rights
        busy = main.state.turn is not None
        self._set(Side(side_id, frozenset({client}), wish.parallel, busy, rights=rights))
        main.journal.after(lambda: self._spawn(Spawn("side-thread", side_id, seed)))
        return side_id

    def warnings(self, call: Invocation) -> tuple[str, ...]:
        """Tell someone who has entered the side if it is unconfined, unlike their own turns."""
        unconfined = self.side is not None and self.side.rights.sandbox == "off"
        return (say("side.unconfined"),) * (unconfined and call.config.settings.sandbox != "off")

    def _spawn(self, order: Spawn) -> None:
        self._main.send(addresses.HUB, order)
        with contextlib.suppress(OSError):
            paths.make_private(os.path.dirname(self._marker))
            with open(self._marker, "w") as marker:
                marker.write(order.address)

    def _will_write(self, _notice: SideWillWrite, side: str) -> None:
        self._main.snapshots.side_will_write(side, lambda: self._main.send(side, SideMayWrite()))

    def rejoin(self, side_id: str, client: str) -> None:
        """Keep main paused for a frontend that still shows a side which died with the daemon."""
        side = self.side or Side(side_id, frozenset(), ended=True)
        if side.id == side_id and (side.participants or self.side is None):
            self._set(replace(side, participants=side.participants | {client}))

    def leave(self, side_id: str, client: str, then: Action) -> None:
        """Take a participant out. `then` runs once that is over, closing and charging included."""

        def left_early(changed: list[str]) -> None:
            self._changed = changed
            then()

        side = self.side
        if side is None or side.id != side_id:
            then()
            return
        self._set(replace(side, participants=side.participants - {client}))
        if side.participants - {client}:
            self._main.send(side.id, ClientLeft(client))
            self._main.snapshots.changed_by(side.id, left_early, is_over=False)
        else:
            self._once_closed.append(then)
            if side.participants:
                self._close()

    def changed_files(self) -> tuple[str, ...]:
        """Return the notice of what the side that was just left has changed, if anything."""
        if not self._changed:
            return ()
        return (say("side.changed_files", files=workspace.some(self._changed)),)

    def wind_down(self) -> None:
        for client in self.side.participants if self.side else ():
            self._forget(client)

    def expect_pager(self, client: str, review: str) -> None:
        self._remember(replace(self._memo, pagers=self._memo.pagers | {client: review}))

    def _close_pager(self, request: req.ClosePager, sender: str) -> None:
        self.drop_pager(addresses.client_id(sender))
        self._main.desk.done(sender, request)

    def drop_pager(self, client: str) -> None:
        if client in self._memo.pagers:
            pagers = {other: id_ for other, id_ in self._memo.pagers.items() if other != client}
            self._remember(replace(self._memo, pagers=pagers))

    def _in_review(self) -> bool:
        state = self._main.state
        call = state.turn.prompt.call if state.turn else None
        started = set(self._memo.pagers.values()) - {prompt.id for prompt in state.ledger.queue}
        return bool(started) or (call is not None and call.name == "review")

    def _forget(self, client: str) -> None:
        self.drop_pager(client)
        if self.side and client in self.side.participants:
            self.leave(self.side.id, client, lambda: None)

    def _close(self) -> None:
        """Discard is a kill. Main goes on once the side's process has gone."""
        assert self.side is not None
        side_id = self.side.id
        if self.side.ended:
            self._main.journal.barrier(lambda: self._closed(side_id))
        else:
            dismiss = partial(self._main.send, addresses.HUB, Dismiss(side_id))
            dismiss()
            self._main.journal.after(dismiss)  # Its start may still be waiting for the disk.

    def _lost(self, lost: PeerLost, _sender: str) -> None:
        side = self.side
        if side and side.id == lost.address:
            self._main.tools.end_calls_of(side.id, leftovers=True)
            self._set(replace(side, ended=True))
            if not side.participants:
                self._close()
            else:
                self._main.journal.barrier(lambda: self._charge(side.id))

    def _closed(self, side_id: str) -> None:
        def finish(changed: list[str]) -> None:
            self._changed = changed
            self._set(None)
            waiting, self._once_closed = self._once_closed, []
            for action in waiting:
                action()

        if self.side and self.side.id == side_id:
            self._charge(side_id)
            self._main.snapshots.changed_by(side_id, finish, is_over=True)

    def _charge(self, side_id: str) -> None:
        """Fold the side's tokens into the total. Its id keeps that from happening twice."""
        side = fold_all(State(side_id), reader.read(side_id).events)
        if side.seq:
            self._main.create_in(side.ledger.cwd)
            self._main.charge(side_id, side.usage)
        self._main.journal.after(self._unmark)

    def _unmark(self) -> None:
        if self.side is None or self.side.ended:
            with contextlib.suppress(OSError):
                os.unlink(self._marker)
                os.rmdir(os.path.dirname(self._marker))

    def _set(self, side: Side | None) -> None:
        self._remember(replace(self._memo, side=side))
        self._main.pause(side is not None and not side.parallel)

    def _remember(self, memo: Memo) -> None:
        if memo != self._memo:
            self._memo = memo
            self._main.send(addresses.HUB, Remember("sides", memo))
