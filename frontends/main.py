"""The `byway` program. It imports almost nothing before the daemon is on its way."""

import os
import sys

from byway.runtime import i18n, rendezvous
from byway.runtime.errors import Refusal

NO_LOCAL_DAEMON = ("-h", "--help", "--version", "--host")
INTERRUPTED = 130


def main() -> None:
    i18n.use(i18n.locale_of(os.environ))
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except Refusal as refusal:
        from byway.frontends.text import printable

        print(f"byway: {printable(str(refusal))}", file=sys.stderr)
        status = refusal.exit_status
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        status = 1  # The reader, such as head, has had enough.
    os._exit(status)  # Tearing the interpreter down would take as long as starting it.


def _run(arguments: list[str]) -> int:
    local = not any(word.partition("=")[0] in NO_LOCAL_DAEMON for word in arguments)
    link = rendezvous.connect() if local and arguments[:1] in (["exec"], ["side"]) else None
    from byway.frontends.cli.parser import parse

    options = parse(arguments)
    options.link = link
    return options.run()
