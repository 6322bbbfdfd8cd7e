"""The command table, and the gate that it sets."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module

import msgspec

from byway.runtime import shipped
from byway.runtime.commands.invocation import Invocation
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done
from byway.runtime.wire import Value

# A second slash makes it a path, as in "/etc/hosts is wrong".
COMMAND = re.compile(r"\s*/([\w:-]+)(?:\s+(.*))?\Z", re.DOTALL)

Handler = Callable[[Invocation], Done]


class Command(Value, frozen=True):
    """A row of configs/commands.toml."""

    handler: str = ""
    in_side: bool = False
    in_main: bool = True
    terminal: bool = False
    quick: bool = False
    message: bool = False

    def is_available(self, *, in_side: bool) -> bool:
        return self.in_side if in_side else self.in_main


@cache
def commands() -> dict[str, Command]:
    return msgspec.convert(shipped.table("commands"), dict[str, Command])


def split(text: str) -> tuple[str, str] | None:
    """Return the name and the argument, if the text is a slash command."""
    match = COMMAND.match(text)
    return match and (match[1].lower(), (match[2] or "").strip())


def run(name: str, call: Invocation) -> Done:
    command = commands().get(name)
    if command is None:
        return _run_added(name, call)
    if not command.is_available(in_side=call.in_side):
        raise Refusal(say("side.refused" if call.in_side else "side.only", name=name))
    if command.terminal and not call.in_terminal:
        raise Refusal(say("command.needs_terminal", name=name))
    if not command.message:
        call.refuse_attachments()
    if not command.handler:
        return Done(action=name, text=call.argument)
    module, _, function = command.handler.partition(":")
    handler: Handler = getattr(import_module(f"byway.runtime.commands.{module}"), function)
    return handler(call)


def _run_added(name: str, call: Invocation) -> Done:
    from byway.runtime.commands import added

    found = added.commands(call.config).get(name)
    if found is None:
        raise Misuse(say("command.unknown", name=name))
    if call.in_side:
        raise Refusal(say("side.refused", name=name))
    return call.instruct(found.prompt(call.argument))
