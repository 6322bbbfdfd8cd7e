"""Byway from Python. docs/python.md is the guide, and `byway` exports these names."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any, Self

from byway.frontends import sessions as lookup
from byway.frontends.conversation import Attended, Conversation
from byway.frontends.place import place
from byway.frontends.turn import Ending, Item, Listener, Turn
from byway.runtime.conversation.values import Approval
from byway.runtime.errors import Misuse as Misuse
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Done, Summary

log = logging.getLogger("byway")

Folder = str | os.PathLike[str] | None
Approve = Callable[[Approval], bool]
OnItem = Callable[[Item], object]


class Unfinished(Refusal):
    """A turn failed or was interrupted, or a goal stopped short. `ending` says how far it got."""

    def __init__(self, text: str, ending: Ending) -> None:
        super().__init__(text)
        self.ending = ending


class _Callbacks(Listener):
    def __init__(
        self, conversation: Conversation, approve: Approve | None, on_item: OnItem | None = None
    ) -> None:
        self._conversation, self._approve, self._on_item = conversation, approve, on_item

    def item(self, item: Item) -> None:
        if item["type"] == "remarked":
            self.warning(item["text"])
        if self._on_item:
            self._on_item(item)

    def warning(self, text: str) -> None:
        log.warning("%s", text)

    def approval(self, approval: Approval) -> None:
        if self._approve:
            self._conversation.answer(approval, "once" if self._approve(approval) else "deny")


def _answer(ending: Ending) -> str:
    if ending.outcome != "done":
        raise Unfinished(ending.error or say("turn.interrupted"), ending)
    if ending.done.goal and not (ending.goal and ending.goal.state == "complete"):
        raise Unfinished(ending.goal_report, ending)
    return ending.done.switch or ending.answer


class Task:
    """A prompt that the daemon has on disk. It goes on whether or not anyone waits."""

    def __init__(self, conversation: Conversation, turn: Turn) -> None:
        self._conversation, self._turn = conversation, turn

    def result(self) -> str:
        """Wait for the answer."""
        return _answer(self._conversation.wait(self._turn))

    def interrupt(self) -> None:
        """Stop the turn, or take it out of the queue."""
        self._conversation.interrupt(self._turn)


class Thread:
    """A session's main conversation, or a side."""

    def __init__(self, conversation: Conversation, approve: Approve | None) -> None:
        self._conversation, self._approve = conversation, approve

    @property
    def id(self) -> str:
        return self._conversation.thread

    def ask(self, text: str, *, on_item: OnItem | None = None) -> str:
        """Send a message, a /command or a !command, and return the answer."""
        return _answer(self._conversation.run(text, self._listener(on_item)))

    def start(self, text: str, *, on_item: OnItem | None = None) -> Task:
        """Send without waiting for the answer."""
        turn = self._conversation.start_detached(text, self._listener(on_item))
        return Task(self._conversation, turn)

    def _listener(self, on_item: OnItem | None = None) -> Listener:
        return _Callbacks(self._conversation, self._approve, on_item)


class Session(Thread):
    """A new session, or the one with this id, id prefix or name.

    It has a connection of its own, and is for one Python thread at a time.
    """

    def __init__(
        self,
        resume: str | None = None,
        *,
        cwd: Folder = None,
        host: str | None = None,
        model: str | None = None,
        sandbox: str | None = None,
        approvals: str | None = None,
        approve: Approve | None = None,
    ) -> None:
        self._place = place(host, os.fspath(cwd or ""))
        folder, client = self._place.cwd, self._place.client()
        flags = {"model": model, "sandbox": sandbox, "approvals": approvals}
        client.flags = {name: value for name, value in flags.items() if value}
        try:
            session = "" if resume is None else lookup.find(client, folder, resume).id
        except BaseException:
            client.close()
            raise
        attended: Attended = "later" if approve else "never"
        folder = "" if session and not cwd else folder
        super().__init__(Conversation.open(client, session, folder, attended), approve)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect. The session stays, and a running turn goes on."""
        self._conversation.client.close()

    @contextlib.contextmanager
    def side(
        self,
        *,
        context: bool | None = None,
        parallel: bool | None = None,
        read_only: bool | None = None,
    ) -> Iterator[Thread]:
        """Open a side, which is discarded when the block ends. None means as configured."""
        options = {"context": context, "parallel": parallel, "read-only": read_only}
        flags = (f"--{'' if on else 'no-'}{name}" for name, on in options.items() if on is not None)
        with self._conversation.side(" ".join(flags), self._listener()) as side:
            yield Thread(side, self._approve)

    def events(self, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the stored events from the first, and with `follow`, new ones for ever."""
        with contextlib.closing(self._place.client(watch=True)) as client:
            for batch in lookup.events(client, self.id, self._listener().warning, follow=follow):
                yield from batch

    def interrupt(self) -> None:
        """Stop the running turn, whoever began it."""
        self._conversation.client.call(req.Interrupt(self.id), Done)

    def delete(self) -> None:
        """Remove the session, with its sides and snapshots."""
        self._conversation.client.call(req.DeleteSession(self.id), Done)


def sessions(
    *, cwd: Folder = None, host: str | None = None, everywhere: bool = False
) -> tuple[Summary, ...]:
    """List a folder's sessions, or those of all folders, newest first."""
    where = place(host, os.fspath(cwd or ""))
    with contextlib.closing(where.client(watch=True)) as client:
        return lookup.listed(client, None if everywhere else where.cwd)
