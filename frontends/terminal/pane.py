"""A thread on the screen, with its own draft: main in the scrollback, or a side over it."""

from collections.abc import Callable, Sequence

from byway.frontends.terminal import ink, view
from byway.frontends.terminal.completions import Completions
from byway.frontends.terminal.editor import Editor
from byway.frontends.terminal.entries import Asked, Entry, Explored, Note, Step, Thought, Tone
from byway.frontends.terminal.history import History
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.link import Link
from byway.frontends.terminal.pager import Viewport, bar
from byway.frontends.terminal.picker import Picker
from byway.frontends.terminal.screen import Frame, Screen
from byway.frontends.terminal.transcript import Typesetter
from byway.frontends.terminal.view import Item, View
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done, Status
from byway.runtime.protocol.requests import Complete

KEPT_ENTRIES = 5000
REPLAYED_ENTRIES = 150


class Pane:
    """What all threads have in common."""

    accent = ink.ACCENT

    def __init__(self, thread: str, link: Link, history: History) -> None:
        self.thread = thread
        self.view, self.status = View(), Status()
        self.entries: list[Entry] = []
        self.expanded = False
        self.editor = Editor(history)
        self.completions = Completions(self.editor, self._complete)
        self.picker: Picker | None = None
        self._link = link
        self._unset: list[Entry] = []
        self._typesetter = Typesetter(0)
        self._tail: tuple[View | None, Rows] = (None, [])

    @property
    def is_busy(self) -> bool:
        return bool(self.status.turn)

    def take(self, items: Sequence[Item]) -> None:
        self.view, finished = view.fold(self.view, items)
        self.add(*finished)

    def add(self, *entries: Entry) -> None:
        self.entries += entries
        self._unset += entries

    def note(self, text: str, tone: Tone = "plain") -> None:
        self.add(Note(text, tone))

    def restore(self, text: str) -> None:
        """Put text into the input, before whatever is there."""
        self.editor.put("\n".join(filter(None, (text, self.editor.text))))

    def expand(self, expanded: bool, screen: Screen) -> None:
        raise NotImplementedError

    def paint(self, screen: Screen, foot: Frame) -> None:
        raise NotImplementedError

    def _complete(self, word: str, then: Callable[[Sequence[Choice]], None]) -> None:
        request = Complete(self.thread, word)
        self._link.post(request, lambda r: then(r.choices if isinstance(r, Done) else ()))

    def _retune(self, width: int) -> bool:
        """Follow the width and the folding. Return whether either has changed."""
        if (self._typesetter.width, self._typesetter.expanded) == (width, self.expanded):
            return False
        self._typesetter = Typesetter(width, expanded=self.expanded, accent=self.accent)
        self._tail = (None, [])
        return True

    def _unfinished(self) -> Rows:
        if self._tail[0] is not self.view:  # A keystroke redraws without laying this out again.
            self._tail = (self.view, self._typesetter.unfinished(self.view))
        return self._tail[1]


class MainPane(Pane):
    """Its finished rows go to the terminal's scrollback, and are never touched again."""

    def __init__(self, thread: str, link: Link, history: History) -> None:
        super().__init__(thread, link, history)
        self._heights: list[int] = []  # Of the last entries, as printed at the present width.
        self._replaying = True

    @property
    def unprinted(self) -> list[Entry]:
        return self._unset

    def take(self, items: Sequence[Item]) -> None:
        before = len(self._unset)
        super().take(items)
        if self._replaying and len(self._unset) - before > REPLAYED_ENTRIES:
            self._unset[before:-REPLAYED_ENTRIES] = [Note(say("terminal.earlier"), "quiet")]
        self._replaying = False

    def expand(self, expanded: bool, screen: Screen) -> None:
        """Print the last turn that explored anything again, in place of what is still in sight."""
        was, self.expanded = self.expanded, expanded
        printed = len(self.entries) - len(self._unset)
        found = [isinstance(entry, Step | Explored | Thought) for entry in self.entries[:printed]]
        if was == expanded or not any(found):
            return
        start = printed - 1 - found[::-1].index(True)
        while start and not isinstance(self.entries[start], Asked):
            start -= 1
        screen.retract(sum(self._heights[start - printed :]))
        del self._heights[start - printed :]
        self._unset = self.entries[start:]

    def paint(self, screen: Screen, foot: Frame) -> None:
        if screen.width != self._typesetter.width:
            self._heights.clear()
        self._retune(screen.width)
        finished: Rows = []
        for entry in self._unset:
            rows = self._typesetter.rows([entry], for_scrollback=True)
            self._heights.append(sum(ink.height_of(row, screen.width + 1) for row in rows))
            finished += rows
        self._unset = []
        if len(self.entries) > 2 * KEPT_ENTRIES:
            del self.entries[:-KEPT_ENTRIES], self._heights[:-KEPT_ENTRIES]
        screen.paint_inline(finished, foot.below(self._unfinished()))


class FullPane(Pane):
    """A side, or a sub-agent being watched. It leaves no trace on main's screen."""

    accent = ink.SIDE

    def __init__(self, thread: str, link: Link, history: History, *, is_side: bool) -> None:
        super().__init__(thread, link, history)
        self.is_side = is_side
        self.ended = False
        self.viewport = Viewport()
        self._rows: Rows = []

    @property
    def is_busy(self) -> bool:
        return super().is_busy and not self.ended

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self.take([{"type": "turn_ended", "outcome": "done", "answer": ""}])
            self.note(say("side.ended"), "error")

    def expand(self, expanded: bool, screen: Screen) -> None:
        self.expanded = expanded

    def paint(self, screen: Screen, foot: Frame) -> None:
        gutter = tint("▎", self.accent)
        if self._retune(screen.width - 1):
            self._rows, self._unset = [], self.entries
        self._rows += self._typesetter.rows(self._unset)
        self._unset = []
        height = screen.height - 1 - len(foot.rows)
        body = self.viewport.window(self._rows, self._unfinished(), height)
        title = say("terminal.side_title" if self.is_side else "terminal.agent_title")
        if self.status.sandbox == "read-only":
            title += f" · {self.status.sandbox}"
        scrolls = self.viewport.overflows
        place = say("terminal.scroll_keys", place=self.viewport.place) if scrolls else ""
        top = bar(title, place, screen.width, self.accent)
        # Hearing the wheel costs the terminal's own selection, so it is asked for only if needed.
        screen.paint_full(foot.below([top, *(gutter + row for row in body)]), wheel=scrolls)
