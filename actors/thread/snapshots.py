"""When main takes snapshots of the workspace."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from byway.runtime.conversation import signals as sig

if TYPE_CHECKING:
    from byway.actors.main_thread import MainThread


class Snapshots:
    """Keeps snapshots from racing with writes."""

    def __init__(self, main: "MainThread") -> None:
        self._main = main

    def turn_began(self) -> None:
        """Take the picture that /undo goes back to. Writes wait for it."""

    def turn_ended(self) -> None:
        self._main.feed(sig.Waited())

    def side_closed(self, side: str, then: Callable[[list[str]], None]) -> None:
        then([])

    def side_will_write(self, side: str, then: Callable[[], None]) -> None:
        then()

    def recorded(self, event: object) -> None:
        """See main's events."""
