"""How blocking code in a worker thread reaches the rest of the daemon."""

from typing import Protocol, TypeVar

from byway.runtime.protocol.internal import Question, Response
from byway.runtime.protocol.replies import Passing

R = TypeVar("R", bound=Response)


class Link(Protocol):
    """Safe to call from any thread but the actor's own."""

    def ask(self, role: str, address: str, question: Question, kind: type[R]) -> R:
        """Start the actor if need be, and wait. Raises Refusal if it declines or dies."""

    def show(self, passing: Passing) -> None:
        """Show something on the thread's frontends."""
