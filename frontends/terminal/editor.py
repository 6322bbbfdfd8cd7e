"""The input. prompt_toolkit does the editing, with its emacs and vi keys; we do the drawing.

Its own renderer works cell by cell, which costs more than everything else in a streamed frame.
"""

from functools import cache

from prompt_toolkit.application import Application
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.input import DummyInput
from prompt_toolkit.key_binding.vi_state import InputMode
from prompt_toolkit.layout import BufferControl, Layout, Window
from prompt_toolkit.output import DummyOutput
from rich.cells import cell_len

from byway.frontends.terminal import ink
from byway.frontends.terminal.history import History
from byway.frontends.terminal.keyboard import PASTE, Key
from byway.frontends.terminal.screen import Frame
from byway.frontends.text import printable

NEARBY = 2000  # Characters. Only the text around the cursor is laid out, however long the draft.


@cache
def _engine() -> tuple[Application[None], BufferControl]:
    """Return the key bindings that all editors share. The application is never run."""
    control = BufferControl()
    engine = Application[None](Layout(Window(control)), input=DummyInput(), output=DummyOutput())
    # Esc is told from Alt before it gets here, so no key needs a timer.
    engine.timeoutlen = None  # type: ignore[assignment]
    return engine, control


def use_keymap(name: str) -> None:
    _engine()[0].editing_mode = EditingMode.VI if name == "vi" else EditingMode.EMACS


def vi_mode() -> str:
    """Return "insert" or "normal", or nothing with the emacs keys."""
    engine = _engine()[0]
    if engine.editing_mode != EditingMode.VI:
        return ""
    return "normal" if engine.vi_state.input_mode == InputMode.NAVIGATION else "insert"


class Editor(Buffer):
    """A draft."""

    def __init__(self, history: History | None = None) -> None:
        super().__init__(multiline=True)
        self._history = history
        self._recalled: dict[int, str] = {}  # Texts left behind, by steps back. 0 is the draft.
        self.steps_back = 0
        _engine()[0].vi_state.reset()

    @property
    def wants_escape(self) -> bool:
        """Whether Esc is a vi key just now: it ends typing, a selection or half a command."""
        is_pending = self.selection_state or _engine()[0].vi_state.operator_func
        return bool(self.text and vi_mode() and (vi_mode() == "insert" or is_pending))

    def press(self, key: Key) -> None:
        if key.name == PASTE:
            self.save_to_undo_stack()
            is_one_line = self._history is None  # A query, or a command over the pager.
            self.insert_text(key.text.strip("\n").replace("\n", " ") if is_one_line else key.text)
            return
        engine, control = _engine()
        control.buffer = self
        with set_app(engine):
            engine.key_processor.feed_multiple(list(key.presses))
            try:
                engine.key_processor.process_keys()
            except IndexError:  # prompt_toolkit's vi operators fail on a named register: "adw.
                engine.vi_state.operator_func = engine.vi_state.operator_arg = None

    def put(self, text: str) -> None:
        self.save_to_undo_stack()
        self.document = Document(text)

    def take(self) -> str:
        """Empty the draft into the history, and return it."""
        text = self.text
        if self._history:
            self._history.add(self._recalled.get(0, "") if self.steps_back else "")
            self._history.add(text)
        self.reset()
        self._recalled, self.steps_back = {}, 0
        _engine()[0].vi_state.reset()
        return text

    def history_backward(self, count: int = 1) -> None:
        self._recall(self.steps_back + count)

    def history_forward(self, count: int = 1) -> None:
        self._recall(self.steps_back - count)

    def _recall(self, steps: int) -> None:
        entries = self._history.entries if self._history else []
        if 0 <= steps <= len(entries):
            self._recalled[self.steps_back] = self.text
            self.document = Document(self._recalled.get(steps, entries[-steps] if steps else ""))
            self.steps_back = steps

    def frame(self, mark: str, hint: str, width: int, height: int) -> Frame:
        """Draw the rows around the cursor, after a mark that is two cells wide."""
        text, cursor, room = self.text, self.cursor_position, width - len(ink.INDENT)
        if not text:
            return Frame([mark + ink.tint(ink.clip(hint, room), ink.QUIET)], (0, len(ink.INDENT)))
        start = max(cursor // NEARBY - 1, 0) * NEARBY  # In steps, so that rows do not shift.
        spans = _row_spans(text, start, min(cursor + NEARBY, len(text)), room)
        at = max(index for index, (begin, _) in enumerate(spans) if begin <= cursor)
        top = max(min(at - height // 2, len(spans) - height), 0)
        rows = [self._row(begin, end) for begin, end in spans[top : top + height]]
        column = len(ink.INDENT) + cell_len(_shown(text[spans[at][0] : cursor]))
        first = ink.tint("↑ ", ink.QUIET) if top or start else mark
        return Frame(ink.hang(first, rows), (at - top, column))

    def _row(self, begin: int, end: int) -> str:
        for first, last in self.document.selection_ranges():
            low, high = max(first, begin), min(last, end)
            if low < high:
                selected = ink.tint(_shown(self.text[low:high]), "reverse")
                return _shown(self.text[begin:low]) + selected + _shown(self.text[high:end])
        return _shown(self.text[begin:end])


def _shown(text: str) -> str:
    return printable(text).replace("\t", " " * ink.TAB)


def _row_spans(text: str, start: int, end: int, width: int) -> list[tuple[int, int]]:
    """Find where each row begins and ends, breaking after a space where there is one."""
    spans = []
    for line in text[start:end].split("\n"):
        begin = start
        if cell_len(_shown(line)) > width:
            used = 0
            for index, character in enumerate(line, start):
                cells = ink.TAB if character == "\t" else cell_len(character)
                if used + cells > width:
                    cut = text.rfind(" ", begin, index) + 1 or index
                    spans.append((begin, cut))
                    begin, used = cut, cell_len(_shown(text[cut:index]))
                used += cells
        spans.append((begin, start + len(line)))
        start += len(line) + 1
    return spans
