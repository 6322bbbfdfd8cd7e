"""The working copy for one step of the engine."""

from typing import Any

from msgspec.structs import replace

from byway.runtime.conversation.events import Event
from byway.runtime.conversation.fold import fold
from byway.runtime.conversation.signals import Effect
from byway.runtime.conversation.state import State, Turn


class Step:
    """Collects effects. An event is folded in as it is recorded, so later rules see it."""

    def __init__(self, state: State, now: float) -> None:
        self.state = state
        self.effects: list[Effect] = []
        self._now = now

    @property
    def turn(self) -> Turn:
        assert self.state.turn is not None
        return self.state.turn

    def record(self, event: Event) -> None:
        event = replace(event, seq=self.state.seq + 1, at=self._now)
        self.state = fold(self.state, event)
        self.effects.append(event)

    def do(self, effect: Effect) -> None:
        self.effects.append(effect)

    def await_answer(self, effect: Effect) -> None:
        """Start nothing else until the effect is answered."""
        self.remember(waiting=True)
        self.do(effect)

    def remember(self, **unrecorded: Any) -> None:
        self.state = replace(self.state, **unrecorded)
