"""The menu under a word that starts with / or @. The daemon does the matching."""

import re
from collections.abc import Callable, Sequence

from byway.frontends.terminal.editor import Editor
from byway.frontends.terminal.picker import Menu
from byway.runtime.protocol.replies import Choice

Ask = Callable[[str, Callable[[Sequence[Choice]], None]], None]

LONGEST_WORD = 500
_COMMAND = re.compile(r"/[\w:-]*\Z")
_MENTION = re.compile(r"""(?<![^\s(\[])@(?:"[^"\n]*|[^\s"]*)\Z""")


class Completions:
    """One question is out at a time, so fast typing never builds a backlog."""

    def __init__(self, editor: Editor, ask: Ask) -> None:
        self._editor, self._ask = editor, ask
        self.menu = Menu()
        self._wanted = ""  # The word at the cursor.
        self._answered = ""  # The word that the menu is for.
        self._asking = False
        self._accept_on_arrival = False

    def refresh(self) -> None:
        cursor = self._editor.cursor_position
        before = self._editor.text[max(cursor - LONGEST_WORD, 0) : cursor]
        match = _COMMAND.match(before) or _MENTION.search(before)
        self._accept_on_arrival = False
        if match is None:
            self.close()
            return
        self._wanted = match[0]
        if self._wanted != self._answered and not self._asking:
            self._asking, word = True, self._wanted
            self._ask(word, lambda choices: self._arrived(word, choices))

    def _arrived(self, word: str, choices: Sequence[Choice]) -> None:
        self._asking = False
        if not self._wanted:
            return
        accept = self._accept_on_arrival
        self._answered, self.menu = word, Menu(choices)
        self.menu.index = next((i for i, c in enumerate(choices) if c.value == word), 0)
        self.refresh()
        if accept:
            self.accept()

    def close(self) -> None:
        self.menu, self._wanted, self._answered = Menu(), "", ""

    def forget(self) -> None:
        """Stop waiting for an answer, since the daemon has gone."""
        self._asking = False
        self.close()

    @property
    def would_change(self) -> bool:
        """Whether the selection is up to date, and differs from what has been typed."""
        choice = self.menu.selected
        return bool(choice and self._answered == self._wanted != choice.value)

    @property
    def is_command(self) -> bool:
        return self._wanted.startswith("/")

    def accept(self) -> None:
        if self._answered != self._wanted:
            self._accept_on_arrival = True
        elif choice := self.menu.selected:
            editor = self._editor
            if self._wanted.startswith('@"') and editor.document.current_char == '"':
                editor.delete()
            editor.delete_before_cursor(len(self._wanted))
            is_folder = choice.value.endswith(("/", '/"'))
            editor.insert_text(choice.value if is_folder else f"{choice.value} ")
            editor.cursor_position -= choice.value.endswith('/"')  # Go on inside the quotes.
            self.close()
            self.refresh()
