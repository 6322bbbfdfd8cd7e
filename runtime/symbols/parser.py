"""From a source file's text to its definitions."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from byway.runtime import shipped
from byway.runtime.wire import Value

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_NAME = 200


class Symbol(Value, frozen=True, array_like=True):
    """A definition. Lines count from 1."""

    name: str
    kind: str
    owner: str  # The class, type or function that it belongs to.
    first: int  # With any annotations.
    line: int  # Of the name.
    last: int

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


@cache
def _languages() -> dict[str, str]:
    table = shipped.table("symbols")["languages"]
    return {f".{end}": name for name, language in table.items() for end in language["extensions"]}


def language_of(path: str) -> str:
    return _languages().get(os.path.splitext(path)[1].lower(), "")


@cache
def _grammar(language: str) -> tuple["Language", "Query"]:
    from tree_sitter import Language, Query  # A fresh index needs no parser.

    table = shipped.table("symbols")
    module, _, function = table["languages"][language]["grammar"].partition(":")
    grammar = Language(getattr(import_module(module), function)())
    queries = (table["queries"][name] for name in table["languages"][language]["queries"])
    return grammar, Query(grammar, "".join(queries))


def symbols(source: str, language: str) -> list[Symbol]:
    """Return what can be made out, in order. A syntax error loses only the code around it."""
    found: list[Symbol] = []
    around: list[tuple[int, str]] = []  # Where each enclosing definition ends, and its name.
    for kind, whole, name, owner in _captured(source.encode(errors="replace"), language):
        while around and around[-1][0] <= name.start_byte:
            around.pop()
        text, (last, column) = _text(name), whole.end_point
        if kind != "scope" and 0 < len(text) <= MAX_NAME and "\n" not in text:
            first, line = whole.start_point[0] + 1, name.start_point[0] + 1
            owner_name = owner or (around[-1][1] if around else "")
            found.append(Symbol(text, kind, owner_name, first, line, last + bool(column)))
        if kind not in ("variable", "constant"):  # One declaration may name several of these.
            around.append((whole.end_byte, text))
    return found


def _captured(source: bytes, language: str) -> list[tuple[str, "Node", "Node", str]]:
    from tree_sitter import Parser, QueryCursor

    grammar, query = _grammar(language)
    by_place = {}
    matches = QueryCursor(query).matches(Parser(grammar).parse(source).root_node)
    # Where two patterns match, as for a constant that holds a function, the earlier one wins.
    for _, captures in sorted(matches, key=lambda match: -match[0]):
        name, owner = captures.pop("name")[0], captures.pop("owner", None)
        ((kind, (whole, *_)),) = captures.items()
        by_place[name.start_byte] = (kind, whole, name, _text(owner[0]) if owner else "")
    return [by_place[place] for place in sorted(by_place)]


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
