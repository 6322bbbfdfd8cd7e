"""What @ can complete in a folder: its files, its folders and, once indexed, its symbols.

A small project is looked at again for every key. A large one answers from memory, and is looked
at again behind the typing.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from functools import lru_cache

from byway.runtime import git, listing
from byway.runtime.config.layers import Config
from byway.runtime.fuzzy import Names
from byway.runtime.symbols import index
from byway.runtime.symbols.location import project_root
from byway.runtime.symbols.parser import Symbol

SMALL_PROJECT = 2_000  # Files.
FRESH_SECONDS = 2.0
PARSING_SECONDS = 0.2  # For each look. What is left over waits for the next.


class Catalogue:
    """Safe to use from several threads: a look replaces each of its results in one step."""

    def __init__(self, folder: str) -> None:
        self._folder, self._root = folder, project_root(folder)
        self._looking = threading.Lock()
        self._looked = 0.0
        self._files: list[str] = []
        self._paths: tuple[list[str], Names] = ([], Names([]))
        self._index_time = 0
        self._entries: index.Entries = {}
        self._symbols: tuple[list[tuple[str, str, Symbol]], Names] = ([], Names([]))

    def refresh(self, config: Config) -> None:
        if len(self._files) <= SMALL_PROJECT:
            self._look(config)
        elif time.monotonic() - self._looked > FRESH_SECONDS and not self._looking.locked():
            threading.Thread(target=self._look, args=(config,), daemon=True).start()

    def _look(self, config: Config) -> None:
        asked = time.monotonic()
        with self._looking:
            if self._looked > asked and len(self._files) > SMALL_PROJECT:
                return  # The look that this one waited for will do.
            files = listing.files(self._folder, config.env, git.find(config))
            if files != self._files:
                paths = [*files, *sorted(_folders_of(files))]
                self._paths, self._files = (paths, Names(paths)), files
            with contextlib.suppress(OSError):  # There may be no index.
                self._look_at_symbols(index.file_for(config.env, self._folder))
            self._looked = time.monotonic()

    def _look_at_symbols(self, path: str) -> None:
        known, index_time = self._entries, os.stat(path).st_mtime_ns
        if index_time != self._index_time:
            known, self._index_time = index.load(path), index_time
        below = os.path.join(self._folder, "").removeprefix(os.path.join(self._root, ""))
        present = index.stamps(self._root, (below + name for name in self._files))
        entries, changed = index.split(known, present)
        deadline = time.monotonic() + PARSING_SECONDS
        for name in changed:
            entries[name] = index.entry_for(self._root, name, present[name])
            if time.monotonic() > deadline:
                break
        if entries != self._entries:
            rows = [(name, e.stamp, symbol) for name, e in entries.items() for symbol in e.symbols]
            self._entries, self._symbols = entries, (rows, Names([row[2].name for row in rows]))

    def paths(self, query: str) -> Iterator[tuple[int, str]]:
        """Yield ranks and names, best first. A folder's name ends in a slash."""
        paths, names = self._paths
        for rank, found in names.matches(query):
            if os.path.lexists(os.path.join(self._folder, paths[found])):
                yield rank, paths[found]

    def symbols(self, query: str) -> Iterator[tuple[int, str, Symbol]]:
        """Yield ranks, files and symbols, best first, but none from a file that has moved on."""
        rows, names = self._symbols
        for rank, found in names.matches(query):
            name, stamp, symbol = rows[found]
            if index.same_state(index.stamps(self._root, [name]).get(name, ""), stamp):
                yield rank, os.path.relpath(os.path.join(self._root, name), self._folder), symbol


@lru_cache(maxsize=1)
def catalogue(folder: str) -> Catalogue:
    return Catalogue(folder)


def _folders_of(files: list[str]) -> set[str]:
    found: set[str] = set()
    level = set(files)
    while level := {name.rpartition("/")[0] for name in level} - found - {""}:
        found |= level
    return {f"{folder}/" for folder in found}
