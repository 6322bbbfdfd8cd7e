"""A turn without the interface: answers go to standard output, all else to standard error."""

import os
import select
import sys
from typing import TextIO

import msgspec

from byway.frontends.answers import decision_in, is_yes
from byway.frontends.conversation import Conversation, Ending, Item, Listener
from byway.frontends.text import exact, printable
from byway.runtime import wire
from byway.runtime.conversation.values import Approval
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice

ACTIVITY_WIDTH = 160
BAR_WIDTH = 30


def has_terminal() -> bool:
    """Whether a person can be asked. Standard input may be the prompt, so it does not count."""
    if not sys.stdin.isatty() and not sys.stderr.isatty():
        return False
    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
    except OSError:
        return sys.stdin.isatty()
    return True


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(*lines: object) -> None:
    sys.stdout.buffer.writelines(wire.dumps(line) + b"\n" for line in lines)
    sys.stdout.buffer.flush()


class Printer(Listener):
    """Shows what happens, and asks on the terminal if there is one."""

    def __init__(self, conversation: Conversation, *, as_json: bool) -> None:
        self._conversation = conversation
        self._as_json = as_json
        self._progress = ""

    def answer(self, text: str) -> None:
        if text:  # A file or a pipe gets the text as it is.
            print((printable(text) if sys.stdout.isatty() else text).removesuffix("\n"))

    def finish(self, ending: Ending) -> None:
        done = ending.done
        if self._as_json:
            if not done.turn:
                print_json(msgspec.to_builtins(done) | {"seq": 0})
            return
        if done.switch:  # There is no screen to switch, so the answer is the session to go to.
            self.answer(done.switch)
            return
        self.warning(done.text if done.turn else "")
        self.answer(ending.answer)
        self.answer("\n".join(map(_choice_row, done.choices)))

    def warning(self, text: str) -> None:
        if text:
            warn(text)

    def item(self, item: Item) -> None:
        if self._as_json and "seq" in item:
            print_json(item)
        match item["type"]:
            case "remarked":
                self.warning(item["text"])
            case "progressed":
                self._show_progress(item["label"], item["done"], item["total"])
            case "retry_scheduled":
                self.warning(say("turn.retry", **item))
            case "compacted":
                self.warning(say("turn.compacted"))
            case "reply_finished" if item["stop"] == "length":
                self.warning(say("turn.cut_at_limit"))
            case "tool_started" if sys.stderr.isatty():
                call = item["call"]
                self.warning(f"· {call['name']} {call['arguments']}"[:ACTIVITY_WIDTH])

    def _show_progress(self, label: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            share = done / total if total else 1
            bar = ("#" * int(share * BAR_WIDTH)).ljust(BAR_WIDTH, ".")
            end = "\n" if done >= total else ""
            print(f"\r{printable(label)} [{bar}] {share:.0%}", end=end, file=sys.stderr, flush=True)
        elif label != self._progress:
            self.warning(label)
        self._progress = label

    def confirm(self, question: str) -> bool:
        if self._conversation.attended != "ask":
            return super().confirm(question)
        with _keyboard() as keyboard:
            self.warning(question)
            print(say("cli.yes_or_no"), end=" ", file=sys.stderr, flush=True)
            return is_yes(keyboard.readline())

    def approval(self, approval: Approval) -> None:
        if self._conversation.attended != "ask":
            self.warning(say("approval.waiting", id=approval.id))
            return
        with _keyboard() as keyboard:
            self.warning(say(f"approval.{approval.reason}", tool=approval.call.name))
            print(exact(approval.detail), file=sys.stderr)
            print(say("approval.choices"), end=" ", file=sys.stderr, flush=True)
            if not self._wait_for_line(keyboard, approval):
                warn(say("cli.answered_elsewhere"))
                return
            line = keyboard.readline()
        if not line:  # The terminal was closed, which is not an answer.
            self.warning(say("approval.waiting", id=approval.id))
            return
        decision, reason = decision_in(line) or ("deny", line.strip())
        self._conversation.answer(approval, decision, reason)

    def _wait_for_line(self, keyboard: TextIO, approval: Approval) -> bool:
        """Return False if the approval is settled by someone else first."""
        while self._conversation.is_pending(approval):
            watched = [keyboard.fileno(), self._conversation.client.fileno()]
            if keyboard.fileno() in select.select(watched, [], [])[0]:
                return True
        return False


def _choice_row(choice: Choice) -> str:
    return f"{'*' if choice.current else ' '} {choice.label}  {choice.detail}".rstrip()


def _keyboard() -> TextIO:
    """Open the terminal for a question. What was typed before it was put is no answer."""
    import termios  # Most runs never ask.

    source = os.dup(sys.stdin.fileno()) if sys.stdin.isatty() else os.open("/dev/tty", os.O_RDONLY)
    termios.tcflush(source, termios.TCIFLUSH)
    return open(source, errors="replace")
