"""`byway exec` and `byway side`."""

import contextlib
import sys

from byway.frontends import sessions
from byway.frontends.cli.options import Options
from byway.frontends.cli.printer import Printer, has_terminal
from byway.frontends.conversation import Attended, Conversation, Ending
from byway.runtime.errors import INTERRUPTED, Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.wire import Value

SIDE_FLAGS = ("context", "parallel", "read_only")


class _Input(Value, frozen=True):
    prompt: str
    data: str = ""


def execute(options: Options) -> int:
    given, cwd, client = _input(options), options.cwd, options.client()
    session = ""
    if options.session is not None:
        session = sessions.find(client, cwd, options.session).id
    elif options.latest:
        session = sessions.continued(client, cwd).id
    attended = "later" if options.detach else _attended()
    conversation = Conversation.open(client, session, options.folder_for(session), attended)
    if options.detach:
        return _detach(conversation, given, is_new=not session)
    return _run(conversation, given, as_json=options.json)


def ask_side(options: Options) -> int:
    given, cwd, client = _input(options), options.cwd, options.client()
    named = options.session is not None
    found = sessions.find(client, cwd, options.session) if named else sessions.latest(client, cwd)
    session = found.id if found else ""
    main = Conversation.open(client, session, options.folder_for(session), _attended())
    asked = ((name, getattr(options, name)) for name in SIDE_FLAGS)
    flags = " ".join(f"--{'' if on else 'no-'}{name}" for name, on in asked if on is not None)
    with main.side(flags, Printer(main, as_json=False)) as side:
        return _run(side, given, as_json=options.json)


def _attended() -> Attended:
    return "ask" if has_terminal() else "never"


def _input(options: Options) -> _Input:
    *words, last = options.prompt
    if last != "-":
        return _Input(" ".join(options.prompt))
    try:
        piped = sys.stdin.buffer.read().decode("utf-8-sig")
        return _Input(" ".join(words), piped) if words else _Input(piped)
    except UnicodeDecodeError as error:
        raise Misuse(say("cli.stdin_not_text", error=error)) from None


def _detach(conversation: Conversation, given: _Input, *, is_new: bool) -> int:
    printer = Printer(conversation, as_json=False)
    done = conversation.start_detached(given.prompt, printer, given.data).reply()
    printer.warning(say("cli.nothing_kept") if done.provisional else done.text)
    if done.switch or done.turn or not is_new:  # Otherwise no session has come of it.
        printer.answer(done.switch or conversation.thread)
    _point_out_unread_input(printer)
    return 0


def _run(conversation: Conversation, given: _Input, *, as_json: bool) -> int:
    printer = Printer(conversation, as_json=as_json)
    try:
        ending = conversation.run(given.prompt, printer, given.data)
    except KeyboardInterrupt:
        printer.warning(say("turn.interrupted"))
        return INTERRUPTED
    if ending.done.provisional and not as_json:
        printer.warning(say("cli.nothing_kept"))
    else:
        printer.finish(ending)
    _point_out_unread_input(printer)
    return _exit_status(ending, printer)


def _point_out_unread_input(printer: Printer) -> None:
    """Look without reading, which could hang a script or take the lines of its loop."""
    import fcntl
    import termios  # Only once the answer is out.

    with contextlib.suppress(OSError):
        if not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4))):
            printer.warning(say("cli.stdin_unread"))


def _exit_status(ending: Ending, printer: Printer) -> int:
    if ending.outcome == "failed":
        raise Refusal(ending.error)
    if ending.outcome == "interrupted":
        printer.warning(ending.error or say("turn.interrupted"))
        return INTERRUPTED
    if not ending.done.goal:
        return 0
    printer.warning(ending.goal_report)
    return 0 if ending.goal and ending.goal.state == "complete" else 1
