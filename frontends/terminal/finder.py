"""Finding text among the pager's rows."""

import re

from byway.frontends.terminal.editor import Editor
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.text import printable


class Finder:
    """Letter case counts only if the query has a capital."""

    def __init__(self) -> None:
        self.query = Editor()
        self.is_typing = False
        self.row: int | None = None  # Of the latest match.

    @property
    def _pattern(self) -> re.Pattern[str]:
        text = self.query.text
        return re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else re.NOFLAG)

    def find(self, rows: Rows, start: int, step: int) -> int | None:
        """Return the first matching row from `start` on, going round at either end."""
        order = ((start + step * distance) % len(rows) for distance in range(len(rows)))
        search = self._pattern.search
        self.row = next((index for index in order if search(printable(rows[index]))), None)
        return self.row

    def marked(self, row: str) -> str:
        """Show a row's matches, at the price of its own colours."""
        if self.row is None:
            return row
        marked, count = self._pattern.subn(lambda match: tint(match[0], "reverse"), printable(row))
        return marked if count else row
