"""The actor around the conversation engine. It owns the state and hands off the effects."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator
from functools import partial

from byway.actors.base import ProcessActor
from byway.actors.inbox import Delivery, Inbox
from byway.actors.thread.audience import Audience, Statuses
from byway.actors.thread.desk import Desk
from byway.actors.thread.environments import Environments
from byway.actors.thread.journal import Journal
from byway.actors.thread.model_calls import ModelCalls
from byway.actors.thread.outlook import Outlook
from byway.actors.thread.tool_calls import ToolCalls
from byway.runtime import addresses, i18n, paths, startup
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.briefing.prefix import prefix_for
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import layers
from byway.runtime.config.setup import setup_for
from byway.runtime.conversation import engine
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.history import History
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Prefix, Prompt, Sender, Setup, Tool
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import catalogue
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import (
    Appended,
    ClientLeft,
    Dismiss,
    PeerLost,
    Recovered,
    Start,
)
from byway.runtime.protocol.replies import Done, Passing, Progressed, Remarked, Status, Summary
from byway.runtime.protocol.status import Upcoming, status_of
from byway.runtime.rollout import files, reader
from byway.runtime.sandbox import launch


class Thread(ProcessActor):
    """Main, side and agent threads differ only in how they begin and in a few hooks."""

    kind = "main"  # Its entry in configs/briefing.toml.

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self.state = State(self.address)
        self.history = History()
        self.cache_key = self.address
        self.damage: tuple[str, ...] = ()
        self.unpaused = threading.Event()  # For workers that make several requests.
        self.audience = Audience(self)
        self.environments = Environments(self)
        self.journal = Journal(self, self.audience, self._storage_changed)
        self.model = ModelCalls(self)
        self.tools = ToolCalls(self)
        self.desk = Desk(self)
        self.outlook = Outlook(self._read_upcoming)
        self._inputs: deque[sig.Input] = deque()
        self._feeding = False
        self._early: list[Delivery] | None = []  # What arrives before the rollout has been read.
        self._config: layers.Config | None = None  # The running turn's.
        self._shown: Statuses | None = None
        self._probe: launch.Probe | None = None
        self._on_probation = start.restarted
        self.unpaused.set()
        self.on(Progressed, lambda passing, _: self.publish(passing))
        self.on(ClientLeft, lambda left, _: self.outlook.forget(left.client))
        self.on(Remarked, lambda passing, _: self.publish(passing))

    # What subclasses decide

    def begin(self) -> None:
        """Start work, now that the rollout has been read."""
        raise NotImplementedError

    def welcome(self, request: req.Request, client: str, *, watching: bool) -> None:
        """See a request before it is served. Raise Refusal to turn it away."""

    def carry_out(self, call: Invocation, done: Done) -> Done:
        """Do the part of a command that is not an event."""
        return done

    def recorded(self, event: ev.Event) -> None:
        """See an event as it is recorded, which is before it is on disk."""

    def read_config(self, env: paths.Env, sender: Sender) -> layers.Config:
        ledger = self.state.ledger
        return layers.load(env, sender.cwd or ledger.cwd, ledger.chosen, sender.flags)

    def setup_from(self, config: layers.Config) -> Setup:
        return setup_for(config)

    def prefix_from(self, occasion: Occasion) -> Prefix:
        return prefix_for(occasion, self.mcp_tools(occasion.config))

    def mcp_tools(self, config: layers.Config) -> tuple[Tool, ...]:
        return catalogue.tools(config, self.session, self) if catalogue.has_servers(config) else ()

    def summary(self) -> Summary | None:
        return None

    def settle_files(self) -> None:
        self.feed(sig.Waited())

    def detach(self, request: req.Detach, sender: str) -> None:
        self.audience.attached.discard(sender)
        self.audience.reply(sender, request, Done())

    # Driving the engine

    def feed(self, *inputs: sig.Input) -> None:
        """Step the engine. An effect that is answered at once waits for those before it."""
        self._inputs += inputs
        if self._feeding:
            return
        self._feeding = True
        while self._inputs:
            self.state, effects = engine.step(self.state, self._inputs.popleft(), time.time())
            for effect in effects:
                if isinstance(effect, ev.Event):
                    self._record(effect)
                else:
                    with self.failing_the_turn():
                        self.perform(effect)
        self._feeding = False

    def _record(self, event: ev.Event) -> None:
        self.history.add(event)
        self.journal.record(event)
        self.recorded(event)
        got_somewhere = isinstance(event, ev.TurnEnded) or (
            isinstance(event, ev.ReplyFinished) and event.stop == "done"
        )
        if got_somewhere and self._on_probation:
            self.journal.after(self.end_probation)

    def end_probation(self) -> None:
        self._on_probation = False
        self.send(addresses.HUB, Recovered())

    def perform(self, effect: sig.Effect) -> None:
        match effect:
            case sig.Prepare(prompt):
                self._prepare(prompt)
            case sig.CallModel():
                self.model.call()
            case sig.Summarise(focus):
                self.model.summarise(focus)
            case sig.Wait(seconds):
                self.model.wait(seconds)
            case sig.CancelModel():
                self.model.cancel()
            case sig.Describe(key, call):
                from byway.runtime.tools.preview import describe  # Most turns never ask.

                self.feed(sig.Described(key, describe(call, self.turn_config())))
            case sig.RunCall():
                self.tools.run(effect)
            case sig.CancelCalls():
                self.tools.cancel()
            case sig.Settle():
                self.settle_files()

    @contextlib.contextmanager
    def failing_the_turn(self) -> Iterator[None]:
        try:
            yield
        except (Refusal, OSError) as error:
            self.interrupt(str(error))

    def interrupt(self, error: str = "") -> None:
        self.model.save_text()
        self.feed(sig.Stopped(dict(self.tools.outputs), error))

    def hold(self, reason: str, on: bool) -> None:
        if on != (reason in self.state.holds):
            self.feed(sig.Held(reason, on))

    def revive(self) -> None:
        """Go on with a turn that another process began."""
        if self.started.give_up:
            self.interrupt(say("session.crash_loop", log=paths.log_file()))
        elif self.state.turn:
            with self.failing_the_turn():
                self.feed(sig.Revived())
                self.warm_up()

    # Settings

    def speak_to(self, client: str) -> None:
        """Use the configured language, or else this frontend's own."""
        latest = self.outlook.latest
        configured = latest.config.chosen_locale if latest else None
        i18n.use(configured or i18n.locale_of(self.environments.of(client)))

    def config_for(self, sender: Sender) -> layers.Config:
        env = self.environments.of(sender.client)
        config = self.read_config(env, sender)
        i18n.use(config.settings.locale)
        return config

    def review_settings(self, sender: Sender) -> layers.Config:
        """Read the settings again, for the status. Raises Misuse if they are wrong."""
        config = self.outlook.review(sender).config
        i18n.use(config.settings.locale)
        return config

    def _read_upcoming(self, sender: Sender) -> Upcoming:
        config = self.read_config(self.environments.of(sender.client), sender)
        return Upcoming(config, self.setup_from(config))

    def turn_config(self) -> layers.Config:
        self._config = self._config or self.config_for(self.state.ledger.sender)
        return self._config

    def follow_environment(self) -> None:
        """Have the turn read its settings again, if it ran on a stand-in that has given way."""
        env = self.environments.of(self.state.ledger.sender.client)
        if self.state.turn and self._config and self._config.env != env:
            self._config = None

    def _prepare(self, prompt: Prompt) -> None:
        def fail(error: Exception) -> None:
            self.feed(sig.Prepared(prompt.id, self.state.ledger.setup, Prefix(), str(error)))

        def work() -> sig.Prepared:
            return sig.Prepared(prompt.id, occasion.setup, self.prefix_from(occasion))

        try:
            self._config = config = self.review_settings(prompt.sender)
            assert self.outlook.latest is not None
            setup, earlier = self.outlook.latest.setup, self.state.ledger.prefix
            occasion = Occasion(self.kind, config, setup, earlier, prompt.text)
            self.tools.review_policy()
            if catalogue.has_servers(config):
                self.background(work, self.feed, fail)
            else:
                self._release_mcp_servers()
                self.feed(work())
        except (Refusal, OSError) as error:
            fail(error)

    def _release_mcp_servers(self) -> None:
        """End the host once the last server has left the configuration."""
        if self.kind == "main" and any(t.place == "mcp" for t in self.state.ledger.prefix.tools):
            self.send(addresses.HUB, Dismiss(addresses.mcp_host(self.session)))

    def warm_up(self) -> None:
        """Do what tools will need, while the turn's first request is out."""
        if self.state.turn is None:
            return
        with self.failing_the_turn():
            self._check_sandbox()
            self.tools.warm_up()

    def _check_sandbox(self) -> None:
        if self._probe is None and self.state.ledger.setup.rights.sandbox != "off":
            self._probe = launch.probe(self.turn_config())
            if self._probe.problem and self.kind == "main":
                self.publish(Remarked(self._probe.problem))
            self.feed(sig.Probed(self._probe.confinement))

    # Showing

    def status(self, client: str = "") -> Status:
        error = self.journal.error and say("session.storage", error=self.journal.error)
        return status_of(self.state, self.outlook.of(client), error)

    def _statuses(self) -> Statuses:
        common = self.status()
        # A running turn is the same for all.
        others = () if self.state.turn else self.audience.attached
        each = ((to, self.status(addresses.client_id(to))) for to in others)
        return Statuses(common, {to: status for to, status in each if status != common})

    def publish(self, passing: Passing) -> None:
        self.journal.after(partial(self.audience.show_passing, passing))

    def show(self, passing: Passing) -> None:
        self.soon(partial(self.publish, passing))

    def _storage_changed(self) -> None:
        self.hold("storage", bool(self.journal.error))

    # The actor's life

    def on_start(self) -> None:
        self.soon(self._open)  # pykka would let a failure here go unreported.

    def _open(self) -> None:
        if self.started.restarted or files.exists(self.address):
            self.journal.barrier(self._load)  # The last process may have left appends behind.
        else:
            self._load()

    def _load(self) -> None:
        self.load()
        early, self._early = self._early or [], None
        for delivery in early:
            self.deliver(delivery)

    def load(self) -> None:
        with startup.without_collecting():
            contents = reader.read(self.address)
            self.state = fold_all(self.state, contents.events)
            for event in contents.events:
                self.history.add(event)
        self.journal.open(contents)
        if contents.skipped:
            path = files.path_of(self.address)
            self.damage = (say("session.damaged", count=contents.skipped, path=path),)
        self.begin()

    @property
    def is_loaded(self) -> bool:
        return self._early is None

    def deliver(self, delivery: Delivery) -> None:
        message = delivery.message
        from_writer = isinstance(message, Appended) or (
            isinstance(message, PeerLost) and message.address == addresses.WRITER
        )
        if self._early is None or from_writer:
            super().deliver(delivery)
        else:
            self._early.append(delivery)

    def settle(self) -> None:
        self.journal.release()
        self.tools.dispatch()
        if self.audience.attached and (statuses := self._statuses()) != self._shown:
            self._shown = statuses
            self.journal.after(partial(self.audience.show_status, statuses))
            if self.journal.error:
                self.audience.show_status(statuses)  # This news cannot wait for the disk.
        self.journal.flush(self.summary)
        self.journal.release()
        self.audience.flush()

    def on_stop(self) -> None:
        self.model.save_text()
        self.journal.flush(self.summary, at_once=True)
