"""The finished pieces of a transcript. Each is printed once."""

from typing import Literal

from byway.runtime.wire import Value

Tone = Literal["plain", "quiet", "warning", "error"]


class Banner(Value, frozen=True):
    """The top of a session."""

    model: str
    folder: str
    name: str = ""


class Asked(Value, frozen=True):
    """What the person sent."""

    text: str


class Prose(Value, frozen=True):
    """A block of Markdown."""

    text: str
    joined: bool = False  # It goes on from the block above, with no gap.
    margin: int = 0  # It belongs to a list item that is indented this far.


class Code(Value, frozen=True):
    """One line of a fenced block."""

    text: str
    language: str
    joined: bool = False
    margin: int = 0


class Thought(Value, frozen=True):
    """The model's reasoning."""

    text: str


class Step(Value, frozen=True):
    """A tool call, and what has come of it so far."""

    id: str
    tool: str
    subject: str  # The command, path or pattern.
    output: str = ""
    ok: bool = True
    diff: str = ""
    own: bool = False  # The person ran it, so they want to see its output.


class Explored(Value, frozen=True):
    """A run of reads and searches."""

    steps: tuple[Step, ...]


class Note(Value, frozen=True):
    """Something that Byway says."""

    text: str
    tone: Tone = "plain"


Entry = Banner | Asked | Prose | Code | Thought | Step | Explored | Note
