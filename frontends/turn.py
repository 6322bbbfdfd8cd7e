"""One prompt's course, picked out of everything that a client receives. There is no I/O here."""

from typing import Any

from msgspec import convert
from msgspec.structs import replace

from byway.runtime import addresses
from byway.runtime.conversation.values import Approval, Goal, Outcome, describe_goal
from byway.runtime.errors import Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done, Notice, Refused, SessionLost, Status, Update
from byway.runtime.wire import Value

Item = dict[str, Any]  # An event or a passing message, as JSON.

FOR_THE_PERSON = ("remarked", "progressed")  # Shown even before the turn has begun.


class Ending(Value, frozen=True):
    """How a prompt ended. For a command with no turn, `answer` is the command's text."""

    done: Done
    outcome: Outcome = "done"
    answer: str = ""
    error: str = ""
    goal: Goal | None = None  # As it stood, if the prompt set one going.

    @property
    def goal_report(self) -> str:
        if self.goal is None:
            return say("goal.cleared")
        return say("goal.stopped", description=describe_goal(self.goal))


class Listener:
    """What happens on the way. By default it is all ignored, and approvals are left to others."""

    def item(self, item: Item) -> None:
        """See an event or a passing message of this prompt's own turns."""

    def warning(self, text: str) -> None:
        """Hear something that the person should know."""

    def confirm(self, question: str) -> bool:
        """Say whether a command may go ahead."""
        self.warning(question)
        return False

    def approval(self, approval: Approval) -> None:
        """See a new approval. `Conversation.answer` decides it, now or later."""


class Turn:
    """Begins before the prompt is sent, because its first events come ahead of the reply."""

    def __init__(self, thread: str, listener: Listener) -> None:
        self.thread, self.listener = thread, listener
        self.id = addresses.new_id()  # Of the request, and so of the turn that it starts.
        self.running = self.id  # A goal moves on from turn to turn.
        self.done: Done | None = None
        self.failure: Refusal | None = None
        self._last = Ending(Done())
        self._over = self._in_turn = self._goal_stopped = False
        self._goal = ""  # Its text, if the prompt set one going.
        self._status = Status()
        self._asked: set[str] = set()

    @property
    def is_acknowledged(self) -> bool:
        return self.done is not None or self.failure is not None

    @property
    def is_over(self) -> bool:
        if self.failure or self.done is None:
            return self.failure is not None
        return self._over or not self.done.turn

    @property
    def is_queued(self) -> bool:
        return any(queued.id == self.id for queued in self._status.queue)

    def reply(self) -> Done:
        """Return the daemon's reply, or raise its refusal."""
        if self.failure:
            raise self.failure
        assert self.done is not None
        return self.done

    def ending(self) -> Ending:
        done = self.reply()
        return replace(self._last, done=done) if done.turn else Ending(done, answer=done.text)

    def see(self, notice: Notice) -> None:
        match notice:
            case Done(id=self.id):
                self.done, self.thread = notice, notice.side or self.thread
                for warning in notice.warnings:
                    self.listener.warning(warning)
            case Refused(id=self.id):
                self.failure = refusal(notice.text, notice.exit_status)
            case SessionLost(session, text) if session == addresses.session_of(self.thread):
                self.failure = Refusal(text)
            case Update(thread, _, status):
                if thread == self.thread:
                    self._see_update(notice)
                if status and addresses.is_side(self.thread) and not addresses.is_side(thread):
                    self._check_side(status)

    def _check_side(self, main: Status) -> None:
        is_open = main.side and main.side.id == self.thread and not main.side.ended
        if not is_open and not self._over:
            self.failure = Refusal(say("side.ended"))

    def _see_update(self, update: Update) -> None:
        for item in update.items:
            if not self._over:
                self._see_item(item)
        self._status = update.status or self._status
        if self._over:
            return
        for approval in update.status.approvals if update.status and self._in_turn else ():
            if approval.id not in self._asked and self._status.turn == self.running:
                self._asked.add(approval.id)
                self.listener.approval(approval)
        # The event says that this goal has stopped. The status, which may lag, has its figures.
        goal = self._status.goal
        if self._goal_stopped and not self._in_turn and not (goal and goal.state == "active"):
            self._over, self._last = True, replace(self._last, goal=goal)

    def _see_item(self, item: Item) -> None:
        kind, prompt = item["type"], item.get("prompt", {})
        subject, for_goal = prompt.get("id", item.get("id")), prompt.get("kind") == "goal"
        if for_goal and subject == self.id:
            self._goal = prompt["text"]
        ours = subject == self.running or (self._goal and (for_goal or kind == "goal_changed"))
        if kind in ("message_queued", "turn_started") and ours:
            self._in_turn, self.running = self._in_turn or kind == "turn_started", subject
        if self._in_turn or ours or kind in FOR_THE_PERSON:
            self.listener.item(item)
        if kind == "goal_changed" and ours:
            self._see_goal(item["goal"] and convert(item["goal"], Goal))
        elif kind == "message_withdrawn" and ours and not self._goal:
            self._over, self._last = True, Ending(Done(), "interrupted", "", say("turn.withdrawn"))
        elif kind == "turn_ended" and self._in_turn:
            answer = item["answer"] or self._last.answer
            self._last = Ending(Done(), item["outcome"], answer, item["error"], self._last.goal)
            self._in_turn, self._over = False, not self._goal

    def _see_goal(self, changed: Goal | None) -> None:
        if changed is None or changed.text == self._goal:
            self._goal_stopped = changed is None or changed.state != "active"
            self._last = replace(self._last, goal=changed)
        elif self._goal_stopped:
            self._over = True  # The next goal was set while this one's last turn was ending.
        else:
            self._over, self.failure = True, Refusal(say("goal.replaced", text=self._goal))
