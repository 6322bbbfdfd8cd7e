"""Sending prompts to a thread, and following each to its end."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, Literal

from byway.frontends.client import FROM_NOW, Client
from byway.frontends.turn import Ending, Item, Listener, Turn
from byway.runtime import addresses
from byway.runtime.conversation.values import Approval, Decision
from byway.runtime.errors import Misuse, Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached, Done, Notice, Refused, Reply, Update

__all__ = ["Attended", "Conversation", "Ending", "Item", "Listener"]

Attended = Literal["ask", "later", "never"]

# How long an interrupt waits for a command that may be about to start a turn.
ACKNOWLEDGED_WITHIN_SECONDS = 1.0


class Conversation:
    """A main thread or a side, as one client talks to it.

    `send` and `see` never block, for frontends with an event loop. The rest is built on them.
    """

    def __init__(self, client: Client, thread: str, cwd: str, attended: Attended) -> None:
        self.client, self.thread, self.cwd, self.attended = client, thread, cwd, attended
        self.turns: list[Turn] = []  # Those under way. A side shares the list with its main.
        self._attaching = ""

    @classmethod
    def open(cls, client: Client, session: str, cwd: str, attended: Attended) -> "Conversation":
        """Follow a session, or with no id, a new one. This does not wait for the daemon."""
        thread = session or addresses.new_id()
        opened = cls(client, thread, cwd, attended)
        attach = req.Attach(thread, FROM_NOW, "" if session else cwd, client.flags)
        opened._attaching = client.post(attach)
        return opened

    def send(
        self,
        text: str,
        listener: Listener,
        *,
        confirmed: bool = False,
        images: tuple[bytes, ...] = (),
    ) -> Turn:
        turn = Turn(self.thread, listener)
        self._submit(turn, text, confirmed=confirmed, images=images)
        return turn

    def _submit(self, turn: Turn, text: str, **more: Any) -> None:
        self.turns.append(turn)
        how = (self.cwd, self.client.flags, self.attended)
        self.client.post(req.Submit(self.thread, text, *how, id=turn.id, **more))

    def see(self, notice: Notice) -> None:
        """Give a notice to every prompt under way."""
        for turn in self.turns:
            if isinstance(notice, Refused) and notice.id == self._attaching:
                turn.failure = refusal(notice.text, notice.exit_status)
            elif isinstance(notice, Update) and notice.status and notice.status.storage_error:
                # Unlike a terminal, a script has nobody to make room on the disk.
                self.client.post(req.Interrupt(turn.thread, turn.running))
                turn.failure = Refusal(notice.status.storage_error)
            elif not turn.is_over:
                turn.see(notice)
        for warning in notice.warnings if isinstance(notice, Attached) and self.turns else ():
            self.turns[0].listener.warning(warning)
        if isinstance(notice, Reply) and notice.id == self._attaching:
            self._attaching = ""
        self.turns[:] = [turn for turn in self.turns if not turn.is_over]

    def ending_of(self, turn: Turn) -> Ending:
        ending = turn.ending()
        if self.client.stopping and ending.outcome != "done":
            raise Refusal(say("daemon.stopped"))
        return ending

    def start(
        self, text: str, listener: Listener, data: str = "", *, confirmed: bool = False
    ) -> Turn:
        """Send a message or a command, and return once it is on disk."""
        while not self._attaching and self._receive(0):
            pass  # Old news, such as of a disk that was full, is not about this prompt.
        with self._interrupting(turn := Turn(self.thread, listener)):
            self._submit(turn, text, confirmed=confirmed, data=data)
            while not turn.is_acknowledged:
                self._receive()
        if not (question := turn.reply().confirm):
            return turn
        if confirmed or not listener.confirm(question):
            raise Refusal(say("turn.declined"))
        return self.start(text, listener, data, confirmed=True)

    def start_detached(self, text: str, listener: Listener, data: str = "") -> Turn:
        """Start something that nobody will stay with, which a side cannot be."""
        turn = self.start(text, listener, data)
        if side := turn.reply().side:
            with self._in_side(side, listener):
                raise Misuse(say("cli.side_detached"))
        return turn

    def wait(self, turn: Turn) -> Ending:
        """Wait for the turn's end; or for a goal, until the goal stops."""
        try:
            with self._interrupting(turn):
                while not turn.is_over:
                    self._receive()
        except Refusal as refusal:
            if turn.is_queued:  # Or its sender would send it again, and it would run twice.
                raise Refusal(f"{refusal} {say('turn.still_queued')}") from None
            raise
        return self.ending_of(turn)

    def run(self, text: str, listener: Listener, data: str = "") -> Ending:
        """Send and wait. A side that the text opens is closed once it has answered."""
        turn = self.start(text, listener, data)
        if not (done := turn.reply()).side:
            return self.wait(turn)
        with self._in_side(done.side, listener):
            if not done.turn:
                raise Misuse(say("cli.side_needs_question"))
            return self.wait(turn)

    @contextlib.contextmanager
    def side(self, options: str, listener: Listener) -> Iterator["Conversation"]:
        """Open a side with flags such as "--context". Leaving the block discards it."""
        opened = self.start(f"/side {options}", listener).reply()
        with self._in_side(opened.side, listener) as side:
            yield side

    @contextlib.contextmanager
    def _in_side(self, thread: str, listener: Listener) -> Iterator["Conversation"]:
        side = Conversation(self.client, thread, self.cwd, self.attended)
        side.turns = self.turns
        try:
            self.client.post(req.Attach(thread, 0))
            yield side
        finally:
            for turn in self.turns:
                if turn.thread == thread:
                    turn.failure = Refusal(say("side.ended"))
            with contextlib.suppress(Refusal):  # With no daemon, there is no side left either.
                for warning in self.client.call(req.Detach(thread), Done).warnings:
                    listener.warning(warning)

    def answer(self, approval: Approval, decision: Decision, reason: str = "") -> None:
        self.client.post(req.Answer(answerer(approval.id), decision, approval.id, reason))

    def is_pending(self, approval: Approval) -> bool:
        """Read what has arrived, keeping it for `wait`, and say if the approval still waits."""
        status = self.client.peek_status(answerer(approval.id))
        return status is None or approval in status.approvals

    def interrupt(self, turn: Turn) -> None:
        """Stop one of this client's own turns, or take it out of the queue."""
        turn.listener = Listener()
        deadline = time.monotonic() + ACKNOWLEDGED_WITHIN_SECONDS
        while not turn.is_acknowledged and (left := deadline - time.monotonic()) > 0:
            self._receive(left)
        stopped = ""
        while not turn.is_over and stopped != turn.running:  # A goal may have moved on meanwhile.
            stopped = turn.running
            self.client.call(req.Interrupt(turn.thread, stopped), Done)
            while self._receive(0):
                pass

    @contextlib.contextmanager
    def _interrupting(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with contextlib.suppress(Refusal):
                self.interrupt(turn)
            raise

    def _receive(self, timeout: float | None = None) -> bool:
        if notice := self.client.receive(timeout):
            self.see(notice)
        return notice is not None


def answerer(approval_id: str) -> str:
    """Return the thread that takes the answer to an approval. Main answers for its sub-agents."""
    thread = approval_id.partition(".")[0]
    return thread if addresses.is_side(thread) else addresses.session_of(thread)
