"""What the executor and the MCP host share: a call runs once, and its result can be asked for."""

from byway.actors.base import ProcessActor
from byway.actors.inbox import Inbox
from byway.runtime.conversation.history import note
from byway.runtime.conversation.signals import Result
from byway.runtime.protocol.internal import (
    CancelTools,
    Occupied,
    PeerLost,
    RunTool,
    Start,
    ToolPrinted,
    ToolReturned,
)

REMEMBERED_RESULTS = 64  # For each thread; more than it can have open at once.


class ToolHost(ProcessActor):
    """Subclasses start and cancel calls. An owner is the thread that a call belongs to."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._calls: dict[str, dict[str, Result | None]] = {}  # By owner, then by key.
        self._busy = False
        self.on(RunTool, self._run)
        self.on(CancelTools, self._cancel)
        self.on(PeerLost, self._remind_main)

    def start_call(self, owner: str, request: RunTool) -> None:
        """Begin a call without blocking, and see that `returned` is called."""
        raise NotImplementedError

    def cancel_calls(self, owner: str, *, leftovers: bool) -> None:
        raise NotImplementedError

    def printed(self, owner: str, key: str, text: str) -> None:
        self.send(owner, ToolPrinted(key, text))

    def returned(self, owner: str, key: str, result: Result) -> None:
        calls = self._calls.get(owner, {})
        if key in calls:  # Otherwise it was cancelled.
            self.send(owner, ToolReturned(key, result))
            del calls[key]
            calls[key] = result
            if len(calls) > REMEMBERED_RESULTS:
                del calls[next(old for old, finished in calls.items() if finished)]

    def set_busy(self, busy: bool) -> None:
        """Keep the session from being parked, or let it."""
        if busy != self._busy:
            self._busy = busy
            self.send(self.session, Occupied(busy))

    def _run(self, request: RunTool, owner: str) -> None:
        calls = self._calls.setdefault(owner, {})
        if result := calls.get(request.key):
            self.send(owner, ToolReturned(request.key, result))
        elif request.key in calls:
            pass  # It is still running, and its result goes to whoever has the owner's address.
        elif request.recall:
            self.send(owner, ToolReturned(request.key, Result(note("unknown"), ok=False)))
        else:
            calls[request.key] = None
            self.start_call(owner, request)

    def _cancel(self, order: CancelTools, _sender: str) -> None:
        self._calls.pop(order.owner, None)
        self.cancel_calls(order.owner, leftovers=order.leftovers)

    def _remind_main(self, lost: PeerLost, _sender: str) -> None:
        if lost.address == self.session and self._busy:
            self.send(self.session, Occupied(busy=True))
