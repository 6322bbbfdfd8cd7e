"""What the next turn would run with. That depends on who sends it: each has flags and a folder."""

import contextlib
from collections.abc import Callable

from byway.runtime.conversation.values import Sender
from byway.runtime.errors import Refusal
from byway.runtime.protocol.status import Upcoming


class Outlook:
    """Reads the settings at once for whoever acts, and for the others when they are next shown."""

    def __init__(self, read: Callable[[Sender], Upcoming]) -> None:
        self.latest: Upcoming | None = None
        self._read = read
        self._senders: dict[str, Sender] = {}
        self._known: dict[str, Upcoming | None] = {}

    def sender(self, client: str) -> Sender:
        return self._senders.get(client) or Sender(client)

    def hear(self, sender: Sender) -> None:
        if not self._is_current(sender):
            self.forget(sender.client)
            self._senders[sender.client] = sender

    def forget(self, client: str) -> None:
        self._senders.pop(client, None)
        self._known.pop(client, None)

    def review(self, sender: Sender) -> Upcoming:
        """Read the settings again. Raises Misuse if they are wrong."""
        self.latest = self._read(sender)
        self._known = {sender.client: self.latest} if self._is_current(sender) else {}
        return self.latest

    def of(self, client: str) -> Upcoming | None:
        if client in self._senders and client not in self._known:
            self._known[client] = None
            with contextlib.suppress(Refusal):  # Its next turn will say what is wrong.
                self._known[client] = self._read(self._senders[client])
        return self._known.get(client) or self.latest

    def _is_current(self, sender: Sender) -> bool:
        known = self._senders.get(sender.client)
        return known is not None and (known.cwd, known.flags) == (sender.cwd, sender.flags)
