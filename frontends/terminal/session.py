"""Which threads are on the screen, and keeping them in step with the daemon."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from byway.frontends.terminal import editor, ink, status, tty
from byway.frontends.terminal.entries import Banner
from byway.frontends.terminal.history import History
from byway.frontends.terminal.link import Link
from byway.frontends.terminal.pager import Pager
from byway.frontends.terminal.pane import FullPane, MainPane, Pane
from byway.frontends.terminal.picker import Picker
from byway.frontends.terminal.screen import Screen
from byway.frontends.terminal.view import Item
from byway.runtime import addresses, i18n
from byway.runtime.errors import Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.keys import Keymap
from byway.runtime.protocol.replies import (
    Attached,
    Choice,
    Done,
    Notice,
    Refused,
    Reply,
    SessionLost,
    Status,
    Summary,
    Update,
)
from byway.runtime.protocol.requests import Attach, Detach

LONG_TURN_SECONDS = 10.0
REMEMBERED_ENDINGS = 16


class Session:
    """Main, and whatever covers it: a side or a sub-agent, and a pager."""

    def __init__(self, link: Link, screen: Screen, *, watching: bool) -> None:
        self.link, self.screen, self.watching = link, screen, watching
        self.history = History()
        self.main = MainPane("", link, self.history)
        self.over: FullPane | None = None
        self.pager: Pager | None = None
        self.keymap = Keymap({})
        self.folder = ""  # For `Submit.cwd`.
        self.is_moving = False  # To another thread, maybe. Keys wait until it is known which.
        self.is_over = False
        self.failure: Refusal | None = None
        self.on_daemon_lost: Callable[[], None] = lambda: None
        self._after_leaving: list[Callable[[], None]] | None = None
        self._after_turn: dict[str, Callable[[Item], None]] = {}
        self._endings: dict[str, Item] = {}
        self._side_was_listed = False
        self._is_adrift = False  # Main is on the screen, but the daemon sends nothing about it.
        link.on_notice, link.on_loss = self._notice, self._daemon_lost

    @property
    def pane(self) -> Pane:
        return self.over or self.main

    # Sessions

    def begin(self, request: Attach, request_id: str) -> None:
        """Take over the first session, whose Attach went out before the interface was ready."""
        self.main.thread = request.thread
        self.link.expect(request_id, partial(self._attached, request.thread))

    def join(self, thread: str, folder: str = "", create_in: str = "") -> None:
        if thread != self.main.thread:
            self.is_moving, self.folder = True, folder
            request = Attach(thread, create_in=create_in, flags=self.link.client.flags, cwd=folder)
            self.link.post(request, partial(self._attached, thread))

    def choose_among(self, sessions: Sequence[Summary], cwd: str) -> None:
        def chosen(thread: str | None) -> None:
            self.is_over = thread is None
            self.join(thread or "")

        choices = [_choice(summary, cwd) for summary in sessions]
        self.main.picker = Picker(say("terminal.which_session"), choices, chosen)

    def _attached(self, thread: str, reply: Reply) -> None:
        self.is_moving, old = False, self.main
        if isinstance(reply, Refused):
            if old.status.cwd:
                old.note(reply.text, "error")
            else:
                self.failure = refusal(reply.text, reply.exit_status)
        elif isinstance(reply, Attached):
            if old.thread != thread:
                self._replace_main(thread)
            self._follow_settings(reply.status)
            self.main.status = now = reply.status
            self.main.add(Banner(now.model, status.short_folder(now.cwd), now.name))
            for warning in reply.warnings:
                self.main.note(warning, "warning")

    def _replace_main(self, thread: str) -> None:
        old, self.main = self.main, MainPane(thread, self.link, self.history)
        self.main.expanded, self._is_adrift = old.expanded, False
        self.main.add(*old.unprinted)
        self.main.restore(old.editor.text)
        if old.thread:
            self.link.post(Detach(old.thread))

    # Sides and sub-agents

    def enter(self, thread: str, *, is_side: bool) -> None:
        self.close_pager()
        self.over = over = FullPane(thread, self.link, self.history, is_side=is_side)
        self._side_was_listed = False
        self._follow_side(self.main.status)

        def attached(reply: Reply) -> None:
            if isinstance(reply, Refused):
                over.note(reply.text, "error")

        self.link.post(Attach(thread, after=0 if is_side else None), attached)

    def leave(self) -> None:
        """Return to main at once. The daemon's word on changed files follows."""
        over, self.over = self.over, None
        if over is None:
            return
        over.editor.take()
        if not over.is_side:
            self.link.post(Detach(over.thread))
        elif self.link.problem is None:
            self._after_leaving = self._after_leaving or []
            self.link.post(Detach(over.thread), self._left)

    def _left(self, reply: Reply) -> None:
        for warning in reply.warnings if isinstance(reply, Done) else ():
            self.main.note(warning, "warning")
        waiting, self._after_leaving = self._after_leaving or [], None
        for action in waiting:
            action()

    def once_settled(self, action: Callable[[], None]) -> None:
        """Act when the last side has closed, since another cannot open before."""
        if self._after_leaving is None:
            action()
        else:
            self._after_leaving.append(action)

    @property
    def is_paused_by_others(self) -> bool:
        side = self.main.status.side
        return bool(side and not (side.parallel or side.closing) and self._after_leaving is None)

    def open_pager(self, pager: Pager) -> None:
        self.close_pager()
        self.pager = pager

    def close_pager(self) -> None:
        pager, self.pager = self.pager, None
        if pager:
            pager.closed()

    # News

    def after_turn(self, turn: str, action: Callable[[Item], None]) -> None:
        """Act on a turn's last event, which may have come before the reply that named the turn."""
        if turn in self._endings:
            action(self._endings[turn])
        else:
            self._after_turn[turn] = action

    def _notice(self, notice: Notice) -> None:
        if isinstance(notice, Update):
            for pane in (self.main, self.over):
                if pane and pane.thread == notice.thread:
                    self._update(pane, notice)
        elif isinstance(notice, SessionLost) and notice.session == self.main.thread:
            self._session_lost(notice.text)

    def _update(self, pane: Pane, update: Update) -> None:
        before, pane.status = pane.status, update.status or pane.status
        if update.status and pane is self.main:
            self._follow_settings(update.status)
            self._follow_side(update.status)
        pane.take(update.items)
        self._alert(before, pane.status)
        for item in update.items:
            if item["type"] in ("turn_ended", "message_withdrawn"):
                self._endings[item["id"]] = item
                if len(self._endings) > REMEMBERED_ENDINGS:
                    del self._endings[next(iter(self._endings))]
                self._after_turn.pop(item["id"], lambda _: None)(item)

    def _follow_settings(self, now: Status) -> None:
        i18n.use(now.locale or i18n.locale_of(os.environ))
        editor.use_keymap(now.keymap)
        if now.keys != self.keymap.chosen:
            self.keymap = Keymap(now.keys)
            for problem in self.keymap.problems:
                self.main.note(problem, "warning")

    def _follow_side(self, now: Status) -> None:
        if self.over and self.over.is_side:
            side = now.side if now.side and now.side.id == self.over.thread else None
            if side.ended if side else self._side_was_listed:
                self.over.end()
            self._side_was_listed |= side is not None

    def _alert(self, before: Status, now: Status) -> None:
        """Ring for someone who has looked away. Terminals that know OSC 9 show the words too."""
        started = before.turn_started
        goes_on = now.turn or now.queue or (now.goal and now.goal.state == "active")
        if now.approvals and not before.approvals:
            text = say("terminal.alert_approval")
        elif started and not goes_on and time.time() - started > LONG_TURN_SECONDS:
            text = say("terminal.alert_finished")
        else:
            return
        tty.write(f"\x1b]9;{text}\x1b\\\a")

    def _session_lost(self, text: str) -> None:
        self.main.note(text, "error")
        self.main.status = _at_rest(self.main.status)
        if self.over:
            self.over.end()
        if self.watching:
            self.failure = Refusal(text)
        else:
            self.join(addresses.new_id(), create_in=self.main.status.cwd)

    def _daemon_lost(self, problem: Refusal) -> None:
        self.is_moving, self._after_leaving = False, None
        self.on_daemon_lost()
        if self.watching or not self.main.status.cwd:
            self.failure = problem
            return
        self.main.status = _at_rest(self.main.status)
        self.main.completions.forget()
        self.main.note(f"{problem} {say('terminal.reconnect_hint')}", "error")
        if self.over:
            self.over.end()

    def stay_attached(self) -> None:
        """If the daemon was lost, start it, and go on where main left off. Raises Refusal."""

        def attached(reply: Reply) -> None:
            self._is_adrift = isinstance(reply, Refused)  # So will the message be, which says why.

        if self.link.problem:
            self.link.revive()
            self._is_adrift = True
        if self._is_adrift:
            main, flags = self.main, self.link.client.flags
            self.link.post(Attach(main.thread, main.view.seq, main.status.cwd, flags), attached)


def _at_rest(last: Status) -> Status:
    return replace(last, turn="", turn_started=None, approvals=(), side=None)


def _choice(summary: Summary, cwd: str) -> Choice:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.updated))
    folder = status.short_folder(summary.cwd) if summary.cwd != cwd else ""
    detail = " · ".join(filter(None, (when, summary.id, folder)))
    return Choice(ink.clip(summary.name, 200) or summary.id, summary.id, detail)
