"""The agent-thread: a sub-agent or a review. It does one task, and answers one call of main's."""

from byway.actors.inbox import Inbox
from byway.actors.thread.branch import Branch
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.values import Outcome
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import AgentReported, HoldAgent, Start, ToolReturned
from byway.runtime.rollout import reader

TAIL_BYTES = 1 << 16
REPORTED = (ev.ReplyFinished, ev.ApprovalRequested, ev.ApprovalAnswered, ev.TurnEnded)


class AgentThread(Branch):
    """It waits for main's leave after each reply, so a pause or a goal's budget binds it too."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._ended: ev.TurnEnded | None = None
        self.on(HoldAgent, self._held)

    def begin(self) -> None:
        self.hold("main", True)
        self.plant()
        last = reader.recent(self.address, self.journal.durable, TAIL_BYTES)
        self._ended = next((event for event in last if isinstance(event, ev.TurnEnded)), None)
        assert self.seed.prompt is not None
        self.feed(ev.MessageQueued(self.seed.prompt))
        self.revive()

    def welcome(self, request: req.Request, client: str, *, watching: bool) -> None:
        if isinstance(request, req.Submit):
            raise Refusal(say("session.watching"))

    def feed(self, *inputs: sig.Input) -> None:
        if any(isinstance(each, ev.ReplyFinished | sig.Summarised) for each in inputs):
            inputs = (sig.Held("main", on=True), *inputs)
        super().feed(*inputs)

    def interrupt(self, error: str = "") -> None:
        self.hold("stopped", True)
        super().interrupt(error)
        if self.state.ledger.queue:  # It never got to start.
            outcome: Outcome = "failed" if error else "interrupted"
            self.feed(ev.MessageWithdrawn("task"), ev.TurnEnded("task", outcome, error=error))

    def recorded(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnEnded):
            self._ended = event
        if isinstance(event, REPORTED):
            self.journal.after(self._report)

    def _held(self, order: HoldAgent, _sender: str) -> None:
        (self.unpaused.clear if order.on else self.unpaused.set)()
        self.hold("main", order.on)
        if order.report:
            self.journal.after(self._report)

    def _report(self) -> None:
        turn = self.state.turn
        self.send(
            self.session, AgentReported(self.state.ledger.usage, turn.approvals if turn else ())
        )
        if self._ended:
            self.send(self.session, ToolReturned(self.seed.key, self._result(self._ended)))

    def _result(self, ended: ev.TurnEnded) -> sig.Result:
        if ended.outcome != "done":
            return sig.Result(ended.error or note("agent_stopped"), ok=False)
        if self.kind == "review":
            from byway.runtime.commands.review import present  # Sub-agents have no use for it.

            return sig.Result(present(ended.answer))
        return sig.Result(ended.answer)
