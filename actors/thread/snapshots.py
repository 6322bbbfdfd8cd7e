"""When main takes snapshots of the workspace.

The picture that /undo goes back to is taken when a turn first wants to write, so a turn that only
talks pays nothing, and what the person edits while the model thinks is never taken for the turn's.
Only a folder's first picture is slow, and that one is started while the model thinks.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from byway.runtime.config.layers import Config
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import permissions
from byway.runtime.conversation import signals as sig
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Progressed, Remarked
from byway.runtime.timers import Action

if TYPE_CHECKING:
    from byway.actors.main_thread import MainThread
    from byway.runtime.snapshots.store import Store
    from byway.runtime.snapshots.timeline import Closed, Timeline

T = TypeVar("T")
WARM_UP_AFTER_SECONDS = 0.3  # Until then, the request and the sandbox's start need the processor.
TITLE_LENGTH = 60


class Snapshots:
    """Keeps snapshots from racing with writes, and with each other."""

    def __init__(self, main: "MainThread") -> None:
        self._main = main
        self._jobs: deque[Action] = deque()
        self._asked = self._pictured = ""  # The ids of turns.
        # The side that has asked to write. After a crash, any open one may have.
        side = main.sides.side
        self._side = side.id if side else ""
        self._calls: dict[str, list[ev.Event]] = {}  # Of the latest turn, if all were seen here.
        self._config: Config | None = None
        self._warm: set[str] = set()
        self._told = ""
        main.tools.may_write = self._may_write
        main.tools.own_places["thread"] = self._undo

    def recorded(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnStarted):
            self._calls = {event.prompt.id: []}
        elif isinstance(event, ev.ToolStarted | ev.ToolFinished):
            for calls in self._calls.values():
                calls.append(event)

    def turn_began(self) -> None:
        setup = self._main.state.ledger.setup
        if setup.rights.sandbox != "read-only" and setup.cwd not in self._warm:
            self._main.after(WARM_UP_AFTER_SECONDS, partial(self._warm_up, setup.cwd))

    def _warm_up(self, folder: str) -> None:
        if self._main.state.turn and folder not in self._warm:
            self._warm.add(folder)
            self._queue(lambda _, timeline: timeline.warm_up(), lambda _: None, lambda _: None)

    def _may_write(self) -> bool:
        state = self._main.state
        assert state.turn is not None
        if self._asked != (turn := state.turn.prompt.id):
            self._asked = turn
            self._warm.add(state.ledger.setup.cwd)
            self._admit(partial(self._let_write, turn))
        return self._pictured == turn

    def _let_write(self, turn: str, _closed: "Closed | None") -> None:
        self._pictured = turn

    def turn_ended(self) -> None:
        def settled(closed: "Closed | None") -> None:
            if closed and closed.by_turn:
                self._main.feed(ev.FilesChanged(closed.by_turn))
            self._main.feed(sig.Waited())

        self._admit(settled)

    def side_will_write(self, side: str, then: Action) -> None:
        self._side = side
        self._admit(lambda _: then())

    def changed_by(self, side: str, then: Callable[[list[str]], None], *, is_over: bool) -> None:
        if self._side != side:
            then([])
            return
        self._side = "" if is_over else side
        self._admit(lambda closed: then(list(closed.by_side) if closed else []), look=not is_over)

    def _undo(self, order: sig.RunCall) -> None:
        writers = self._writers()

        def work(store: "Store", timeline: "Timeline") -> str:
            from byway.runtime.snapshots.undo import undo

            timeline.admit(*writers)  # A crash may have left the last turn open.
            scope = permissions.arguments_of(order.call).get("scope", "")
            return undo(store, order.key, scope, lambda text: self._main.show(Remarked(text)))

        def answer(report: str | Refusal) -> None:
            result = sig.Result(str(report), ok=isinstance(report, str))
            self._main.feed(sig.Returned(order.key, result))

        self._queue(work, answer, answer)

    def _writers(self) -> tuple[str, str, str]:
        turn = self._main.state.turn
        if turn is None or not turn.touched_files:
            return "", "", self._side
        title = " ".join(turn.prompt.text[: TITLE_LENGTH * 4].split())
        cut = title if len(title) <= TITLE_LENGTH else f"{title[:TITLE_LENGTH]}…"
        return turn.prompt.id, cut, self._side

    def _admit(self, then: Callable[["Closed | None"], object], *, look: bool = False) -> None:
        """Take a picture if the writers have changed. Work goes on even if that fails."""

        def done(closed: "Closed") -> None:
            self._tell(closed.problem)
            then(closed)

        def failed(refusal: Refusal) -> None:
            self._tell(str(refusal))
            then(None)

        writers = self._writers()
        self._queue(lambda _, timeline: timeline.admit(*writers, look=look), done, failed)

    def _tell(self, problem: str) -> None:
        state = self._main.state
        writable = state.ledger.setup.rights.sandbox != "read-only"
        if problem and problem != self._told and writable:
            self._told = problem
            self._main.publish(Remarked(say("undo.unavailable", problem=problem)))

    def _queue(
        self,
        work: Callable[["Store", "Timeline"], T],
        done: Callable[[T], None],
        failed: Callable[[Refusal], None],
    ) -> None:
        main = self._main
        try:
            config = self._config = self._current_config()
        except Refusal as refusal:
            main.soon(partial(failed, refusal))
            return
        calls = {turn: list(events) for turn, events in self._calls.items()}

        def run() -> T:
            from byway.runtime.snapshots import store, timeline  # Not on the start-up path.

            try:
                with store.opened(main.session, config) as opened:
                    return work(opened, timeline.Timeline(opened, calls, self._show_progress))
            except OSError as error:
                raise Refusal(str(error)) from None

        def finish(handler: Callable[[Any], None], outcome: object) -> None:
            self._jobs.popleft()
            if self._jobs:
                self._jobs[0]()
            handler(outcome)

        self._jobs.append(
            partial(main.background, run, partial(finish, done), partial(finish, failed))
        )
        if len(self._jobs) == 1:
            self._jobs[0]()

    def _current_config(self) -> Config:
        main, side = self._main, self._main.sides.side
        if main.state.turn:
            return main.turn_config()
        if side and side.participants and self._side:
            return main.config_for(replace(main.state.ledger.sender, client=min(side.participants)))
        return self._config or main.turn_config()

    def _show_progress(self, done: int, total: int) -> None:
        self._main.show(Progressed(say("undo.progress"), done, total))
