"""One session as an editor holds it: a client of its own, read from the event loop."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import acp
from acp import schema

from byway.frontends.acp import updates
from byway.frontends.acp.prompts import Message
from byway.frontends.acp.updates import SessionUpdate, Translator
from byway.frontends.client import Client
from byway.frontends.conversation import Conversation
from byway.frontends.turn import Ending, Listener, Turn
from byway.runtime.conversation.values import Approval, Decision
from byway.runtime.errors import Misuse, Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import (
    Attached,
    Done,
    Notice,
    Refused,
    Reply,
    SessionLost,
    Update,
)

R = TypeVar("R", bound=Reply)

DECISIONS: dict[Decision, schema.PermissionOptionKind] = {
    "once": "allow_once",
    "session": "allow_always",
    "deny": "reject_once",
}


class EditorSession(Listener):
    """The editor is shown everything that happens in the session, whoever caused it."""

    def __init__(self, editor: acp.Client, client: Client, thread: str, cwd: str) -> None:
        self.id = thread
        self._editor, self._client = editor, client
        self._conversation = Conversation(client, thread, cwd, "ask")
        self._own: set[str] = set()
        self._translators = {thread: Translator(thread, self._own)}
        self._warnings: list[str] = []  # An editor has nowhere to show one until a prompt runs.
        self._replies: dict[str, Reply | None] = {}
        self._questions: dict[str, tuple[str, asyncio.Task[None]]] = {}
        self._cancels = 0
        self._caught_up = False
        self._failure: Refusal | None = None
        self._changed = asyncio.Condition()
        self._reader = asyncio.create_task(self._read())

    @property
    def mode(self) -> str:
        return self._translators[self.id].status.mode

    @property
    def is_broken(self) -> bool:
        return self._failure is not None

    async def attach(self, after: int, create_in: str = "") -> None:
        """Return once the events after this number have been shown."""
        attach = req.Attach(self.id, after, create_in, self._client.flags)
        self._warnings += (await self.call(attach, Attached)).warnings
        await self._until(lambda: self._caught_up)

    async def close(self) -> None:
        tasks = [self._reader, *(task for _, task in self._questions.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._fail(Refusal(say("acp.closed")))
        self._client.close()

    async def call(self, request: req.Request, kind: type[R]) -> R:
        sent = self._client.post(request)
        self._replies[sent] = None
        await self._until(lambda: self._replies[sent] is not None)
        reply = self._replies.pop(sent)
        if isinstance(reply, Refused):
            raise refusal(reply.text, reply.exit_status)
        assert isinstance(reply, kind)
        return reply

    async def command(self, text: str) -> Done:
        return await self.call(req.Submit(self.id, text, self._conversation.cwd), Done)

    async def show(self, update: SessionUpdate) -> None:
        await self._editor.session_update(session_id=self.id, update=update)

    def warning(self, text: str) -> None:
        self._warnings.append(text)

    async def prompt(self, message: Message) -> schema.StopReason:
        cancels = self._cancels
        try:
            stop = await self._run(message, cancels)
        except Refusal:
            if self._cancels == cancels:
                raise
        return stop if self._cancels == cancels else "cancelled"

    async def cancel(self) -> None:
        self._cancels += 1
        await self._wake()

    async def _run(
        self, message: Message, cancels: int, *, confirmed: bool = False
    ) -> schema.StopReason:
        await self._show_warnings()
        turn = self._conversation.send(
            message.text, self, confirmed=confirmed, images=message.images
        )
        self._own.add(turn.id)
        await self._until(lambda: turn.is_acknowledged)
        done = turn.reply()
        if done.confirm and not confirmed:
            question = schema.ToolCallUpdate(tool_call_id=turn.id, title=done.confirm, kind="other")
            if await self._ask(question, ("once", "deny")) != "once":
                raise Refusal(say("turn.declined"))
            return await self._run(message, cancels, confirmed=True)
        await self._show_warnings()
        if not done.side:
            return await self._finish(turn, cancels)
        self._translators[done.side] = Translator(done.side, self._own)
        self._client.post(req.Attach(done.side, 0))
        try:
            if not done.turn:
                raise Misuse(say("cli.side_needs_question"))
            return await self._finish(turn, cancels)
        finally:
            self._warnings += (await self.call(req.Detach(done.side), Done)).warnings
            del self._translators[done.side]
            self._withdraw_questions(done.side, ())
            await self._show_warnings()

    async def _finish(self, turn: Turn, cancels: int) -> schema.StopReason:
        stopped = ""  # A goal may have moved on to another turn before the interrupt arrives.

        def must_stop() -> bool:
            return self._cancels != cancels and stopped != turn.running

        while not turn.is_over:
            if must_stop():
                stopped = turn.running
                self._client.post(req.Interrupt(turn.thread, stopped))
            await self._until(lambda: turn.is_over or must_stop())
        ending = self._conversation.ending_of(turn)
        if ending.outcome == "failed":
            raise Refusal(ending.error)
        for update in _closing_words(ending):
            await self.show(update)
        if ending.outcome == "interrupted":
            return "cancelled"
        cut_short = ending.done.turn and self._translators[turn.thread].cut_short
        return "max_tokens" if cut_short else "end_turn"

    async def _show_warnings(self) -> None:
        while self._warnings:
            await self.show(updates.remark(self._warnings.pop(0)))

    async def _until(self, condition: Callable[[], bool]) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: condition() or self._failure)
        if self._failure and not condition():
            raise self._failure

    async def _fail(self, failure: Refusal) -> None:
        self._failure = self._failure or failure
        await self._wake()

    async def _wake(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    async def _read(self) -> None:
        try:
            while True:
                if (notice := self._client.receive(0)) is None:
                    await _readable(self._client.fileno())
                    continue
                await self._see(notice)
                await self._wake()
        except (Refusal, ConnectionError) as failure:  # The daemon has gone, or the editor has.
            await self._fail(Refusal(str(failure)))
        except Exception as error:
            await self._fail(Refusal(repr(error)))  # Or every prompt would wait for ever.
            raise

    async def _see(self, notice: Notice) -> None:
        if isinstance(notice, Update) and (translator := self._translators.get(notice.thread)):
            for item in notice.items:
                for update in translator.item(item):
                    await self.show(update)
            if notice.status:
                self._put_questions(notice.thread, notice.status.approvals)
                for update in translator.new_status(notice.status):
                    if self._caught_up and notice.thread == self.id:
                        await self.show(update)
                self._caught_up = True
        elif isinstance(notice, SessionLost):
            self._failure = Refusal(notice.text)
        elif isinstance(notice, Reply) and notice.id in self._replies:
            self._replies[notice.id] = notice
        # Last, because a prompt is answered only after all of its updates.
        self._conversation.see(notice)

    def _put_questions(self, thread: str, approvals: tuple[Approval, ...]) -> None:
        self._withdraw_questions(thread, approvals)
        for approval in approvals:
            if approval.id not in self._questions:
                question = self._translators[thread].question(approval)
                task = asyncio.create_task(self._decide(approval, question))
                self._questions[approval.id] = (thread, task)

    def _withdraw_questions(self, thread: str, pending: tuple[Approval, ...]) -> None:
        """Take back what another frontend has answered, or an interrupt has closed."""
        settled = self._questions.keys() - {approval.id for approval in pending}
        for approval in [a for a in settled if self._questions[a][0] == thread]:
            self._questions.pop(approval)[1].cancel()

    async def _decide(self, approval: Approval, question: schema.ToolCallUpdate) -> None:
        # An editor that cannot answer leaves the approval waiting for another frontend.
        with contextlib.suppress(acp.RequestError, ConnectionError):
            if decision := await self._ask(question, tuple(DECISIONS)):
                self._conversation.answer(approval, decision)

    async def _ask(
        self, question: schema.ToolCallUpdate, offered: tuple[Decision, ...]
    ) -> Decision | None:
        options = [
            schema.PermissionOption(option_id=name, name=say(f"acp.{name}"), kind=DECISIONS[name])
            for name in offered
        ]
        response = await self._editor.request_permission(
            session_id=self.id, tool_call=question, options=options
        )
        chosen = getattr(response.outcome, "option_id", None)
        return next((name for name in offered if name == chosen), None)


def _closing_words(ending: Ending) -> Iterator[SessionUpdate]:
    """Yield what a command has to say. A turn's answer has been streamed."""
    done = ending.done
    if done.text:
        language = "diff" if done.style == "diff" else ""
        text = done.text if done.style == "markdown" else updates.fenced(done.text, language)
        yield updates.message(text + "\n")
    if done.choices:
        rows = (f"- {c.label}: `{c.value}` {c.detail}".rstrip() for c in done.choices)
        yield updates.message("\n".join(rows) + "\n")
    if done.switch:
        yield updates.remark(say("acp.other_session", id=done.switch))
    if done.goal:
        yield updates.remark(ending.goal_report)


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
