"""How each entry of a transcript looks."""

import re
from collections.abc import Iterable

from byway import __version__
from byway.frontends.terminal import blocks, ink
from byway.frontends.terminal.entries import (
    Asked,
    Banner,
    Code,
    Entry,
    Explored,
    Note,
    Prose,
    Step,
    Thought,
)
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.view import View
from byway.frontends.text import printable
from byway.runtime.i18n import say

TONES = {"plain": "", "quiet": ink.QUIET, "warning": ink.WARNING, "error": ink.BAD}
# How many rows are shown while folded.
ASKED_ROWS, THOUGHT_ROWS, COMMAND_ROWS, OUTPUT_ROWS, DIFF_ROWS, OWN_ROWS = 20, 4, 4, 3, 40, 200
LIVE_ROWS = 5
NAMED_TOOLS = ("read_file", "search", "write_file", "edit_file", "spawn_agent", "update_goal")

_MARKUP = re.compile(r"[*_`~\[<>#|\\&]|^[\s=+-]|^\d+[.)]", re.MULTILINE)
_ADDRESS = re.compile(r"https?://\S+")
_OVERWRITTEN = re.compile(r"^.*\r(?=.)", re.MULTILINE)  # By a progress bar.


class Typesetter:
    """Sets entries one after another. It remembers only what the next one depends on."""

    def __init__(self, width: int, *, expanded: bool = False, accent: str = ink.ACCENT) -> None:
        self.width, self.expanded, self._accent = width, expanded, accent
        self._code_context = ""

    def rows(self, entries: Iterable[Entry], *, for_scrollback: bool = False) -> Rows:
        """In the scrollback, code and addresses are not broken, so that they can be copied."""
        rows: Rows = []
        for entry in entries:
            if not (isinstance(entry, Prose | Code) and entry.joined):
                rows.append("")
            rows += self._set(entry, for_scrollback)
        return rows

    def unfinished(self, view: View) -> Rows:
        """Set what is still moving."""
        context = self._code_context
        rows = self.rows([Explored(view.explored)] if view.explored else [])
        if thought := view.reasoning[-self.width * THOUGHT_ROWS * 2 :].strip():
            rows += ["", *ink.indent(ink.wrap(thought, self._inner, "dim italic")[-THOUGHT_ROWS:])]
        rows += self.rows(blocks.preview(view.text))
        self._code_context = context
        for step in view.running:
            rows += ["", *self._title(step, ink.QUIET)]
            rows += _branch(self._output(step.output)[-LIVE_ROWS:])
        return rows

    @property
    def _inner(self) -> int:
        return self.width - len(ink.INDENT)

    def _set(self, entry: Entry, for_scrollback: bool) -> Rows:
        match entry:
            case Prose() | Code():
                margin = min(entry.margin, self._inner // 2)
                rows = self._block(entry, self._inner - margin)
                if for_scrollback and isinstance(entry, Code) and len(rows) > 1:
                    rows = [ink.unbroken("".join(rows))]
                return ink.indent(rows, ink.INDENT + " " * margin)
            case Asked(text):
                rows = self._head(text.strip("\n"), ASKED_ROWS, "bold")
                return ink.hang(tint("› ", f"bold {self._accent}"), rows)
            case Thought(text):
                return ink.indent(self._head(text, THOUGHT_ROWS, "dim italic"))
            case Step():
                return self._step(entry)
            case Explored(steps):
                return self._explored(steps)
            case Note():
                return self._note(entry, for_scrollback)
            case Banner():
                return self._banner(entry)

    def _block(self, block: Prose | Code, width: int) -> Rows:
        if isinstance(block, Prose) and not _MARKUP.search(block.text):
            return ink.wrap(block.text, width)
        from byway.frontends.terminal import markdown

        if isinstance(block, Prose):
            return markdown.prose(block.text, width)
        context = self._code_context if block.joined else ""
        rows, self._code_context = markdown.code(block.text, block.language, context, width)
        return rows

    def _note(self, note: Note, for_scrollback: bool) -> Rows:
        style = TONES[note.tone]
        mark = tint("! ", style) if note.tone in ("warning", "error") else ink.INDENT
        rows: Rows = []
        for line in note.text.rstrip().split("\n"):
            if for_scrollback and len(line) > self._inner and _ADDRESS.fullmatch(line):
                rows.append(ink.unbroken(printable(line)))
            else:
                wrapped = ink.wrap_row(line, self._inner, style)
                rows += ink.hang(ink.INDENT if rows else mark, wrapped)
        return rows

    def _banner(self, banner: Banner) -> Rows:
        title = f"{tint('Byway', f'bold {self._accent}')} {tint(__version__, ink.QUIET)}"
        facts = " · ".join(filter(None, (banner.name, banner.model, banner.folder)))
        return ink.indent([title, *ink.wrap(facts, self._inner, ink.QUIET)])

    def _head(self, text: str, limit: int, style: str) -> Rows:
        """Set the start of a text. What is left out is not laid out either."""
        if self.expanded:
            return ink.wrap(text, self._inner, style)
        rows = ink.wrap(text[: (limit + 2) * self.width], self._inner, style)
        if len(rows) <= limit + 1 and len(text) <= (limit + 2) * self.width:
            return rows
        rest = say("terminal.lines_in_all", count=text.count("\n") + 1) if "\n" in text else "…"
        return [*rows[:limit], tint(ink.clip(rest, self._inner), ink.QUIET)]

    def _title(self, step: Step, colour: str, extra: str = "") -> Rows:
        if step.tool == "shell":
            rows = self._folded(ink.chop(step.subject.strip(), self._inner), COMMAND_ROWS)
            return ink.hang(tint("$ ", f"bold {colour}"), rows)
        named = step.tool in (*NAMED_TOOLS, "review", "undo")
        verb = ink.clip(say(f"terminal.tool_{step.tool}") if named else step.tool, self._inner)
        room = self._inner - ink.width_of(verb + extra) - 1
        subject = ink.clip(step.subject, room) if room > 0 else ""
        return [f"{tint('• ', colour)}{tint(verb, 'bold')} {subject}{extra}".rstrip()]

    def _step(self, step: Step) -> Rows:
        colour = ink.GOOD if step.ok else ink.BAD
        if step.diff:
            body = ink.without_headings(step.diff)
            added, removed = body.count("\n+"), body.count("\n-")
            counts = f" {tint(f'+{added}', ink.GOOD)} {tint(f'-{removed}', ink.BAD)}"
            rows = self._folded(ink.diff(body, self._inner - 2), DIFF_ROWS)
            return self._title(step, colour, counts) + ink.indent(rows, ink.INDENT * 2)
        if step.own and step.tool == "review" and step.ok:
            return self.rows(blocks.split(step.output))[1:]
        if step.own and step.tool != "shell":  # A slash command's own work, such as an undo.
            return ink.indent(ink.wrap(step.output.strip(), self._inner))
        rows = self._output(step.output, "" if step.own else ink.QUIET)
        limit = OWN_ROWS if step.own else OUTPUT_ROWS if step.ok else OUTPUT_ROWS * 2
        if not self.expanded and len(rows) > limit + 1:
            rows = [self._more(len(rows) - limit), *rows[-limit:]]
        return self._title(step, colour) + _branch(rows)

    def _explored(self, steps: tuple[Step, ...]) -> Rows:
        if self.expanded:
            return [row for step in steps for row in self._step(step)]
        if len(steps) == 1:
            return self._title(steps[0], ink.GOOD)
        files = dict.fromkeys(step.subject for step in steps if step.tool == "read_file")
        searches = sum(step.tool == "search" for step in steps)
        parts = [say("terminal.files", count=len(files))] if files else []
        parts += [say("terminal.searches", count=searches)] if searches else []
        names = f": {', '.join(files)}" if files else ""
        summary = Step("", say("terminal.explored"), ", ".join(reversed(parts)) + names)
        return self._title(summary, ink.GOOD)

    def _output(self, text: str, style: str = ink.QUIET) -> Rows:
        text = _OVERWRITTEN.sub("", text).rstrip().lstrip("\n")
        return ink.chop(text, self._inner - 2, style) if text else []

    def _folded(self, rows: Rows, limit: int) -> Rows:
        if self.expanded or len(rows) <= limit + 1:
            return rows
        return [*rows[:limit], self._more(len(rows) - limit)]

    def _more(self, count: int) -> str:
        return tint(ink.clip(say("terminal.folded", count=count), self._inner - 2), ink.QUIET)


def _branch(rows: Rows) -> Rows:
    return ink.hang(tint("  └ ", ink.QUIET), rows, ink.INDENT * 2)
