"""What the person asks of the daemon, and what the terminal does with each reply."""

import re
import time
from functools import partial

from byway.frontends.terminal import blocks, ink
from byway.frontends.terminal.entries import Asked, Entry, Note
from byway.frontends.terminal.pager import Pager
from byway.frontends.terminal.pane import FullPane, Pane
from byway.frontends.terminal.picker import Picker
from byway.frontends.terminal.session import Session
from byway.frontends.terminal.transcript import Typesetter
from byway.frontends.terminal.view import Item
from byway.runtime.conversation.values import Decision
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Choice, Done, Refused, Reply

QUIT = re.compile(r"\s*/quit\s*\Z", re.IGNORECASE)
CHANGE_FOLDER = re.compile(r"\s*/cd\s", re.IGNORECASE)
# What is typed right after one of these is meant for the thread that it leads to.
MOVES = re.compile(r"\s*/(side|btw|sides|new|clear|resume|sessions|fork)(\s|\Z)", re.IGNORECASE)


class Requests:
    """The daemon decides what every command does. This only shows the outcome."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._link = session.link
        self.sent_at = 0.0
        self._unanswered: list[tuple[Pane, str]] = []
        session.on_daemon_lost = self._restore_unanswered

    @property
    def awaited(self) -> str:
        """Return what the thread in view has been sent and has not answered, if anything."""
        pane = self._session.pane
        return next((text for asker, text in self._unanswered if asker is pane), "")

    def submit(self, text: str, *, confirmed: bool = False) -> None:
        session, pane = self._session, self._session.pane
        if QUIT.match(text):
            session.is_over = True  # It must work with no daemon.
        elif isinstance(pane, FullPane) and (pane.ended or not pane.is_side):
            self._refused(pane, text, say("side.ended" if pane.is_side else "session.watching"))
        else:
            try:
                session.stay_attached()
            except Refusal as refusal:
                self._refused(pane, text, str(refusal))
                return
            session.is_moving = bool(MOVES.match(text))
            self._unanswered.append((pane, text))
            session.once_settled(partial(self._send, pane, text, confirmed))

    def _send(self, pane: Pane, text: str, confirmed: bool) -> None:
        folder, flags = self._session.folder, self._link.client.flags
        request = req.Submit(pane.thread, text, folder, flags, "terminal", confirmed)
        self._link.post(request, partial(self._replied, pane, text))
        self.sent_at = time.monotonic()

    def interrupt(self) -> None:
        pane = self._session.pane
        # Naming the turn keeps a resend after a crash from stopping the next one.
        self._post(req.Interrupt(pane.thread, pane.status.turn))

    def take_back(self) -> None:
        pane = self._session.pane
        if pane.status.queue:
            self._post(req.Interrupt(pane.thread, pane.status.queue[-1].id, only_if_queued=True))

    def answer(self, decision: Decision, reason: str = "") -> None:
        """Decide the approval in view. In a side that is the side's own, never main's."""
        pane = self._session.pane
        if pane.status.approvals:
            self._post(req.Answer(pane.thread, decision, pane.status.approvals[0].id, reason))

    def _post(self, request: req.Request) -> None:
        pane = self._session.pane

        def replied(reply: Reply) -> None:
            if isinstance(reply, Refused):
                pane.note(reply.text, "error")
            elif isinstance(reply, Done) and reply.draft:
                pane.restore(reply.draft)

        self._link.post(request, replied)

    # Replies

    def _replied(self, pane: Pane, text: str, reply: Reply) -> None:
        self._unanswered.remove((pane, text))
        if MOVES.match(text):
            self._session.is_moving = False
        if isinstance(reply, Refused):
            self._refused(pane, text, reply.text)
        elif isinstance(reply, Done) and reply.confirm:
            self._confirm(pane, text, reply.confirm)
        elif isinstance(reply, Done):
            self._done(pane, text, reply)

    def _refused(self, pane: Pane, text: str, why: str) -> None:
        if self._session.pager:
            self._session.pager.message = why
            return
        pane.note(why, "error")
        if not text.startswith("/") and not pane.editor.text:
            pane.restore(text)  # A command is one Up away, and would only be in the way.

    def _restore_unanswered(self) -> None:
        for pane, text in reversed(self._unanswered):
            pane.restore(text)
        self._unanswered.clear()

    def _confirm(self, pane: Pane, text: str, question: str) -> None:
        def chosen(value: str | None) -> None:
            if value:
                self.submit(text, confirmed=True)
            else:
                self._refused(pane, text, say("turn.declined"))

        choices = [Choice(say("terminal.yes"), "yes"), Choice(say("terminal.no"), "")]
        pane.picker = Picker(question, choices, chosen)

    def _done(self, pane: Pane, text: str, done: Done) -> None:
        session = self._session
        if CHANGE_FOLDER.match(text):
            session.folder = ""
        if done.side or done.watch:
            session.enter(done.side or done.watch, is_side=bool(done.side))
            pane = session.pane
        elif done.switch:
            self._switch(done)
        if not self._carry_out(pane, done):
            self._show(pane, text, done)
        for warning in done.warnings:
            pane.note(warning, "warning")
        if done.draft:
            pane.restore(done.draft)
        if done.turn:
            session.after_turn(done.turn, partial(self._turn_ended, pane, text, done.action))

    def _switch(self, done: Done) -> None:
        session = self._session
        session.close_pager()
        if done.action == "clear":
            session.screen.wipe()
        is_new = done.action in ("new", "clear")
        session.join(done.switch, create_in=session.main.status.cwd if is_new else "")

    def _carry_out(self, pane: Pane, done: Done) -> bool:
        """Do a command that only a terminal can. Return whether it was one."""
        match done.action:
            case "quit":
                self._session.is_over = True
            case "copy":
                from byway.frontends.terminal import clipboard

                answer = pane.view.answer
                pane.note(clipboard.copy(answer) if answer else say("terminal.nothing_to_copy"))
            case "mention":
                from byway.runtime.briefing.mentions import written

                path = done.text.removeprefix("@").strip('"')
                pane.editor.insert_text(f"{written(path)} " if path else "@")
                pane.completions.refresh()
            case "expand" | "collapse":
                pane.expand(done.action == "expand", self._session.screen)
                pane.note(say(f"terminal.{done.action}_done"), "quiet")
            case _:
                return False
        return True

    def _show(self, pane: Pane, command: str, done: Done) -> None:
        is_title = bool(done.choices) and "\n" not in done.text
        if done.text and done.style == "diff":
            self._session.open_pager(Pager(command, partial(ink.diff, done.text)))
        elif done.text and done.action == "pager" and not done.turn:
            self._session.open_pager(Pager(command, partial(lay_out, _entries(done))))
        elif done.text and not is_title:
            self._session.close_pager()
            pane.add(*([] if done.turn else [Asked(command)]), *_entries(done))
        if done.choices:
            self._session.close_pager()
            title = done.text if is_title and done.text else command
            pane.picker = Picker(title, done.choices, self._chosen)

    def _chosen(self, value: str | None) -> None:
        if value:
            self.submit(value)

    def _turn_ended(self, pane: Pane, command: str, action: str, ending: Item) -> None:
        session = self._session
        succeeded = ending.get("outcome") == "done"
        if action == "pager":
            close = partial(self._link.post, req.ClosePager(pane.thread))
            # A pager would swallow the rest of a sentence. The scrollback has the findings too.
            if succeeded and pane is session.main and not (pane.editor.text or pane.picker):
                findings = partial(lay_out, [*blocks.split(ending["answer"])])
                session.open_pager(Pager(command, findings, closed=close))
            else:
                close()
        elif action == "carry" and succeeded and pane is session.over:
            session.leave()
            session.main.restore(ending["answer"].strip())
        elif succeeded and pane is session.main and _awaits_decision(pane, command):
            self._offer_plan(pane)

    def _offer_plan(self, pane: Pane) -> None:
        if pane.editor.text:  # A picker would swallow the rest of the sentence, and its Enter.
            pane.note(say("terminal.plan_waits"), "quiet")
        else:
            self._unanswered.append((pane, "/plan --decide"))
            self._send(pane, "/plan --decide", False)


def _awaits_decision(pane: Pane, command: str) -> bool:
    is_plan = not command.startswith(("!", "/")) or command.startswith("/plan")
    return is_plan and pane.status.mode == "plan" and not (pane.is_busy or pane.status.queue)


def _entries(done: Done) -> list[Entry]:
    return [*blocks.split(done.text)] if done.style == "markdown" else [Note(done.text)]


def lay_out(entries: list[Entry], width: int) -> ink.Rows:
    return Typesetter(width, expanded=True).rows(entries)
