"""Finding definitions for the `search` tool, from inside the sandbox.

The index only saves work here. Any file that has changed since it was built is read afresh, so
the answer is the same with an old index, or with none.
"""

import os
import re
import time

from byway.runtime import listing, paths, shipped
from byway.runtime.sandbox.programs import find_program
from byway.runtime.symbols import index, parser
from byway.runtime.symbols.location import project_root
from byway.runtime.symbols.parser import Symbol

MAX_SHOWN = 50
MAX_WIDTH = 200
SECONDS = 20
# Models write `Type::method`, `Class#method`, `def name` and `name()` too.
QUERY = re.compile(r"(?:([\w$]+)(?:\.|::|#|->))?(#?[\w$]+)!?(?:\(.*)?\Z", re.DOTALL)


def definitions(cwd: str, name: str, env: paths.Env) -> str:
    """Return the words for the model."""
    if not (query := QUERY.search(name.strip()[:MAX_WIDTH])):
        return _words("not_a_name")
    owner, wanted = query.groups()
    root = project_root(cwd)
    present = index.stamps(root, listing.files(root, env, find_program("git", env, cwd)))
    fresh, changed = index.split(index.load(index.file_for(env, cwd)), present)
    needle, notes = wanted.encode(errors="replace"), []
    files = {file: entry.symbols for file, entry in fresh.items() if needle in entry.encoded}
    deadline = time.monotonic() + SECONDS
    for file in changed:
        if time.monotonic() > deadline:
            notes.append(_words("slow", seconds=SECONDS))
            break
        if wanted in (source := index.source(root, file)):
            files[file] = parser.symbols(source, parser.language_of(file))
    found = [(file, s) for file in sorted(files) for s in files[file] if s.name == wanted]
    # What stands before the dot may be a module or a variable, so it only narrows if it can.
    found = [(file, symbol) for file, symbol in found if symbol.owner == owner] or found
    if len(found) > MAX_SHOWN:
        notes.append(_words("more", count=len(found) - MAX_SHOWN))
    lines = [_describe(root, cwd, *each) for each in found[:MAX_SHOWN]]
    return "\n".join((*(lines or [_words("none", name=wanted)]), *notes))


def _describe(root: str, cwd: str, file: str, symbol: Symbol) -> str:
    code = "".join(index.source(root, file).split("\n")[symbol.line - 1 : symbol.line])
    shown = code.strip()[:MAX_WIDTH].encode(errors="replace").decode()
    path = os.path.relpath(os.path.join(root, file), os.path.realpath(cwd))
    return f"{path}:{symbol.first}-{symbol.last}: {symbol.kind} {symbol.full_name}: {shown}"


def _words(key: str, /, **values: object) -> str:
    text: str = shipped.table("prompts/symbols")[key]
    return text.format_map(values)
