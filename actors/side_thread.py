"""The side-thread: a throwaway conversation. Esc ends its process."""

from concurrent.futures import Future

from msgspec.structs import replace

from byway.actors.inbox import Inbox
from byway.actors.thread.branch import Branch
from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.config.layers import Config
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.history import History
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Prefix, Tool
from byway.runtime.mcp import catalogue
from byway.runtime.protocol.internal import PeerLost, SideMayWrite, SideWillWrite, Start
from byway.runtime.rollout import reader


class SideThread(Branch):
    """It shares nothing with main but the executor, the MCP host and, if asked, a past."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._mcp_snapshot: Future[tuple[Tool, ...]] | None = None
        self._main: State | None = None  # As it was when a side with --context opened.
        self._asked_to_write = False
        self.tools.may_write = self._ask_to_write
        self.on(SideMayWrite, self._allow_writes)
        self.on(PeerLost, self._ask_again)

    def _ask_to_write(self) -> bool:
        if not self._asked_to_write:
            self._asked_to_write = True
            self.send(self.session, SideWillWrite())
        return False

    def _allow_writes(self, _leave: SideMayWrite, _sender: str) -> None:
        self.tools.may_write = lambda: True

    def _ask_again(self, lost: PeerLost, _sender: str) -> None:
        if lost.address == self.session:
            self._asked_to_write = False

    def load(self) -> None:
        first = reader.first(self.address)  # A reopened side sees what it saw then.
        if size := first.context_bytes if first else self.seed.context_bytes:
            events = reader.read(self.session, size=size).events
            self._main, self.cache_key = fold_all(State(self.session), events), self.session
            self.history = History(events)
            self.history.close_calls("still_running")
        super().load()

    def begin(self) -> None:
        self.hold("opening", True)
        is_new = not self.state.seq
        self.plant(self.seed.context_bytes)
        self.interrupt()  # Esc may have cut a reopened side short.
        self.feed(*(ev.MessageWithdrawn(prompt.id) for prompt in self.state.ledger.queue))
        if is_new and self._main and self._main.ledger.prefix.kind:
            self._continue_from(self._main)
        with self.failing_the_turn():
            config = self.review_settings(self.seed.sender)
            if catalogue.has_servers(config):
                self._mcp_snapshot = self.workers.submit(super().mcp_tools, config)
        if self.seed.prompt:
            self.feed(ev.MessageQueued(self.seed.prompt))
        self.hold("opening", False)

    def _continue_from(self, main: State) -> None:
        """Start from main's exact prefix, so that the provider's cache is hit."""
        ledger = replace(self.state.ledger, context=main.ledger.context, window=main.ledger.window)
        self.state = replace(self.state, ledger=ledger)
        self.feed(ev.PrefixSet(main.ledger.prefix), ev.NoteAdded(shipped.prompt("side_context")))

    def prefix_from(self, occasion: Occasion) -> Prefix:
        inherited = self._main is not None and self._main.ledger.prefix.kind != ""
        return occasion.earlier if inherited else super().prefix_from(occasion)

    def mcp_tools(self, config: Config) -> tuple[Tool, ...]:
        return self._mcp_snapshot.result() if self._mcp_snapshot else ()
