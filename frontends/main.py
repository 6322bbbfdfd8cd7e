"""The `byway` program. It imports almost nothing before the daemon is on its way."""

import io
import os
import sys

from byway.runtime import rendezvous
from byway.runtime.errors import INTERRUPTED, Refusal

NO_LOCAL_DAEMON = ("-h", "--help", "--version", "--host")
BARE: tuple[list[str], ...] = ([], ["--continue"])


def main() -> None:
    status = 1
    try:
        _mend_streams()
        if _needs_local_daemon(sys.argv[1:]):
            rendezvous.wake()
        status = _run_and_report(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        pass  # The reader, such as head, has had enough.
    os._exit(status)  # Tearing the interpreter down would take as long as starting it.


def _mend_streams() -> None:
    """Stand in for a closed stream, or the daemon's socket would take its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _run_and_report(arguments: list[str]) -> int:
    from byway.runtime import i18n

    i18n.use(i18n.preferred(os.environ))
    try:
        try:
            return _run(arguments)
        finally:
            sys.stdout.flush()
    except Refusal as refusal:
        failure = refusal
    except BrokenPipeError:
        raise
    except OSError as error:
        failure = Refusal(i18n.say("cli.cannot_write", error=error))
    from byway.frontends.text import printable

    print(f"byway: {printable(str(failure))}", file=sys.stderr)
    return failure.exit_status


def _needs_local_daemon(arguments: list[str]) -> bool:
    """Guess, ahead of the parser, for the commands whose start people wait on."""
    if any(word.partition("=")[0] in NO_LOCAL_DAEMON for word in arguments):
        return False
    return arguments in BARE or arguments[0] in ("exec", "side")


def _run(arguments: list[str]) -> int:
    if arguments not in BARE:
        return _run_command(arguments)
    from byway.frontends.terminal import early, tty

    try:
        early.begin()
        return _run_command(arguments)
    finally:  # Ctrl+C may come before the interface has taken the terminal over.
        early.end()
        tty.release()


def _run_command(arguments: list[str]) -> int:
    from byway.runtime import startup

    with startup.without_collecting():
        startup.trim_imports()
        from byway.frontends.cli.parser import parse

    return parse(arguments).run()
