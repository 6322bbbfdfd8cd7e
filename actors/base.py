"""What every actor can do: receive, send, wait, and hand blocking work to a thread."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from types import TracebackType
from typing import Any, NamedTuple, TypeVar

import pykka
from msgspec.structs import replace

from byway.actors.inbox import Delivery, Inbox
from byway.runtime import addresses, paths, wire
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.internal import Declined, PeerLost, Question, Response, Spawn, Start
from byway.runtime.timers import Action, Timer

log = logging.getLogger(__name__)

M = TypeVar("M", bound=wire.Message)
R = TypeVar("R", bound=Response)
T = TypeVar("T")
MAX_WORKERS = 64


class _Asked(NamedTuple):
    order: Spawn
    sent: int  # The order's place among this actor's messages.
    answer: Future[Response]


class ProcessActor(pykka.ThreadingActor):
    """An actor with a process to itself. What it cannot handle ends that process."""

    use_daemon_thread = True

    def __init__(self, inbox: Inbox, start: Start) -> None:
        self.inbox = inbox
        super().__init__()
        self.started = start
        self.address = start.address
        self.session = addresses.session_of(start.address)
        self.workers = ThreadPoolExecutor(MAX_WORKERS)
        self.jobs = 0  # Background work that has not reported back.
        self._handlers: dict[type, list[Callable[[Any, str], None]]] = {}
        self._questions: dict[str, _Asked] = {}
        self.on(PeerLost, self._fail_questions)

    def _create_actor_inbox(self) -> Inbox:  # type: ignore[override]
        return self.inbox

    def on(self, kind: type[M], handler: Callable[[M, str], None]) -> None:
        """Call `handler(message, sender)` for every message of this type."""
        self._handlers.setdefault(kind, []).append(handler)

    def on_receive(self, message: Delivery | Action) -> None:
        if isinstance(message, Delivery):
            self.deliver(message)
        else:
            message()
        self.settle()

    def deliver(self, delivery: Delivery) -> None:
        message = delivery.message
        if isinstance(message, Response) and message.ticket in self._questions:
            self._questions.pop(message.ticket).answer.set_result(message)
        for handler in self._handlers.get(type(message), ()):
            handler(message, delivery.sender)

    def settle(self) -> None:
        """Do what is best done once, after each message."""

    def on_failure(
        self,
        exception_type: type[BaseException] | None,
        exception_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        os._exit(1)  # pykka has logged the traceback, and the hub takes it from here.

    def send(self, to: str, message: wire.Message) -> None:
        self.inbox.send(to, wire.encode(message))

    def after(self, seconds: float, action: Action) -> Timer:
        return self.inbox.timers.after(seconds, action)

    def soon(self, action: Action) -> None:
        """From any thread, have the actor carry out `action`."""
        try:
            self.actor_ref.tell(action)
        except pykka.ActorDeadError:
            log.debug("%s has stopped", self.address)

    def background(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Refusal], object],
    ) -> None:
        """Run `work` in a thread, then `done` or `failed` in the actor."""

        def report(handler: Callable[[Any], object], outcome: object) -> None:
            self.jobs -= 1
            handler(outcome)

        def run() -> None:
            try:
                result = work()
            except Exception as error:  # noqa: BLE001 - a fault in one job must not end the others
                refusal = as_refusal(error)
                self.soon(lambda: report(failed, refusal))
            else:
                self.soon(lambda: report(done, result))

        self.jobs += 1
        self.workers.submit(run)

    def ask(self, role: str, address: str, question: Question, kind: type[R]) -> R:
        """From a worker thread, put a question to another actor and wait for its answer."""
        ticket, answer = addresses.new_id(), Future[Response]()

        def put() -> None:
            self.send(addresses.HUB, order := Spawn(role, address))
            self._questions[ticket] = _Asked(order, self.inbox.sent, answer)
            self.send(address, replace(question, ticket=ticket))

        self.soon(put)
        if isinstance(response := answer.result(), Declined):
            raise Refusal(response.text)
        assert isinstance(response, kind)
        return response

    def _fail_questions(self, lost: PeerLost, _sender: str) -> None:
        for ticket, (order, sent, answer) in list(self._questions.items()):
            # An order that crossed the news of the death has started a successor, who will answer.
            if order.address == lost.address and sent <= lost.heard:
                del self._questions[ticket]
                died = say("daemon.peer_died", role=order.role, log=paths.log_file())
                answer.set_result(Declined(died))


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    log.error("unexpected failure", exc_info=error)
    return Refusal(say("daemon.bug", error=repr(error), log=paths.log_file()))
