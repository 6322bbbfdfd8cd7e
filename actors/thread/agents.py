"""Main's half of its sub-agents and reviews."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from byway.runtime import addresses, paths
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import goals
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.values import Approval, Prompt
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import (
    AgentReported,
    Dismiss,
    HoldAgent,
    PeerLost,
    Spawn,
    ToolReturned,
)

if TYPE_CHECKING:
    from byway.actors.main_thread import MainThread

MAX_AT_ONCE = 8


class Agents:
    """An agent has a rollout of its own, so asking for one again after a crash just resumes it."""

    def __init__(self, main: "MainThread") -> None:
        self.running: dict[str, str] = {}  # The key of the call that each answers, by address.
        self._main = main
        self._waiting: dict[str, sig.RunCall] = {}  # For a free place, by address.
        self._answers: dict[str, req.Answer] = {}  # By approval.
        main.tools.own_places["agent"] = self._start
        main.on(AgentReported, self._reported)
        main.on(ToolReturned, self._returned)
        main.on(PeerLost, self._lost)

    def follow_pause(self) -> None:
        for address in self.running:
            self._give_leave(address)

    def stop(self, address: str) -> None:
        if order := self._waiting.pop(address, None):
            self._refuse(order, note("agent_stopped"))
        else:
            self._main.send(address, req.Interrupt(address))

    def stop_all(self) -> None:
        self._waiting.clear()
        for address in {*self.running, *filter(addresses.is_agent, self._main.started.peers)}:
            self.stop(address)

    def relay(self, answered: ev.ApprovalAnswered) -> None:
        agent = answered.id.partition(".")[0]
        if addresses.is_agent(agent):
            answer = req.Answer(agent, answered.decision, answered.id, answered.reason)
            self._answers[answered.id] = answer
            self._pass_on(answer)

    def _pass_on(self, answer: req.Answer) -> None:
        self._main.journal.after(lambda: self._main.send(answer.thread, answer))

    def _start(self, order: sig.RunCall) -> None:
        main, task = self._main, arguments_of(order.call).get("task")
        address = addresses.agent(main.session, order.key)
        if not isinstance(task, str) or not task.strip():
            self._refuse(order, note("broken_arguments", error="task must be a non-empty string"))
        elif order.recall and address in main.started.peers:
            self._spawn(address, order, task)
        elif goals.forbids_requests(main.state):
            self._refuse(order, note("agent_stopped"))
        elif len(self.running) >= MAX_AT_ONCE:
            self._waiting[address] = order
            return
        else:
            self._spawn(address, order, task)
        self._start_next()

    def _start_next(self) -> None:
        if self._waiting and len(self.running) < MAX_AT_ONCE:
            self._main.tools.run(self._waiting.pop(next(iter(self._waiting))))

    def _refuse(self, order: sig.RunCall, reason: str) -> None:
        self._main.feed(sig.Returned(order.key, sig.Result(reason, ok=False)))

    def _spawn(self, address: str, order: sig.RunCall, task: str) -> None:
        main = self._main
        review = order.call.name == "review"
        seed = main.seed("review" if review else "agent", main.state.ledger.sender)
        prompt = Prompt("task", task, seed.sender)
        seed = replace(seed, prompt=prompt, key=order.key, look_only=seed.look_only or review)
        self.running[address] = order.key
        main.send(addresses.HUB, Spawn("agent-thread", address, seed))
        self._give_leave(address, report=True)

    def _give_leave(self, agent: str, *, report: bool = False) -> None:
        self._main.send(agent, HoldAgent(not self._main.unpaused.is_set(), report))

    def _reported(self, report: AgentReported, agent: str) -> None:
        main = self._main
        main.charge(agent, report.usage)
        if main.state.turn is None or agent not in self.running:
            return
        self._show_approvals(agent, report.approvals)
        if goals.forbids_requests(main.state):
            for address in self.running:  # The others have leave for another request.
                self.stop(address)
        else:
            self._give_leave(agent)

    def _show_approvals(self, agent: str, pending: tuple[Approval, ...]) -> None:
        """Make main's approvals for this agent the same as the agent's own."""
        main, turn = self._main, self._main.state.turn
        shown = [each for each in turn.approvals if each.thread == agent] if turn else []
        for approval in pending:
            if approval.id in self._answers:  # It may have died with the agent's last process.
                self._pass_on(self._answers[approval.id])
            elif approval not in shown:
                main.feed(ev.ApprovalRequested(approval))
        main.feed(*(sig.Decided(each.id, "deny") for each in shown if each not in pending))

    def _returned(self, returned: ToolReturned, agent: str) -> None:
        if addresses.is_agent(agent):
            self._finish(agent, returned.key, returned.result)

    def _lost(self, lost: PeerLost, _sender: str) -> None:
        if lost.address not in self.running:
            return
        if lost.restarted:
            self._give_leave(lost.address, report=True)
        else:
            died = say("daemon.peer_died", role="agent-thread", log=paths.log_file())
            self._main.tools.end_calls_of(lost.address, leftovers=False)
            self._finish(lost.address, self.running[lost.address], sig.Result(died, ok=False))

    def _finish(self, agent: str, key: str, result: sig.Result) -> None:
        main = self._main
        self.running.pop(agent, None)
        self._show_approvals(agent, ())
        main.feed(sig.Returned(key, result))
        main.journal.after(lambda: main.send(addresses.HUB, Dismiss(agent)))
        main.tools.end_calls_of(agent, leftovers=False)  # So that the hosts forget its results.
        self._start_next()
