"""Choosing from a list: the one picker, and the menu that it shares with completions."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len, set_cell_size

from byway.frontends.terminal import ink
from byway.frontends.terminal.editor import Editor
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.keyboard import WHEEL_DOWN, WHEEL_UP, Key
from byway.frontends.terminal.screen import Frame
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice

MENU_ROWS = 8
MOVES = {"up": -1, "ctrl+p": -1, "shift+tab": -1, WHEEL_UP: -1, "pageup": -MENU_ROWS}
MOVES |= {"down": 1, "ctrl+n": 1, WHEEL_DOWN: 1, "pagedown": MENU_ROWS}


class Menu:
    """Choices, of which one is selected."""

    def __init__(self, choices: Sequence[Choice] = ()) -> None:
        self.choices = choices
        self.index = next((index for index, choice in enumerate(choices) if choice.current), 0)

    @property
    def selected(self) -> Choice | None:
        return self.choices[self.index] if self.choices else None

    def move(self, steps: int) -> None:
        if self.choices and abs(steps) == 1:
            self.index = (self.index + steps) % len(self.choices)
        elif self.choices:
            self.index = max(min(self.index + steps, len(self.choices) - 1), 0)

    def rows(self, width: int, height: int) -> Rows:
        height = max(min(height, MENU_ROWS), 1)
        top = max(min(self.index - height // 2, len(self.choices) - height), 0)
        shown = self.choices[top : top + height]
        room = (width - 2) * 3 // 5 if any(choice.detail for choice in shown) else width - 2
        labels = [ink.clip(c.label + " ✓" * c.current, room) for c in shown]
        column = max(map(cell_len, labels), default=0)
        rows = []
        for index, (choice, name) in enumerate(zip(shown, labels, strict=True), top):
            detail = ink.clip(choice.detail, width - column - 4) if choice.detail else ""
            label = set_cell_size(name, column + 2) if detail else name
            if index == self.index:
                rows.append(tint(f"→ {label}", f"bold {ink.ACCENT}") + tint(detail, ink.ACCENT))
            else:
                rows.append(f"  {label}{tint(detail, ink.QUIET)}")
        return rows


class Picker:
    """A menu that typing narrows. `then` gets the chosen value, or None after Esc."""

    def __init__(
        self, title: str, choices: Sequence[Choice], then: Callable[[str | None], None]
    ) -> None:
        self._title, self._choices, self.then = title, choices, then
        self._query = Editor()
        self.menu = Menu(choices)

    @property
    def query(self) -> str:
        return self._query.text

    def press(self, key: Key) -> None:
        if key.name in MOVES or key.name in ("tab", "ctrl+r"):
            self.menu.move(MOVES.get(key.name, 1))
            return
        before = self._query.text
        self._query.press(key)
        if self._query.text != before:
            self.menu = Menu(self._matching(self._query.text.casefold()))
            self.menu.index = 0

    def _matching(self, query: str) -> list[Choice]:
        words = query.split()
        texts = ((choice, f"{choice.label} {choice.detail}".casefold()) for choice in self._choices)
        found = [choice for choice, text in texts if all(word in text for word in words)]
        return sorted(found, key=lambda choice: not choice.label.casefold().startswith(query))

    def frame(self, width: int, height: int) -> Frame:
        title = ink.wrap(self._title, width - 2, "bold") if self._title else []
        query = self._query.frame(tint("? ", ink.ACCENT), say("terminal.filter"), width, 1)
        menu = self.menu
        place = (
            f"{menu.index + 1}/{len(menu.choices)}" if menu.choices else say("terminal.no_match")
        )
        hint = tint(ink.clip(f"  {place} · {say('terminal.picker_keys')}", width), ink.QUIET)
        rows = menu.rows(width, height - len(title) - 3)
        return query.below(["", *ink.indent(title)]).above([*rows, hint])
