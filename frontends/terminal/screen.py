"""Painting. Only rows that changed are sent, in one write, so nothing flickers."""

from typing import NamedTuple

from byway.frontends.terminal import ink, tty
from byway.frontends.terminal.ink import Rows

# Hold the display, hide the cursor, and do not wrap: a row whose width the terminal measures
# differently must not push the others down.
BEGIN, END = f"\x1b[?2026h\x1b[?25l{ink.WRAP_OFF}", f"{ink.WRAP_ON}\x1b[?2026l"
SHOW_CURSOR = "\x1b[?25h"
ENTER_FULL, LEAVE_FULL = "\x1b[?1049h", "\x1b[?1049l"
WHEEL_ON, WHEEL_OFF = "\x1b[?1000h\x1b[?1006h", "\x1b[?1006l\x1b[?1000l"
# From the second column, since tmux takes an erase from the top corner for a page to keep.
ERASE_DOWN = "\r\x1b[K\x1b[C\x1b[J\r"


class Frame(NamedTuple):
    """Rows to show, and the cursor's row and column among them."""

    rows: Rows
    cursor: tuple[int, int] | None = None

    def below(self, rows: Rows) -> "Frame":
        return Frame(rows + self.rows, self.cursor and (self.cursor[0] + len(rows), self.cursor[1]))

    def above(self, rows: Rows) -> "Frame":
        return Frame(self.rows + rows, self.cursor)

    def fitted(self, height: int) -> "Frame":
        """Drop rows from the top, but never the cursor's."""
        extra = max(len(self.rows) - height, 0)
        if self.cursor is None:
            return Frame(self.rows[extra:])
        extra = min(extra, self.cursor[0])
        return Frame(self.rows[extra : extra + height], (self.cursor[0] - extra, self.cursor[1]))


class Screen:
    """Main is a few live rows under the real scrollback. All else takes the alternate screen."""

    def __init__(self) -> None:
        self._columns, self.height = tty.size()
        self._shown = Frame([])
        self._at = (0, 0)  # The cursor, among the live rows.
        self._full = False
        self._wheel = False
        self._out: list[str] = []

    @property
    def width(self) -> int:
        return self._columns - 1  # Terminals disagree about what writing the last column does.

    @property
    def is_outdated(self) -> bool:
        return tty.size() != (self._columns, self.height)

    def paint_inline(self, finished: Rows, live: Frame) -> None:
        """Print `finished` for good, with `live` under it."""
        self._leave_full()
        live = live.fitted(self.height)
        if any(ink.WRAP_ON in row for row in finished):
            self._erase_live()  # Such a row covers several, so none below it can be reused.
        if finished or live != self._shown:
            old, rows = self._shown.rows, finished + live.rows or [""]
            for index, row in enumerate(rows):
                if index >= len(old) or row != old[index]:
                    self._go_to(index)
                    self._out.append(row if index >= len(old) else f"{row}\x1b[K")
            if len(old) > len(rows):
                self._go_to(len(rows))
                self._out.append("\x1b[J")
            row_index, column = live.cursor or (len(rows) - len(finished) - 1, 0)
            self._go_to(len(finished) + row_index, column)
            self._shown, self._at = live, (row_index, column)
        self._flush()

    def paint_full(self, frame: Frame, *, wheel: bool = False) -> None:
        if not self._full:
            self._erase_live()  # So that a resize meanwhile has nothing of ours to rewrap.
            self._out.append(f"{ENTER_FULL}\x1b[2J")
            self._full = True
        self._set_wheel(wheel)
        frame = frame.fitted(self.height)
        if frame != self._shown:
            old = self._shown.rows
            for index, row in enumerate(frame.rows):
                if index >= len(old) or row != old[index]:
                    self._out.append(f"\x1b[{index + 1}H{row}\x1b[K")
            row_index, column = frame.cursor or (0, 0)
            self._out.append(f"\x1b[{row_index + 1};{column + 1}H")
            self._shown = frame
        self._flush()

    def resize(self) -> None:
        """Take the new size. The terminal has rewrapped the live rows, so they are erased."""
        self._columns, self.height = tty.size()
        if self._full:
            self._out.append("\x1b[2J")
            self._shown = Frame([])
            return
        row_index, column = self._at
        above = sum(ink.height_of(row, self._columns) for row in self._shown.rows[:row_index])
        self._at = (above + column // self._columns, 0)
        self._erase_live()

    def retract(self, count: int) -> None:
        """Erase the last finished rows, as far as they are still on the screen."""
        self._leave_full()
        self._at = (self._at[0] + count, 0)
        self._erase_live()

    def wipe(self) -> None:
        self._leave_full()
        self._erase_live()
        self._out.append("\x1b[H\x1b[2J")

    def leave(self) -> None:
        """Hand the screen over to the shell or an editor."""
        self._leave_full()
        self._erase_live()
        tty.write("".join(self._out) + SHOW_CURSOR)
        self._out.clear()
        self._columns, self.height = tty.size()

    def _go_to(self, row: int, column: int = 0) -> None:
        down = row - self._at[0]
        # Line feeds rather than a move, because they scroll at the bottom.
        self._out.append("\r" + ("\n" * down if down >= 0 else f"\x1b[{-down}A"))
        if column:
            self._out.append(f"\x1b[{column}C")
        self._at = (row, column)

    def _erase_live(self) -> None:
        self._go_to(0)
        self._out.append(ERASE_DOWN)
        self._shown = Frame([])

    def _leave_full(self) -> None:
        if self._full:
            self._set_wheel(False)
            self._out.append(LEAVE_FULL)
            self._full, self._shown = False, Frame([])

    def _set_wheel(self, on: bool) -> None:
        if on != self._wheel:
            self._out.append(WHEEL_ON if on else WHEEL_OFF)
            self._wheel = on

    def _flush(self) -> None:
        if self._out:
            tty.write(BEGIN + "".join(self._out) + SHOW_CURSOR * bool(self._shown.cursor) + END)
            self._out.clear()
