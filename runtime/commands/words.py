"""For commands that take a verb, and show a table."""

import shlex
from collections.abc import Iterable, Sequence

from byway.runtime.errors import Misuse
from byway.runtime.i18n import say


def verb_of(argument: str) -> tuple[str, str]:
    """Return the first word in lower case, and the rest."""
    verb, rest, *_ = (*argument.split(None, 1), "", "")
    return verb.lower(), rest


def as_a_shell_would(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise Misuse(say("mcp.open_quote")) from None


def pick(typed: str, names: Iterable[str], unknown: str) -> str:
    """Return the name that was meant, in any letter case. `unknown` is the message's key."""
    known = list(names)
    alike = [name for name in known if name.lower() == typed.lower()]
    if typed in known or len(alike) == 1:
        return typed if typed in known else alike[0]
    raise Misuse(say(unknown, name=typed, names=", ".join(known) or "—"))


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
