"""A thread that branches off main, and takes its settings from a seed."""

import msgspec
from msgspec.structs import replace

from byway.actors.inbox import Inbox
from byway.actors.thread.thread import Thread
from byway.runtime.config.layers import Config, load
from byway.runtime.config.setup import setup_for
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.values import Sender, Setup
from byway.runtime.paths import Env
from byway.runtime.protocol.internal import Seed, Start

MAINS_OWN_TOOLS = ("update_goal", "spawn_agent")


class Branch(Thread):
    """The base of sides, sub-agents and reviews. Their rights are main's, whoever types."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self.seed = msgspec.convert(start.arguments, Seed)
        self.kind = self.seed.kind

    def plant(self, context_bytes: int = 0) -> None:
        """Start the rollout, unless there is one, and take on main's settings and grants."""
        if not self.state.seq:
            self.feed(ev.SessionStarted(ev.FORMAT, self.address, self.seed.cwd, context_bytes))
        self.state = replace(self.state, ledger=replace(self.state.ledger, grants=self.seed.grants))

    def read_config(self, env: Env, sender: Sender) -> Config:
        return load(env, self.seed.cwd, self.seed.chosen)

    def setup_from(self, config: Config) -> Setup:
        return setup_for(config, look_only=self.seed.look_only, refused_tools=MAINS_OWN_TOOLS)
