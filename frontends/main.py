"""The `byway` program. It imports almost nothing before the daemon is on its way."""

import io
import os
import sys

TYPE_CHECKING = False  # Nothing heavy may load until Ctrl+C is caught.
if TYPE_CHECKING:
    from socket import socket

NO_LOCAL_DAEMON = ("-h", "--help", "--version", "--host")
INTERRUPTED = 130


def main() -> None:
    status = 1
    try:
        _mend_streams()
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
    from byway.runtime.errors import Refusal

    i18n.use(i18n.locale_of(os.environ))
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


def _run(arguments: list[str]) -> int:
    from byway.runtime import rendezvous

    if arguments in ([], ["--continue"]):
        return _run_terminal(arguments, rendezvous.connect())
    local = not any(word.partition("=")[0] in NO_LOCAL_DAEMON for word in arguments)
    is_turn = arguments[:1] in (["exec"], ["side"])
    return _run_command(arguments, rendezvous.connect() if local and is_turn else None)


def _run_terminal(arguments: list[str], link: "socket") -> int:
    from byway.frontends.terminal import early, tty

    try:
        early.begin()
        return _run_command(arguments, link)
    finally:  # Ctrl+C may come before the interface has taken the terminal over.
        early.end()
        tty.release()


def _run_command(arguments: list[str], link: "socket | None") -> int:
    from byway.frontends.cli.parser import parse

    options = parse(arguments)
    options.link = link
    return options.run()
