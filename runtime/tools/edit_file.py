"""`edit_file`: replace exact text, and leave every other byte as it was."""

import difflib
import re
import unicodedata

from byway.runtime.conversation.signals import Result
from byway.runtime.tools import changes, text
from byway.runtime.tools.changes import Revision
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.wire import Value

ANY_LINE_END = r"(?:\r\n|(?<!\r)\n|\r(?!\n))"
LISTED_MATCHES = 10
COMPARED_LINES = 20_000
COMPARED_WIDTH = 200
QUOTED_CHARACTERS = 2_000


class Arguments(Value, frozen=True):
    """A replacement. Line endings in `old` match those of any kind."""

    path: str
    old: str
    new: str
    replace_all: bool = False

    def revise(self, before: str | None) -> Revision:
        if before is None:
            raise ToolError("missing", path=self.path)
        if self.old == self.new:
            raise ToolError("same_text")
        if not self.old and before:
            raise ToolError("empty_old")
        if not self.new.isascii() and text.UNDECODED.search(before):
            raise ToolError("other_encoding", path=self.path)
        pattern = self._pattern(before)
        usual = text.usual_ending(before)
        after, count = pattern.subn(lambda old: text.with_endings(self.new, old[0], usual), before)
        if not count:
            raise self._no_match(before)
        if not self.replace_all:
            self._check_unique(pattern, before, count)
        report = words("edited" if count == 1 else "edited_all", path=self.path, count=count)
        return Revision(after, report)

    def _pattern(self, before: str) -> re.Pattern[str]:
        old = text.plain(self.old)
        # A model cannot see whether é is one character or two, and macOS often saves two.
        if not old.isascii() and old not in text.plain(before):
            old = unicodedata.normalize("NFD", old)
        line_end = ANY_LINE_END if "\r" in before else "\n"
        return re.compile(line_end.join(map(re.escape, old.split("\n"))))

    def _check_unique(self, pattern: re.Pattern[str], before: str, count: int) -> None:
        starts: list[int] = []  # Overlapping matches are ambiguous too.
        while before and len(starts) < LISTED_MATCHES:
            if not (match := pattern.search(before, starts[-1] + 1 if starts else 0)):
                break
            starts.append(match.start())
        if len(starts) > 1:
            lines = ", ".join(str(text.plain(before[:at]).count("\n") + 1) for at in starts)
            raise ToolError("ambiguous", path=self.path, count=max(count, len(starts)), lines=lines)

    def _no_match(self, before: str) -> ToolError:
        """Quote the likeliest place, found by the longest line of `old`."""
        lines = text.presentable(text.plain(before)).split("\n")
        wanted = [_gist(line) for line in text.plain(self.old).strip("\n").split("\n")]
        present, anchor = list(map(_gist, lines)), max(wanted, key=len)
        close = [anchor] if anchor in present else []
        close = close or difflib.get_close_matches(anchor, set(present[:COMPARED_LINES]), 1)
        if not anchor or not close:
            return ToolError("no_match", path=self.path)
        first = max(present.index(close[0]) - wanted.index(anchor), 0)
        quoted = "\n".join(lines[first : first + len(wanted)])[:QUOTED_CHARACTERS]
        return ToolError("near_match", path=self.path, line=first + 1, text=quoted)


def _gist(line: str) -> str:
    return " ".join(line[:COMPARED_WIDTH].split())


def run(arguments: Arguments, context: Context) -> Result:
    return changes.carry_out(arguments.path, arguments.revise, context, replaces_all=False)
