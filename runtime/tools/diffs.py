"""A change as a unified diff, in time that grows with the file and not with its square."""

import difflib
from collections.abc import Iterator, Sequence

from byway.runtime.tools.text import plain, presentable

CONTEXT = 3
MAX_COMPARED_LINES = 4_000  # A longer changed stretch is shown as removed and then added.

Hunk = Sequence[tuple[str, int, int, int, int]]


def unified(name: str, before: str | None, after: str) -> str:
    old, new = _lines(before or ""), _lines(after)
    shown = [f"--- {'/dev/null' if before is None else name}\n+++ {name}\n"]
    start = max(_shared(old, new) - CONTEXT, 0)
    end = max(_shared(old[start:][::-1], new[start:][::-1]) - 2 * CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    for hunk in _hunks(old, new):
        removed = _span(start + hunk[0][1], start + hunk[-1][2])
        added = _span(start + hunk[0][3], start + hunk[-1][4])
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


def _hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        yield [("replace", 0, len(old), 0, len(new))]
    else:
        yield from difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT)


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
