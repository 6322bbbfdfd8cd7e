"""The frontends' environments, which turns run in. They hold keys, so they are never stored."""

from byway.actors.base import ProcessActor
from byway.runtime import addresses
from byway.runtime.conversation.state import Ledger
from byway.runtime.protocol.internal import ClientCame, ClientLeft, Forget, Remember

MEMO = "stand_in"


class Environments:
    """A watcher has none. The hub keeps a copy, for sub-agents and for a main that crashes."""

    def __init__(self, actor: ProcessActor) -> None:
        self._actor = actor
        self._by_client = dict(actor.started.environments)  # Oldest first.
        self._departed = self._by_client.keys() - actor.started.clients
        self._stand_in, self._is_owners = actor.started.memos.get(MEMO, ("", False))
        actor.on(ClientCame, self._came)
        actor.on(ClientLeft, self._left)

    def __contains__(self, client: str) -> bool:
        return client in self._by_client

    @property
    def newest(self) -> str:
        return next(reversed(self._by_client), "")

    def of(self, client: str) -> dict[str, str]:
        """Return a client's environment, or if it went with a daemon, the one that stands in."""
        known = self._by_client
        return known.get(client) or known.get(self._stand_in) or known.get(self.newest, {})

    def offer(self, client: str, *, is_owner: bool) -> None:
        """Choose the stand-in: the first to take the work up, or else the first visitor."""
        if not self._stand_in or (is_owner and not self._is_owners):
            self._stand_in, self._is_owners = client, is_owner
            self._actor.send(addresses.HUB, Remember(MEMO, (client, is_owner)))

    def forget_departed(self, ledger: Ledger) -> None:
        """Drop those that no work could need, whether its sender is known or lost."""
        if not self._departed:
            return
        needed = {sender.client for sender in ledger.senders} | {self._stand_in, self.newest}
        if spare := self._departed - needed:
            self._departed -= spare
            for client in spare:
                del self._by_client[client]
            self._actor.send(addresses.HUB, Forget(tuple(spare)))

    def _came(self, came: ClientCame, _sender: str) -> None:
        self._departed.discard(came.client)
        if came.env is not None:
            self._by_client.pop(came.client, None)
            self._by_client[came.client] = came.env

    def _left(self, left: ClientLeft, _sender: str) -> None:
        self._departed |= {left.client} & self._by_client.keys()
