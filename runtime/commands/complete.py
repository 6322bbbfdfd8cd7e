"""Completions for a word that starts with / or @."""

import contextlib
import os
from itertools import islice

from byway.runtime import fuzzy, mentionable
from byway.runtime.briefing import mentions
from byway.runtime.commands import help as help_command
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config.layers import Config
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.sandbox.places import real_path

MAX_CHOICES = 30
MAX_SYMBOLS = 15
MIN_SYMBOL_QUERY = 2
MAX_ENTRIES = 10_000
OUTSIDE = ("/", "~/", "./", "../")


def complete(call: Invocation) -> Done:
    word = call.argument
    if word.startswith("@"):
        return Done(choices=tuple(mention_choices(mentions.typed_name(word), call.config)))
    rows, query = help_command.available(call), word.removeprefix("/").lower()
    first = [row for row in rows if row.value.startswith(f"/{query}")]
    first.sort(key=lambda row: row.value != f"/{query}")  # Enter on /side must not give /sides.
    return Done(choices=tuple(first or (row for row in rows if query in row.value)))


def mention_choices(query: str, config: Config) -> list[Choice]:
    nearby = [_path_choice(name) for name in _in_typed_folder(query, config)]
    if query.startswith(OUTSIDE):
        return nearby
    catalogue = mentionable.catalogue(os.path.realpath(config.cwd))
    catalogue.refresh(config)
    paths = islice(catalogue.paths(query), MAX_CHOICES)
    ranked = [
        (rank, _path_choice(name)) for rank, name in paths if name != query or name[-1] != "/"
    ]
    if len(query) >= MIN_SYMBOL_QUERY and "/" not in query:
        for rank, file, symbol in islice(catalogue.symbols(query), MAX_SYMBOLS):
            value = f"{mentions.written(file)}:{symbol.first}-{symbol.last}"
            ranked.append((rank, Choice(symbol.full_name, value, f"{file}:{symbol.line}")))
    best = [choice for _, choice in sorted(ranked, key=lambda pair: pair[0])]
    # What is really there under the typed name counts too, even if it is ignored or brand new.
    in_order = (*nearby, *best) if "/" in query or not query else (*best[:10], *nearby, *best[10:])
    return list(dict.fromkeys(in_order))[:MAX_CHOICES]


def _in_typed_folder(query: str, config: Config) -> list[str]:
    folder, slash, start = query.rpartition("/")
    folder, start, found = folder + slash, fuzzy.fold(start), []
    with (
        contextlib.suppress(OSError, ValueError),
        os.scandir(real_path(folder, config.cwd, config.env)) as entries,
    ):
        for entry in islice(entries, MAX_ENTRIES):
            shown = entry.name.isprintable() and entry.name != ".git"
            if shown and fuzzy.fold(entry.name).startswith(start):
                found.append(entry.name + "/" * os.path.isdir(entry))
    found.sort(key=lambda name: (name.startswith("."), fuzzy.fold(name)))
    return [folder + name for name in found[:MAX_CHOICES]]


def _path_choice(name: str) -> Choice:
    return Choice(name, mentions.written(name))
