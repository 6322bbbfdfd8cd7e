"""Scrolling on the alternate screen, which has no scrollback: the pager, and a side's answers."""

from collections.abc import Callable

from rich.cells import set_cell_size

from byway.frontends.terminal import ink
from byway.frontends.terminal.editor import Editor
from byway.frontends.terminal.finder import Finder
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.keyboard import WHEEL_DOWN, WHEEL_UP, Key
from byway.frontends.terminal.screen import Frame
from byway.runtime.i18n import say

FAR = 1 << 30
# Keys that scroll even beside an input, as (rows, pages).
SCROLL_KEYS = {
    "pageup": (0, -1),
    "pagedown": (0, 1),
    "shift+up": (-1, 0),
    "shift+down": (1, 0),
    "ctrl+home": (-FAR, 0),
    "ctrl+end": (FAR, 0),
    WHEEL_UP: (-3, 0),
    WHEEL_DOWN: (3, 0),
}
PAGER_KEYS = SCROLL_KEYS | {
    **dict.fromkeys(("up", "k", "ctrl+p"), (-1, 0)),
    **dict.fromkeys(("down", "j", "ctrl+n", "enter"), (1, 0)),
    **dict.fromkeys(("b", "ctrl+b", "ctrl+u"), (0, -1)),
    **dict.fromkeys((" ", "f", "ctrl+d"), (0, 1)),
    **dict.fromkeys(("home", "g"), (-FAR, 0)),
    **dict.fromkeys(("end", "G"), (FAR, 0)),
}
FIND_KEYS = ("ctrl+f", "?")
AGAIN_KEYS = {"n": 1, "N": -1}


class Viewport:
    """A window on rows. At the bottom it follows new ones; anywhere else it stays put."""

    def __init__(self, top: int | None = None) -> None:
        self._top = top
        self._total = self._height = 0

    @property
    def _last_top(self) -> int:
        return max(self._total - self._height, 0)

    @property
    def top(self) -> int:
        return self._last_top if self._top is None else min(self._top, self._last_top)

    @property
    def overflows(self) -> bool:
        return self._last_top > 0

    @property
    def place(self) -> str:
        return f"{self.top + 1}–{min(self.top + self._height, self._total)}/{self._total}"

    def follow(self) -> None:
        self._top = None

    def shows(self, row: int) -> bool:
        return self.top <= row < self.top + self._height

    def reveal(self, row: int) -> None:
        if not self.shows(row):
            self.scroll(row - self.top - self._height // 3, 0)

    def scroll(self, rows: int, pages: int) -> None:
        top = max(self.top + rows + pages * max(self._height - 1, 1), 0)
        self._top = top if top < self._last_top else None

    def window(self, rows: Rows, tail: Rows, height: int) -> Rows:
        """Return exactly `height` of `rows + tail`, without copying the rest."""
        self._total, self._height = len(rows) + len(tail), max(height, 0)
        top = self.top
        shown = (rows[top : top + self._height] + tail[max(top - len(rows), 0) :])[: self._height]
        return shown + [""] * (self._height - len(shown))


def bar(left: str, right: str, width: int, colour: str) -> str:
    right = f"{right} " if ink.width_of(left + right) + 4 <= width else ""
    room = width - ink.width_of(right)
    return tint(set_cell_size(ink.clip(f" {left}", room), room) + right, f"bold reverse {colour}")


class Pager:
    """A long text. A command can be typed over it, so that the daemon can take or refuse it."""

    def __init__(
        self,
        title: str,
        lay_out: Callable[[int], Rows],
        *,
        at_end: bool = False,
        closed: Callable[[], None] = lambda: None,
    ) -> None:
        self._title, self._lay_out, self.closed = title, lay_out, closed
        self.viewport = Viewport(None if at_end else 0)
        self.command = Editor()
        self.message = ""
        self._finder = Finder()
        self._rows: Rows = []
        self._width = 0

    def search(self, key: Key) -> bool:
        """Take a key if it belongs to a search, and return whether it did."""
        finder = self._finder
        if finder.is_typing and key.name in ("enter", "esc", "ctrl+c"):
            finder.is_typing = False
            if key.name == "enter":
                self._find(1)
        elif finder.is_typing:
            finder.query.press(key)
        elif key.name in FIND_KEYS and not self.command.text:
            self._finder = Finder()
            self._finder.is_typing = True
        elif key.name in AGAIN_KEYS and not self.command.text:
            self._find(AGAIN_KEYS[key.name])
        else:
            return False
        return True

    def _find(self, step: int) -> None:
        finder, viewport = self._finder, self.viewport
        if not finder.query.text:
            return
        last = finder.row
        start = last + step if last is not None and viewport.shows(last) else viewport.top
        if (row := finder.find(self._rows, start, step)) is None:
            self.message = say("terminal.no_match")
        else:
            viewport.reveal(row)

    def frame(self, width: int, height: int, alert: str) -> Frame:
        if width != self._width:
            self._rows, self._width = self._lay_out(width), width
        if self._finder.is_typing:
            foot = self._finder.query.frame(tint("? ", ink.ACCENT), say("terminal.find"), width, 1)
        elif self.command.text:
            foot = self.command.frame(tint("› ", ink.ACCENT), "", width, 1)
        else:
            keys = say("terminal.pager_keys" if self._finder.row is None else "terminal.found_keys")
            foot = Frame([tint(ink.clip(f" {keys}", width), ink.QUIET)])
        if message := self.message or alert:
            foot = foot.below(ink.wrap(message, width, ink.WARNING)[: height // 2])
        body = self.viewport.window(self._rows, [], height - 1 - len(foot.rows))
        top = bar(self._title, self.viewport.place, width, ink.ACCENT)
        return foot.below([top, *map(self._finder.marked, body)])
