"""Sending one prompt and following it to its end, for frontends that can block."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from byway.frontends.client import FROM_NOW, Client
from byway.runtime import addresses
from byway.runtime.conversation.values import Approval, Decision, Goal, Outcome
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached, Done, Notice, SessionLost, Status, Update
from byway.runtime.wire import Value

Item = dict[str, Any]  # An event or a passing message, as JSON.
Attended = Literal["ask", "later", "never"]


class Ending(Value, frozen=True):
    """How a prompt ended. For a command with no turn, `answer` is the command's text."""

    done: Done
    outcome: Outcome = "done"
    answer: str = ""
    error: str = ""
    goal: Goal | None = None  # As it stood, if the prompt set one going.


class Listener:
    """What happens on the way. By default it is all ignored, and approvals are left to others."""

    def item(self, item: Item) -> None:
        """See an event or a passing message of this prompt's own turns."""

    def warning(self, text: str) -> None:
        """Hear something that the person should know."""

    def confirm(self, question: str) -> bool:
        """Answer a question that is put only when `attended` is "ask"."""
        return False

    def approval(self, approval: Approval) -> None:
        """See a new approval. `Conversation.answer` decides it, now or later."""


class Conversation:
    """A main thread or a side, as one client talks to it."""

    def __init__(self, client: Client, thread: str, cwd: str, attended: Attended) -> None:
        self.client, self.thread, self.cwd, self.attended = client, thread, cwd, attended
        self.turn = ""  # What Ctrl+C would interrupt.
        self._attaching = ""

    @classmethod
    def open(cls, client: Client, session: str, cwd: str, attended: Attended) -> "Conversation":
        """Follow a session, or with no id, a new one. This does not wait for the daemon."""
        thread = session or addresses.new_id()
        opened = cls(client, thread, cwd, attended)
        attach = req.Attach(thread, FROM_NOW, "" if session else cwd, client.flags)
        opened._attaching = client.post(attach)
        return opened

    def submit(self, text: str, listener: Listener) -> Done:
        """Send a message or a command, and return once it is on disk."""
        request = req.Submit(self.thread, text, self.cwd, self.client.flags, self.attended)
        done = self._call(request, listener)
        if done.confirm:
            if not listener.confirm(done.confirm):
                raise Refusal(say("turn.declined"))
            done = self._call(replace(request, confirmed=True), listener)
        return done

    def _call(self, request: req.Submit, listener: Listener) -> Done:
        self.turn = self.client.post(request)
        attaching, self._attaching = self._attaching, ""
        warnings = self.client.wait(attaching, Attached).warnings if attaching else ()
        done = self.client.wait(self.turn, Done, self._check_storage)
        for warning in (*warnings, *done.warnings):
            listener.warning(warning)
        return done

    def run(self, text: str, listener: Listener) -> Ending:
        """Send, then wait for the turn's end; or for a goal, until the goal stops."""
        done = self.submit(text, listener)
        if done.side:
            with self._in_side(done.side, listener) as side:
                return side.follow(done, listener)
        return self.follow(done, listener)

    def follow(self, done: Done, listener: Listener) -> Ending:
        if not done.turn:
            return Ending(done, answer=done.text)
        self.turn, watch = done.turn, _Watch(done, listener)
        while watch.ending is None:
            notice = self.client.receive()
            if isinstance(notice, SessionLost):
                raise Refusal(notice.text)
            if isinstance(notice, Update) and notice.status:
                self._check_storage(notice)
                self._check_side(notice.status)
            if isinstance(notice, Update) and notice.thread == self.thread:
                watch.see(notice)
                self.turn = watch.turn
        if self.client.stopping and watch.ending.outcome != "done":
            raise Refusal(say("daemon.stopped"))
        return watch.ending

    def _check_storage(self, notice: Notice) -> None:
        """Give up on a disk that fails: unlike a terminal, a script has nobody to make room."""
        if isinstance(notice, Update) and notice.status and notice.status.storage_error:
            self.client.post(req.Interrupt(self.thread, self.turn))
            raise Refusal(notice.status.storage_error)

    def _check_side(self, status: Status) -> None:
        if status.side and status.side.id == self.thread and status.side.ended:
            raise Refusal(say("side.ended"))

    @contextlib.contextmanager
    def side(self, options: str, listener: Listener) -> Iterator["Conversation"]:
        """Open a side with flags such as "--context". Leaving the block discards it."""
        with self._in_side(self.submit(f"/side {options}", listener).side, listener) as side:
            yield side

    @contextlib.contextmanager
    def _in_side(self, side: str, listener: Listener) -> Iterator["Conversation"]:
        self.client.post(req.Attach(side, 0))
        try:
            yield Conversation(self.client, side, self.cwd, self.attended)
        finally:
            if not self.client.stopping:
                for warning in self.client.call(req.Detach(side), Done).warnings:
                    listener.warning(warning)

    def answer(self, approval: Approval, decision: Decision, reason: str = "") -> None:
        self.client.post(req.Answer(self.thread, decision, approval.id, reason))

    def is_pending(self, approval: Approval) -> bool:
        """Read what has arrived, keeping it for `follow`, and say if the approval still waits."""
        status = self.client.peek_status(self.thread)
        return status is None or approval in status.approvals

    def interrupt(self) -> None:
        """Stop this client's own turn, or take it out of the queue."""
        if self.turn:
            self.client.call(req.Interrupt(self.thread, self.turn), Done)


class _Watch:
    """Picks one prompt's turns out of a thread's updates."""

    def __init__(self, done: Done, listener: Listener) -> None:
        self.turn = done.turn
        self.ending: Ending | None = None
        self._done, self._listener = done, listener
        self._started = self._in_turn = False
        self._last = Ending(done)
        self._asked: set[str] = set()

    def see(self, update: Update) -> None:
        for item in update.items:
            if self.ending is None:
                self._see_item(item)
        if (status := update.status) is None or self.ending:
            return
        for approval in status.approvals if self._in_turn else ():
            if approval.id not in self._asked:
                self._asked.add(approval.id)
                self._listener.approval(approval)
        goal_stopped = status.goal is None or status.goal.state != "active"
        if self._done.goal and self._started and goal_stopped and not self._in_turn:
            self.ending = replace(self._last, goal=status.goal)

    def _see_item(self, item: Item) -> None:
        kind = item["type"]
        subject = item["prompt"]["id"] if "prompt" in item else item.get("id", "")
        ours = subject == self.turn or (self._done.goal and self._started)
        self._started = self._started or (kind == "message_queued" and ours)
        if kind == "turn_started" and ours:
            self._in_turn, self.turn = True, subject
        if self._in_turn or ours:
            self._listener.item(item)
        if kind == "message_withdrawn" and subject == self.turn and not self._done.goal:
            self.ending = Ending(self._done, "interrupted", error=say("turn.withdrawn"))
        elif kind == "turn_ended" and self._in_turn:
            self._in_turn = False
            answer = item["answer"] or self._last.answer
            self._last = Ending(self._done, item["outcome"], answer, item["error"])
            self.ending = None if self._done.goal else self._last
