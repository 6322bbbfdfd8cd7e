"""A change as a unified diff, in time that grows with the file and not with its square."""

import difflib
from collections.abc import Iterator
from typing import Literal

from byway.runtime.tools.text import plain, presentable

CONTEXT = 3
MAX_COMPARED_LINES = 4_000  # A longer changed stretch is shown as removed and then added.

Opcode = tuple[Literal["replace", "delete", "insert", "equal"], int, int, int, int]


class Comparison(difflib.SequenceMatcher[str]):
    """Compares only what lies between the lines that both files start and end with."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_opcodes(self) -> list[Opcode]:
        start = _shared(self._old, self._new)
        end = _shared(self._old[start:][::-1], self._new[start:][::-1])
        old_end, new_end = len(self._old) - end, len(self._new) - end
        old, new = self._old[start:old_end], self._new[start:new_end]
        middle: list[Opcode] = [("replace", 0, len(old), 0, len(new))]
        if min(len(old), len(new)) <= MAX_COMPARED_LINES:
            middle = difflib.SequenceMatcher(None, old, new).get_opcodes()
        if not middle:
            return []
        return [
            ("equal", 0, start, 0, start),
            *((kind, start + a, start + b, start + c, start + d) for kind, a, b, c, d in middle),
            ("equal", old_end, len(self._old), new_end, len(self._new)),
        ]


def unified(name: str, before: str | None, after: str) -> str:
    old, new = _lines(before or ""), _lines(after)
    shown = [f"--- {'/dev/null' if before is None else name}\n+++ {name}\n"]
    for hunk in Comparison(old, new).get_grouped_opcodes(CONTEXT):
        removed, added = _span(hunk[0][1], hunk[-1][2]), _span(hunk[0][3], hunk[-1][4])
        shown.append(f"@@ -{removed} +{added} @@\n")
        for kind, old_from, old_to, new_from, new_to in hunk:
            shown += _marked(" " if kind == "equal" else "-", old[old_from:old_to])
            shown += _marked("+", [] if kind == "equal" else new[new_from:new_to])
    return presentable("".join(shown))


def _lines(text: str) -> list[str]:
    *lines, rest = plain(text).split("\n")
    return [f"{line}\n" for line in lines] + [rest] * bool(rest)


def _shared(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
