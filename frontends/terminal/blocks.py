"""Cutting streamed Markdown into blocks that later text cannot change. It is pure.

However the text is split into deltas, the blocks are the same. What stays unfinished is short,
apart from a table, whose columns depend on all its rows.
"""

import re

from msgspec.structs import replace

from byway.frontends.terminal.entries import Code, Prose
from byway.runtime.wire import Value

Block = Prose | Code

LONG_BLOCK = 1500
LONG_LINE = 4000
SHOWN_TABLE_ROWS = 8

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*\Z)|~{3,})\s*([\w+#.-]*)")
_ITEM = re.compile(r" *([-*+]|\d{1,9}[.)]) ")
_HEADING = re.compile(r"#{1,6} ")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+\Z")


class Fence(Value, frozen=True):
    """An open code block."""

    marker: str
    language: str
    margin: int


class Unfinished(Value, frozen=True):
    """The end of a text that is still arriving."""

    line: str = ""
    block: str = ""  # Whole lines, each with its line break.
    fence: Fence | None = None
    joined: bool = False
    in_list: bool = False
    in_table: bool = False


def feed(state: Unfinished, text: str) -> tuple[Unfinished, list[Block]]:
    finished: list[Block] = []
    *lines, rest = (state.line + text).split("\n")
    for line in lines:
        state, end = _take_long(state, line, finished)
        state = _take_line(state, end.removesuffix("\r"), finished)
    state, rest = _take_long(state, rest, finished)
    return replace(state, line=rest), finished


def finish(state: Unfinished) -> list[Block]:
    state, finished = feed(state, "\n" if state.line else "")
    _close(state, finished)
    return finished


def split(text: str) -> list[Block]:
    state, finished = feed(Unfinished(), text)
    return finished + finish(state)


def preview(state: Unfinished) -> list[Block]:
    """Return the unfinished end as it looks so far."""
    if state.in_table:
        rows = state.block.splitlines(keepends=True)
        state = replace(state, line="", block="".join(rows[:2] + rows[2:][-SHOWN_TABLE_ROWS:]))
    elif not state.line.strip("`~ "):
        state = replace(state, line="")  # It may yet become a fence.
    return finish(state)


def _take_long(state: Unfinished, line: str, finished: list[Block]) -> tuple[Unfinished, str]:
    """Break a line that never ends, so that redrawing it stays cheap."""
    start = 0
    while len(line) - start > LONG_LINE:
        end = line.rfind(" ", start + LONG_BLOCK, start + LONG_LINE) + 1 or start + LONG_LINE
        state, start = _take_line(state, line[start:end], finished), end
    return state, line[start:]


def _take_line(state: Unfinished, line: str, finished: list[Block]) -> Unfinished:
    if fence := state.fence:
        if line.strip().startswith(fence.marker) and not line.strip(fence.marker[0] + " \t"):
            return replace(state, fence=None, joined=False)
        text = line[min(fence.margin, _margin(line)) :]
        finished.append(Code(text, fence.language, state.joined, fence.margin))
        return replace(state, joined=True)
    if not line.strip():
        return _close(state, finished)
    if opening := _FENCE.match(line):
        fence = Fence(opening[2], opening[3].lower(), len(opening[1]))
        return replace(_close(state, finished), fence=fence)
    return _take_prose(state, line, finished)


def _take_prose(state: Unfinished, line: str, finished: list[Block]) -> Unfinished:
    is_item = bool(_ITEM.match(line))
    if _HEADING.match(line):
        _close(state, finished)
        finished.append(Prose(line))
        return Unfinished()
    if state.in_table and "|" not in line:
        state = _close(state, finished)
    elif state.block and is_item and _margin(line) <= _margin(state.block):
        state = replace(_close(state, finished), joined=True)
    elif _TABLE_RULE.match(line) and state.block and not state.in_table:
        above, _, head = state.block[:-1].rpartition("\n")
        if above:
            state = _close(replace(state, block=above), finished)
        state = replace(state, block=head + "\n", in_table=True)
    in_list = is_item or (state.in_list and bool(state.block or _margin(line)))
    state = replace(state, block=f"{state.block}{line}\n", in_list=in_list)
    if len(state.block) > LONG_BLOCK and not state.in_table:
        return replace(_close(state, finished), joined=True)
    return state


def _close(state: Unfinished, finished: list[Block]) -> Unfinished:
    if state.block:
        # Cut off from its list, an indented block would be taken for code.
        margin = _margin(state.block) if state.in_list else 0
        lines = (line[min(margin, _margin(line)) :] for line in state.block.rstrip().split("\n"))
        finished.append(Prose("\n".join(lines), state.joined, margin))
    return Unfinished(in_list=state.in_list)


def _margin(text: str) -> int:
    return len(text) - len(text.lstrip(" "))
