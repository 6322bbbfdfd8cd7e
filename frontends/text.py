"""Text from models, tools and files stays text on a terminal."""

import re

# Of the arguments that a tool call has, the first of these names it.
SUBJECTS = ("command", "pattern", "path", "scope", "task")

_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Direction overrides are included, because they can make one command look like another.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Drop control sequences and characters, keeping newlines and tabs."""
    return _CONTROL.sub("", _SEQUENCE.sub("", text))


def exact(text: str) -> str:
    """Spell control characters out, so that what is shown for approval hides nothing."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
