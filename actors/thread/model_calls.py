"""A thread's model requests. They block, so each runs in a worker thread."""

import random
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from byway.runtime import addresses, shipped
from byway.runtime.config.layers import Config
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import UserText, note
from byway.runtime.conversation.values import Prefix, Usage
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import TextStreamed
from byway.runtime.providers import summarise, target
from byway.runtime.providers.client import ModelClient, ModelRequest
from byway.runtime.timers import Timer

if TYPE_CHECKING:
    from byway.actors.thread.thread import Thread

FRAME_SECONDS = 1 / 30
CHECKPOINT_SECONDS = 0.25


class _Failed(Refusal):
    def __init__(self, failure: sig.ModelFailed) -> None:
        super().__init__(failure.error)
        self.failure = failure


class ModelCalls:
    """Carries out `CallModel`, `Summarise`, `Wait` and `CancelModel`."""

    def __init__(self, thread: "Thread") -> None:
        self._thread = thread
        self._client = ModelClient(thread)
        self._current: ModelClient | None = None  # The client whose answer is awaited.
        self._deltas: deque[tuple[str, str]] = deque()
        self._frame_due = False
        self._unsaved: list[str] = []
        self._timer: Timer | None = None

    def call(self) -> None:
        thread, client = self._thread, self._client
        ledger = thread.state.ledger
        request = ModelRequest(
            thread.turn_config(),
            ledger.setup.model,
            ledger.setup.effort,
            ledger.prefix,
            tuple(thread.history.items),
            thread.cache_key,
            thread.history.edited_at,
            is_main=thread.address == thread.session,
        )
        deltas = self._deltas = deque()

        def on_delta(text: str, reasoning: str) -> None:
            deltas.append((text, reasoning))
            if not self._frame_due:
                self._frame_due = True
                thread.soon(self._frame)

        first = thread.state.turn is not None and thread.state.turn.step == 0
        on_sent = (lambda: thread.soon(thread.warm_up)) if first else (lambda: None)
        self._start(client, lambda: client.stream(request, on_delta, on_sent))

    def summarise(self, focus: str) -> None:
        thread, client = self._thread, ModelClient(self._thread)
        config, items = thread.turn_config(), tuple(thread.history.items)
        model, window = thread.state.ledger.setup.model, thread.state.window
        focus = focus and note("summary_focus", focus=focus)

        def work() -> sig.Input:
            system = shipped.prompt("summary", focus=focus).strip()
            try:
                text, usage = self._digest(
                    config, summarise.transcript(items), system, model, window, client
                )
            except _Failed as failed:
                return failed.failure
            return (
                sig.Summarised(text, usage) if text else sig.ModelFailed(say("turn.empty_summary"))
            )

        self._start(client, work)

    def digest_for_session(self, config: Config, text: str, system: str) -> str:
        """In a worker thread, digest a text outside any turn, and charge the session."""
        thread, model = self._thread, target.resolve(config)
        window = model.window or thread.state.window
        notes, usage = self._digest(config, text, system, model.name, window, ModelClient(thread))
        thread.soon(lambda: thread.feed(ev.TokensCharged(f"job{addresses.new_id()}", usage)))
        return notes

    def _digest(
        self, config: Config, text: str, system: str, model: str, window: int, client: ModelClient
    ) -> tuple[str, Usage]:
        """In a worker thread, have the sub-model write notes on a text of any length."""
        costs: list[Usage] = []
        if config.settings.submodel not in ("", model):
            model = config.settings.submodel
            window = target.resolve(config, model).window

        def complete(system: str, message: str) -> str:
            self._thread.unpaused.wait()
            prefix, items = Prefix("digest", {"role": system}), (UserText(message),)
            request = ModelRequest(config, model, "", prefix, items, addresses.new_id())
            reply = client.stream(request, lambda *_: None, lambda: None)
            if isinstance(reply, sig.ModelFailed):
                raise summarise.TooLong(reply.error) if reply.overflow else _Failed(reply)
            costs.append(reply.usage)
            return reply.text.strip()

        return summarise.digest(text, system, window, complete), sum(costs, Usage())

    def wait(self, seconds: float) -> None:
        # Jitter keeps many sessions from retrying in step. It only ever adds to a server's figure.
        pause = seconds * random.uniform(1, 1.25)
        self._timer = self._thread.after(pause, lambda: self._thread.feed(sig.Waited()))

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._current:
            self._current.cancel()
            self._current, self._client = None, ModelClient(self._thread)
        self._deltas, self._unsaved = deque(), []

    def save_text(self) -> None:
        """Record the reply's text so far."""
        self._show()
        if self._unsaved:
            text, self._unsaved = "".join(self._unsaved), []
            self._thread.feed(ev.ReplyProgressed(text))

    def _start(self, client: ModelClient, work: Callable[[], sig.Input]) -> None:
        def finish(outcome: sig.Input) -> None:
            if self._current is not client:
                return  # It was cancelled.
            self._current = None
            if isinstance(outcome, sig.ModelFailed):
                self.save_text()
            self._show()
            self._unsaved = []
            self._thread.feed(outcome)

        self._current = client
        self._thread.background(work, finish, lambda error: finish(sig.ModelFailed(str(error))))

    def _frame(self) -> None:
        """Show the first delta at once, and later ones a frame at a time."""
        self._frame_due = False
        if self._deltas:
            self._frame_due = True
            self._show()
            self._thread.after(FRAME_SECONDS, self._frame)

    def _show(self) -> None:
        if not self._deltas:
            return
        texts, thoughts = zip(
            *(self._deltas.popleft() for _ in range(len(self._deltas))), strict=True
        )
        self._thread.publish(TextStreamed("".join(texts), "".join(thoughts)))
        if any(texts):
            if not self._unsaved:
                self._thread.after(CHECKPOINT_SECONDS, self.save_text)
            self._unsaved += texts
