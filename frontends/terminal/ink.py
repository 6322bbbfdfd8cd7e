"""Text becomes rows: strings that fit the screen, whose only control sequences are our colours.

Colours are the terminal's own sixteen, so they suit a light background as well as a dark one.
"""

import os
from functools import cache

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from byway.frontends.text import printable

Rows = list[str]

ACCENT, SIDE, QUIET = "cyan", "magenta", "dim"
GOOD, WARNING, BAD = "green", "yellow", "red"
INDENT = "  "
TAB = 4
MIN_COLUMN = 24
WRAP_ON, WRAP_OFF = "\x1b[?7h", "\x1b[?7l"
MARKDOWN_STYLES = {
    "markdown.code": ACCENT,
    "markdown.block_quote": "italic",
    "markdown.h1": "bold underline",
    "markdown.h2": "bold",
    "markdown.h3": "bold italic",
    "markdown.h4": "italic",
    "markdown.link": "none",
    "markdown.link_url": f"{ACCENT} underline",
    "markdown.table.border": QUIET,
    "markdown.table.header": "bold",
}

_console = Console(theme=Theme(MARKDOWN_STYLES), markup=False, emoji=False, highlight=False)


@cache
def _brackets(style: str | Style) -> list[str]:
    parsed = (Style.parse(style) if isinstance(style, str) else style).update_link(None)
    if os.environ.get("NO_COLOR"):
        parsed = parsed.without_color
    return parsed.render("\0", color_system=ColorSystem.STANDARD).split("\0")


def tint(text: str, style: str | Style | None) -> str:
    """Colour text that is already safe to print."""
    return text.join(_brackets(style)) if text and style else text


def width_of(row: str) -> int:
    return cell_len(printable(row))


def clip(text: str, width: int) -> str:
    """Make one row of any text, cutting its end off."""
    line = printable(text[: width * 8]).replace("\n", " ").replace("\t", " ")
    return line if cell_len(line) <= width else set_cell_size(line, max(width - 1, 0)) + "…"


def chop(text: str, width: int, style: str = "") -> Rows:
    """Break lines at the edge, keeping every space: for code, diffs and output."""
    rows: Rows = []
    for line in printable(text).expandtabs(TAB).split("\n"):
        rows += [line] if cell_len(line) <= width else chop_cells(line, max(width, 2))
    return [tint(row, style) for row in rows]


def wrap(text: str, width: int, style: str = "") -> Rows:
    """Break lines between words."""
    rows: Rows = []
    for line in printable(text).expandtabs(TAB).split("\n"):
        if cell_len(line) <= width:
            rows.append(line)
        else:
            rows += (row.plain.rstrip() for row in Text(line).wrap(_console, max(width, 2)))
    return [tint(row, style) for row in rows]


def wrap_row(line: str, width: int, style: str = "") -> Rows:
    """Wrap a line that may be a row of a plain table, keeping its last column together."""
    gap = line.rstrip().rfind("  ")
    if gap < 0 or cell_len(line) <= width:
        return wrap(line, width, style)
    head, rest = printable(line[: gap + 2]).expandtabs(TAB), line[gap + 2 :]
    if (room := width - cell_len(head)) >= MIN_COLUMN:
        return hang(tint(head, style), wrap(rest, room, style), " " * cell_len(head))
    return wrap(head.rstrip(), width, style) + indent(wrap(rest, width - len(INDENT), style))


def render(renderable: RenderableType, width: int) -> Rows:
    """Lay out anything that rich can."""
    options = _console.options.update(width=max(width, 2), height=None)
    rows = []
    for line in _console.render_lines(renderable, options, pad=False):
        while line and not line[-1].text.strip():
            line.pop()
        texts = [printable(segment.text) for segment in line]
        texts[-1:] = [text.rstrip() for text in texts[-1:]]
        rows.append("".join(map(tint, texts, (segment.style for segment in line))))
    return rows


def unbroken(row: str) -> str:
    """Leave a long row for the terminal to wrap, so that it is copied or clicked as one line."""
    return f"{WRAP_ON}{row}{WRAP_OFF}"


def height_of(row: str, columns: int) -> int:
    return max(-(-width_of(row) // columns), 1)


def hang(mark: str, rows: Rows, rest: str = INDENT) -> Rows:
    """Put a mark before the first row, and indent the others."""
    return [(rest if index else mark) + row for index, row in enumerate(rows)]


def indent(rows: Rows, margin: str = INDENT) -> Rows:
    return [margin + row if row else "" for row in rows]


def diff(text: str, width: int) -> Rows:
    rows: Rows = []
    lines = text.removesuffix("\n").split("\n")
    for index, line in enumerate(lines):
        rows += chop(line, width, "bold" if _is_heading(lines, index) else _diff_style(line))
    return rows


def without_headings(text: str) -> str:
    """Drop the file names above a diff of one file."""
    start = text.find("\n@@")
    return text if text.startswith("@@") or start < 0 else text[start + 1 :]


def _is_heading(lines: list[str], index: int) -> bool:
    """Tell "--- a/file" from a removed line that starts with two dashes."""
    line = lines[index]
    if line.startswith("--- "):
        return "".join(lines[index + 1 : index + 2]).startswith("+++ ")
    if line.startswith("+++ "):
        return lines[index - 1].startswith("--- ")
    return line.startswith("diff ")


def _diff_style(line: str) -> str:
    return {"+": GOOD, "-": BAD, "@": ACCENT, " ": ""}.get(line[:1], QUIET)
