"""`byway trust`."""

import os
import sys

from byway.frontends.answers import is_yes
from byway.frontends.cli.options import Options
from byway.frontends.text import exact
from byway.runtime import workspace
from byway.runtime.config import layers, trust
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import servers

MAX_KIB = 256  # Nobody reviews more.


def review(options: Options) -> int:
    root = workspace.root(options.cwd)
    paths = [os.path.join(root, name) for name in trust.PROJECT_FILES]
    # What is accepted is what was shown, whatever happens to the file meanwhile.
    files = {path: content for path in paths if (content := layers.read_bytes(path)).strip()}
    if not files:
        print(exact(say("trust.nothing", folder=root)))
        return 0
    new = {path: content for path, content in files.items() if not trust.is_accepted(path, content)}
    for path, content in files.items():
        heading = say("trust.new" if path in new else "trust.known", path=path)
        print(exact(f"{heading}\n{_text(path, content)}\n"))
    for path, content in new.items():
        if path.endswith(servers.FILE):
            servers.entries_of(path, content)
    if new and not (options.yes or _agrees()):
        raise Refusal(say("trust.declined"))
    for path, content in new.items():
        trust.accept(path, content)
    print(say("trust.accepted" if new else "trust.unchanged"), flush=True)
    # A mistake is better heard of now than at the next turn.
    servers.configured(layers.load(os.environ, options.cwd))
    return 0


def _text(path: str, content: bytes) -> str:
    if len(content) > MAX_KIB << 10:
        raise Misuse(say("trust.too_large", path=path, kib=MAX_KIB))
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").rstrip()
    except UnicodeDecodeError:
        raise Misuse(say("config.invalid", source=path, error=say("config.not_utf8"))) from None


def _agrees() -> bool:
    if not sys.stdin.isatty():
        return True  # Running the command is a script's way of saying yes.
    sys.stdout.flush()
    print(say("trust.question"), say("cli.yes_or_no"), end=" ", file=sys.stderr, flush=True)
    return is_yes(sys.stdin.readline())
