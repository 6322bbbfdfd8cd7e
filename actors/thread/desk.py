"""A thread's front desk: it answers the requests of frontends."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from byway.actors.base import as_refusal
from byway.runtime import addresses, wire
from byway.runtime.briefing import instructions
from byway.runtime.commands import table
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import setup
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.values import Call, Sender
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import catalogue
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Done, Refused
from byway.runtime.providers import target

if TYPE_CHECKING:
    from byway.actors.thread.thread import Thread

MAX_QUEUE = 100
MAX_PROMPT_MIB = 8

Q = TypeVar("Q", bound=req.Request)


class Desk:
    """Every request gets one reply. `Done` is sent only once what it recorded is on disk."""

    def __init__(self, thread: "Thread") -> None:
        self._thread = thread
        self.serve(req.Attach, self._attach)
        self.serve(req.Detach, thread.detach)
        self.serve(req.Submit, self._submit)
        self.serve(req.Complete, self._complete)
        self.serve(req.Interrupt, self._interrupt)
        self.serve(req.Answer, self._answer)

    def serve(self, kind: type[Q], handler: Callable[[Q, str], None]) -> None:
        """Handle a type of request. A Refusal that the handler raises is the reply."""

        def guarded(request: Q, sender: str) -> None:
            client = addresses.client_id(sender)
            watching = addresses.is_client(sender) and client not in self._thread.environments
            if self._thread.audience.is_repeat(sender, request):
                return
            self._thread.speak_to(client)
            try:
                if watching and not isinstance(request, req.Attach | req.Detach):
                    raise Refusal(say("session.watching"))
                self._thread.welcome(request, client, watching=watching)
                handler(request, sender)
            except Refusal as refusal:
                self._refuse(sender, request, refusal)

        self._thread.on(kind, guarded)

    def done(self, sender: str, request: req.Request, reply: Done = Done()) -> None:  # noqa: B008
        send = partial(self._thread.audience.reply, sender, request, reply)
        if self._thread.journal.error:
            send()  # Only what records nothing, or stops something, gets this far.
        else:
            self._thread.journal.after(send)

    def _need_storage(self) -> None:
        if self._thread.journal.error:
            raise Refusal(self._thread.status().storage_error)

    def _refuse(self, sender: str, request: req.Request, refusal: Refusal) -> None:
        self._thread.audience.reply(sender, request, Refused(str(refusal), refusal.exit_status))

    def _attach(self, request: req.Attach, sender: str) -> None:
        thread, client = self._thread, addresses.client_id(sender)
        warnings = [] if request.resuming else list(thread.damage)
        if client in thread.environments:
            thread.outlook.hear(own := Sender(client, request.cwd, request.flags))
            try:
                config = thread.review_settings(own)
                if thread.address == thread.session and not request.resuming:
                    warnings += (*config.warnings, *target.remarks(config))
                    warnings += (*catalogue.warnings(config), *instructions.warnings(config))
                    warnings += setup.warnings(config)
            except Refusal as refusal:
                if request.create_in and not (request.resuming or thread.journal.end):
                    raise
                # A stored session must stay readable, and reachable for /cd or /model.
                warnings += [] if request.after is not None else [str(refusal)]
        thread.audience.admit(sender, request, thread.status(client), tuple(warnings))

    def _invocation(self, request: req.Submit, address: str, argument: str) -> Invocation:
        thread, client = self._thread, addresses.client_id(address)
        sender = Sender(client, request.cwd, request.flags, request.attended == "never")
        config = thread.config_for(sender)
        thread.outlook.hear(sender)
        return Invocation(
            request,
            argument,
            sender,
            config,
            thread.state,
            thread.status(client),
            tuple(thread.history.items),
            thread.journal.durable,
            len(thread.audience.attached),
            thread,
            partial(thread.model.digest_for_session, config),
        )

    def _submit(self, request: req.Submit, sender: str) -> None:
        if request.id == req.NO_ID:  # Its turn is known by it.
            raise Misuse(say("daemon.malformed", error="submit: id"))
        if not request.text.strip():
            raise Misuse(say("session.empty_message"))
        if len(request.text) + len(request.data) > MAX_PROMPT_MIB << 20:
            raise Misuse(say("daemon.too_large", mib=MAX_PROMPT_MIB))
        name, argument = table.split(request.text) or ("", request.text)
        call = self._invocation(request, sender, argument)
        if not name:
            self._apply(sender, call, _at_once(partial(_send_or_run, call)))
        elif name in table.commands() and table.commands()[name].quick:
            self._apply(sender, call, _at_once(partial(table.run, name, call)))
        else:
            self._run(sender, request, call, partial(table.run, name, call))

    def _complete(self, request: req.Complete, sender: str) -> None:
        from byway.runtime.commands.complete import complete  # Only terminals ask.

        own = self._thread.outlook.sender(addresses.client_id(sender))
        typed = req.Submit(
            request.thread, request.word, own.cwd, own.flags, "terminal", id=request.id
        )
        call = self._invocation(typed, sender, request.word)
        self._run(sender, request, call, partial(complete, call))

    def _run(
        self, sender: str, request: req.Request, call: Invocation, work: Callable[[], Done]
    ) -> None:
        refuse = partial(self._refuse, sender, request)

        def apply(done: Done) -> None:
            try:
                self._apply(sender, call, done)
            except Refusal as refusal:
                refuse(refusal)

        self._thread.background(work, apply, refuse)

    def _apply(self, sender: str, call: Invocation, done: Done) -> None:
        """Carry out what a command asked for, or refuse all of it."""
        thread, request = self._thread, call.request
        if not call.took_attachments:
            call.refuse_attachments()
        if call.events or call.side:
            self._need_storage()
        if done.turn:
            if len(thread.state.ledger.queue) >= MAX_QUEUE:
                raise Refusal(say("session.queue_full", limit=MAX_QUEUE))
            setup.setup_for(call.config)
            if call.can_ask and (question := target.question(call.config)):
                thread.audience.reply(sender, request, Done(confirm=question))
                return
        done = thread.carry_out(call, done)
        # Nothing may start between two events of one command.
        thread.feed(sig.Held("command", on=True), *call.events, sig.Held("command", on=False))
        chosen = [key for e in call.events if isinstance(e, ev.SettingsChanged) for key in e.values]
        if table.split(request.text) and not done.side:
            moved = any(isinstance(event, ev.FolderChanged) for event in call.events)
            own = replace(call.sender.without_flags(chosen), cwd="" if moved else request.cwd)
            thread.outlook.hear(own)
            with contextlib.suppress(Refusal):  # The next turn will say what is wrong.
                thread.review_settings(own)
        provisional = bool(call.events and thread.journal.prelude)
        self.done(sender, request, replace(done, chosen=tuple(chosen), provisional=provisional))

    def _interrupt(self, request: req.Interrupt, sender: str) -> None:
        thread, state = self._thread, self._thread.state
        # A prompt that is being prepared, such as by waiting for MCP servers, looks like a turn.
        preparing = state.ledger.queue[:1] if state.waiting and not state.turn else ()
        wanted = request.turn or next((prompt.id for prompt in preparing), "")
        queued = next((prompt for prompt in state.ledger.queue if prompt.id == wanted), None)
        reply = Done()
        if queued and queued.kind != "goal":
            thread.feed(ev.MessageWithdrawn(queued.id))
            reply = Done(draft=queued.text)
        elif request.only_if_queued:
            raise Refusal(say("turn.not_queued"))
        elif queued or not request.turn or (state.turn and state.turn.prompt.id == request.turn):
            reply = Done() if state.has_work else Done(say("turn.none_running"))
            thread.interrupt()
        self.done(sender, request, reply)

    def _answer(self, request: req.Answer, sender: str) -> None:
        turn = self._thread.state.turn
        pending = [approval.id for approval in turn.approvals] if turn else []
        if request.approval and request.approval not in pending:
            raise Refusal(say("approval.gone", id=request.approval))
        if not pending:
            raise Refusal(say("approval.none"))
        if not request.approval and len(pending) > 1:
            raise Misuse(say("approval.several", ids=", ".join(pending)))
        self._need_storage()
        decided = sig.Decided(request.approval or pending[0], request.decision, request.reason)
        self._thread.feed(decided)
        self.done(sender, request)


def _at_once(work: Callable[[], Done]) -> Done:
    """Run a handler in the actor. Its fault must not crash it, as the request would be resent."""
    try:
        return work()
    except Exception as error:  # noqa: BLE001
        raise as_refusal(error) from None


def _send_or_run(call: Invocation) -> Done:
    """Queue a message, or with a leading !, a command of the person's own."""
    text = call.request.text
    if not (text.startswith("!") and text[1:].strip()):
        return call.send(text)
    arguments = wire.dumps({"command": text[1:].strip()}).decode()
    return call.start_turn(kind="call", call=Call(call.request.id, "shell", arguments))
