"""What a command's handler is given, and what it can ask for.

A handler is `def name(call: Invocation) -> Done`. It runs in a worker thread, so it may block.
It changes the thread only through `call`, and only if it returns: a Refusal discards it all.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from byway.runtime import addresses
from byway.runtime.briefing import mentions
from byway.runtime.config.layers import Config
from byway.runtime.conversation.events import Event, MessageQueued
from byway.runtime.conversation.history import Item
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Prompt, Sender
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.link import Link
from byway.runtime.protocol.replies import Done, Status
from byway.runtime.protocol.requests import Submit
from byway.runtime.wire import Value


class Digest(Protocol):
    """Has the sub-model write notes on a text of any length. The session pays."""

    def __call__(self, text: str, system: str, /) -> str: ...


class SideWish(Value, frozen=True):
    """Open a side, or join the open one."""

    context: bool = False
    parallel: bool = False
    read_only: bool = False
    prompt: Prompt | None = None
    reopen: str = ""  # The id of a past side.
    may_join: bool = False


class Invocation(msgspec.Struct):
    """One use of a command, with the thread as it stood then."""

    request: Submit
    argument: str
    sender: Sender
    config: Config
    state: State
    status: Status
    items: Sequence[Item]
    rollout_size: int  # Bytes that are on disk.
    frontends: int
    link: Link
    digest: Digest

    events: list[Event] = []
    side: SideWish | None = None
    stop_agent: str = ""
    took_attachments: bool = False

    @property
    def session(self) -> str:
        return addresses.session_of(self.state.thread)

    @property
    def in_side(self) -> bool:
        return addresses.is_side(self.state.thread)

    @property
    def in_terminal(self) -> bool:
        return self.request.attended == "terminal"

    @property
    def can_ask(self) -> bool:
        """Whether there is someone to put a `confirm` question to, who has not yet said yes."""
        return self.request.attended in ("terminal", "ask") and not self.request.confirmed

    def refuse_attachments(self) -> None:
        if self.request.images or self.request.data:
            raise Misuse(say("command.no_images" if self.request.images else "command.no_data"))

    def record(self, event: Event) -> None:
        self.events.append(event)

    def start_turn(self, **fields: Any) -> Done:
        """Queue a turn that shows as the command was typed. `fields` are those of a Prompt."""
        self.record(
            MessageQueued(Prompt(self.request.id, self.request.text, self.sender, **fields))
        )
        return Done(turn=self.request.id)

    def message(self, text: str) -> tuple[Prompt, tuple[str, ...]]:
        """Make a prompt of the person's words, with their @files, and any warnings about those."""
        request, self.took_attachments = self.request, True
        found = mentions.expand(text, self.config, request.images)
        data = request.data and f"\n\n{request.data}"
        text, expanded = text + data, found.text and found.text + data
        prompt = Prompt(request.id, text, self.sender, "message", expanded, found.images)
        return prompt, found.warnings

    def instruct(self, words: str) -> Done:
        """Queue a command's own words for the model, with whatever its argument attaches."""
        given, warnings = self.message(self.argument)
        attached = given.for_model.removeprefix(self.argument)
        self.start_turn(expanded=words.strip() + attached, images=given.images)
        return Done(turn=self.request.id, warnings=warnings)

    def send(self, text: str) -> Done:
        """Queue the person's words as an ordinary message."""
        prompt, warnings = self.message(text)
        self.record(MessageQueued(prompt))
        return Done(turn=prompt.id, warnings=warnings)
