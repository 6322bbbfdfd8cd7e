"""Markdown and code, through rich and pygments. It is imported when an answer first needs it."""

import re
from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from byway.frontends.terminal import ink
from byway.frontends.terminal.ink import Rows
from byway.frontends.text import printable

RULE_CELLS = 40
MAX_CONTEXT_LINES = 12
MAX_HIGHLIGHTED_LINE = 1000
# An opening mark, with a character on each side. Chinese has no spaces before real emphasis.
CODE_MARK = re.compile(r".__|[A-Za-z0-9)\]][*]|.[*][/.]|/[*]+/")
TOKEN_STYLES = {
    Comment: "dim italic",
    Comment.Preproc: "magenta",
    Comment.PreprocFile: "green",
    Keyword: "magenta",
    Keyword.Type: "cyan",
    Operator.Word: "magenta",
    String: "green",
    Number: "yellow",
    Name.Builtin: "cyan",
    Name.Class: "bold",
    Name.Function: "bold",
    Name.Decorator: "yellow",
    Name.Tag: "cyan",
    Generic.Inserted: "green",
    Generic.Deleted: "red",
    Generic.Heading: "bold",
    Generic.Subheading: "cyan",
}

# With HTML on, the <T> of Vec<T> would vanish. So would a line that defines a link.
_parser = MarkdownIt(options_update={"html": False}).enable(["strikethrough", "table"])
_parser.disable("reference")


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _CodeBlock(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.text.plain.rstrip(), overflow="fold")


class _Rule(markdown.HorizontalRule):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text("─" * min(options.max_width, RULE_CELLS), ink.QUIET)


class _Item(markdown.ListItem):
    """An item that is set alone must line up with its neighbours, and with its own later blocks."""

    def render_bullet(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self._marked("• ", console, options)

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        return self._marked(f"{number}. ", console, options)

    def _marked(self, mark: str, console: Console, options: ConsoleOptions) -> RenderResult:
        inner = options.update(width=max(options.max_width - len(mark), 1))
        lines = console.render_lines(self.elements, inner, pad=False) or [[]]
        for index, line in enumerate(lines):
            yield Segment(" " * len(mark) if index else mark)
            yield from line
            yield Segment.line()


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"  # A narrow screen must not cut a cell's text off.
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _CodeBlock,
        "code_block": _CodeBlock,
        "hr": _Rule,
        "list_item_open": _Item,
        "table_open": _Table,
    }


_document = _Markdown("", hyperlinks=False)  # Making one builds a parser, which costs more.


def _unmark_code(tokens: list[Token]) -> None:
    """Give back the marks of __init__.py, x**2 + y**2 and src/*/*.py, which are not emphasis."""
    opened = []
    for index, token in enumerate(tokens):
        if token.tag in ("em", "strong") and token.nesting > 0:
            opened.append(index)
        elif token.tag in ("em", "strong"):
            start = opened.pop()
            before = tokens[start - 1].content[-1:] if start else ""
            if CODE_MARK.match(f"{before or ' '}{token.markup}{tokens[start + 1].content[:1]}"):
                for at in (start, index):
                    tokens[at] = Token("text", "", 0, content=token.markup)


@lru_cache(maxsize=8)
def prose(text: str, width: int) -> Rows:
    _document.parsed = _parser.parse(printable(text))
    for block in _document.parsed:
        _unmark_code(block.children or [])
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"  # A model that breaks a line means it.
    rows = ink.render(_document, width)
    filled = [index for index, row in enumerate(rows) if row]
    return rows[filled[0] : filled[-1] + 1] if filled else ink.wrap(text, width)


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, startinline=True) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _style(token: _TokenType) -> str:
    return TOKEN_STYLES.get(token) or (_style(token.parent) if token.parent else "")


def code(line: str, language: str, context: str, width: int) -> tuple[Rows, str]:
    """Highlight one line. `context` is the string or comment that is open above it.

    Returns the rows, and the context for the next line.
    """
    line = printable(line).expandtabs(ink.TAB)
    lexer = _lexer(language)
    if lexer is None or len(line) > MAX_HIGHLIGHTED_LINE:
        return ink.chop(line, width), ""
    source = f"{context}{line}\n"
    spans, end, is_open = [], -len(context), False
    for token, text in lexer.get_tokens(source):
        start, end = max(end, 0), end + len(text)
        is_open = token[:2] in (String, Comment.Multiline)
        if end > 0:
            spans.append((start, end, _style(token)))
    rows, offset = [], 0
    for row in ink.chop(line, width):
        parts = ((row[max(a - offset, 0) : max(b - offset, 0)], style) for a, b, style in spans)
        rows.append("".join(ink.tint(part, style) for part, style in parts))
        offset += len(row)
    if not is_open:
        return rows, ""
    # The line that opened it is what matters, so the middle of a long one can go.
    return rows, source if source.count("\n") <= MAX_CONTEXT_LINES else context
