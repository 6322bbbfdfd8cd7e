"""The main-thread: a session's conversation, and the owner of its side and sub-agents."""

import contextlib
import logging
from functools import partial

from msgspec.structs import replace

from byway.actors.inbox import Inbox
from byway.actors.thread.agents import Agents
from byway.actors.thread.sides import Sides
from byway.actors.thread.snapshots import Snapshots
from byway.actors.thread.thread import Thread
from byway.runtime import addresses
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation import branching
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.values import Sender, Usage
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import (
    ClientLeft,
    Idle,
    Occupied,
    PeerLost,
    Seed,
    Start,
    WindDown,
)
from byway.runtime.protocol.replies import Done, Status, Summary
from byway.runtime.rollout import prelude
from byway.runtime.rollout.summary import summarise

log = logging.getLogger(__name__)

PROBATION_SECONDS = 1.0
SANDBOX_IDLE_SECONDS = 3.0
# A turn runs in its sender's environment, which is never stored. Without one, nothing starts.
NO_ENVIRONMENT = "environment"


class MainThread(Thread):
    """One for each live session."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self.sides = Sides(self)
        self.agents = Agents(self)
        self.snapshots = Snapshots(self)
        self._unreadable: Refusal | None = None
        self._busy_hosts: set[str] = set()
        self._idle_at = -1
        self._kept_choices = 0
        self._kept_models: dict[str, str] = {}  # By client.
        self._has_news = False  # For long-term memory.
        self.on(WindDown, self._wind_down)
        self.on(ClientLeft, self._client_left)
        self.on(Occupied, self._occupied)
        self.on(PeerLost, lambda lost, _: self._busy_hosts.discard(lost.address))

    def load(self) -> None:
        try:
            super().load()
        except Refusal as refusal:
            self._unreadable = refusal

    def begin(self) -> None:
        self.hold(NO_ENVIRONMENT, True)
        if not self.state.seq:
            self.feed(*prelude.load(self.session))
            self._kept_choices = len(self.journal.prelude[1:])
        self.sides.begin()
        if self.started.restarted and self.environments.newest:
            self._offer_environment(self.environments.newest, is_owner=True)
            self._go_on()
        if self.started.restarted and not self.state.turn:
            self.after(PROBATION_SECONDS, self.end_probation)

    def create_in(self, folder: str) -> None:
        if not self.state.seq:
            self.feed(ev.SessionStarted(ev.FORMAT, self.session, folder))

    def _offer_environment(self, client: str, *, is_owner: bool) -> None:
        senders = self.state.ledger.senders if self.state.has_work else ()
        if any(sender.client and sender.client not in self.environments for sender in senders):
            self.environments.offer(client, is_owner=is_owner)
        self.follow_environment()

    def _go_on(self) -> None:
        self.revive()
        self.hold(NO_ENVIRONMENT, False)

    def welcome(self, request: req.Request, client: str, *, watching: bool) -> None:
        if self._unreadable:
            raise self._unreadable
        attach = request if isinstance(request, req.Attach) else None
        if not self.state.seq and not isinstance(request, req.Detach):
            if not (folder := (attach and attach.create_in) or self.started.arguments):
                raise Misuse(say("session.unknown", query=self.session))
            self.create_in(folder)
        if attach and attach.side and not watching:
            self.sides.rejoin(attach.side, client)
        if attach and attach.pager and not watching:
            self.sides.expect_pager(client, attach.pager)
        only_stops = watching or isinstance(request, req.Interrupt | req.Detach)
        was_there = attach is not None and attach.resuming
        if not only_stops:
            self._offer_environment(client, is_owner=was_there or isinstance(request, req.Answer))
        if NO_ENVIRONMENT in self.state.holds and not only_stops:
            # The daemon died. Only someone who was there, or an approval, keeps the turn alive.
            if not was_there and self.state.activity != "awaiting_approval":
                self.interrupt()
            self._go_on()

    def carry_out(self, call: Invocation, done: Done) -> Done:
        if call.side:
            side = self.sides.open(call, call.side)
            return replace(done, side=side, warnings=done.warnings + self.sides.warnings(call))
        if call.stop_agent:
            self.agents.stop(call.stop_agent)
        if done.turn and done.action == "pager" and call.in_terminal:
            self.sides.expect_pager(call.sender.client, done.turn)
        if done.turn:
            self._keep_model(call.sender)
        return done

    def _keep_model(self, sender: Sender) -> None:
        """Make a --model the session's. Only once, or it would undo the others' later /model."""
        model = sender.flags.get("model")
        if model and model != self._kept_models.get(sender.client):
            self._kept_models[sender.client] = model
            if model != self.state.ledger.chosen.get("model"):
                self.feed(ev.SettingsChanged({"model": model}))

    def detach(self, request: req.Detach, sender: str) -> None:
        def left() -> None:
            self.desk.done(sender, request, Done(warnings=self.sides.changed_files()))

        if request.thread == self.address:
            self.sides.drop_pager(addresses.client_id(sender))
            super().detach(request, sender)
        else:
            self.sides.leave(request.thread, addresses.client_id(sender), left)

    def seed(self, kind: str, sender: Sender, *, in_terminal: bool = False) -> Seed:
        """Pin main's present model, folder and rights for a thread that branches off."""
        ledger = self.state.ledger
        config = self.config_for(branching.sender_for(self.state, sender, in_terminal=in_terminal))
        setup = self.setup_from(config)
        running = ledger.setup if self.state.turn else setup
        rights = branching.narrowed(running.rights, sender)
        model = setup.model if kind != "agent" else config.settings.submodel or running.model
        chosen = ledger.chosen | {
            "model": model,
            "effort": setup.effort if model == setup.model else "",
            "mode": running.mode,
            "sandbox": rights.sandbox,
            "approvals": rights.approvals,
            "network": rights.network,
            "writable_roots": rights.writable_roots,
        }
        own = Sender(sender.client, unattended=sender.unattended)
        return Seed(running.cwd, chosen, ledger.grants, own, kind, rights.look_only)

    def charge(self, source: str, usage: Usage) -> None:
        if usage != self.state.ledger.charges.get(source, Usage()):
            self.feed(ev.TokensCharged(source, usage))

    def pause(self, on: bool) -> None:
        if on == self.unpaused.is_set():
            (self.unpaused.clear if on else self.unpaused.set)()
            self.agents.follow_pause()
            self.hold("side", on)

    def recorded(self, event: ev.Event) -> None:
        self.snapshots.recorded(event)
        if isinstance(event, ev.TurnEnded | ev.FilesChanged | ev.TokensCharged):
            self.after(SANDBOX_IDLE_SECONDS, partial(self._release_sandboxes, event.seq))
        if isinstance(event, ev.ApprovalAnswered):
            self.agents.relay(event)
        elif isinstance(event, ev.TurnEnded) and event.outcome == "done":
            self._has_news = True

    def perform(self, effect: sig.Effect) -> None:
        if isinstance(effect, sig.CancelCalls):
            self.agents.stop_all()
        super().perform(effect)

    def warm_up(self) -> None:
        self.snapshots.turn_began()
        super().warm_up()

    def _release_sandboxes(self, seq: int) -> None:
        """Give back an interpreter's worth of memory while a terminal sits idle."""
        state = self.state
        in_use = (
            state.has_work or self.sides.side or any(map(addresses.is_executor, self._busy_hosts))
        )
        if state.seq == seq and not in_use:
            self.tools.release_sandboxes()

    def settle_files(self) -> None:
        self.snapshots.turn_ended()

    def status(self, client: str = "") -> Status:
        status = replace(super().status(client), side=self.sides.view())
        stranded = status.state == "running" and NO_ENVIRONMENT in self.state.holds
        return replace(status, state="interrupted") if stranded else status

    def summary(self) -> Summary:
        return summarise(self.state)

    def _client_left(self, left: ClientLeft, _sender: str) -> None:
        self._kept_models.pop(left.client, None)

    def _occupied(self, occupied: Occupied, host: str) -> None:
        (self._busy_hosts.add if occupied.busy else self._busy_hosts.discard)(host)

    def _wind_down(self, _order: WindDown, _sender: str) -> None:
        self.hold("stopping", True)
        self.sides.wind_down()
        if self.state.activity != "awaiting_approval" and NO_ENVIRONMENT not in self.state.holds:
            self.interrupt()

    def _keep_prelude(self) -> None:
        choices = len(self.journal.prelude[1:])  # The first event only names the folder.
        if choices > self._kept_choices:
            prelude.save(self.session, self.journal.prelude)
        elif choices < self._kept_choices:
            self.journal.after(partial(prelude.discard, self.session))
        self._kept_choices = choices

    def settle(self) -> None:
        self._keep_prelude()
        super().settle()
        if self.is_loaded and not self.jobs:  # A job may be about to queue a message.
            self.environments.forget_departed(self.state.ledger)
        if self._has_news and self._may_park() and not self.state.holds:
            self._has_news = False
            self._update_memory()
        if self._may_park() and self._idle_at != self.inbox.heard:
            self._idle_at = self.inbox.heard
            self.send(addresses.HUB, Idle(self._idle_at))

    def _update_memory(self) -> None:
        def work() -> None:
            from byway.runtime.memory import update

            update.run(config, partial(self.model.digest_for_session, config))

        with contextlib.suppress(Refusal):
            if (config := self.turn_config()).settings.memory.auto:
                self.background(work, lambda _: None, partial(log.warning, "memory: %s"))

    def _may_park(self) -> bool:
        if (
            self.sides.side
            or self.state.waiting
            or not (self.is_loaded and self.journal.is_settled)
        ):
            return False
        if "stopping" in self.state.holds:  # Interrupted sub-agents have yet to report tokens.
            return self.state.turn is not None or not self.agents.running
        working = self.state.has_work and NO_ENVIRONMENT not in self.state.holds
        needed = self.audience.attached or self.agents.running or self._busy_hosts
        return not (working or needed or self.jobs)
