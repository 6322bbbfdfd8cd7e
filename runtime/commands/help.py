"""/help."""

from byway.runtime.commands import added, table
from byway.runtime.commands.invocation import Invocation
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done


def available(call: Invocation) -> list[Choice]:
    """List the commands that this thread takes."""
    found = []
    for name, command in table.commands().items():
        if command.is_available(in_side=call.in_side):
            usage, _, detail = say(f"help.{name}").partition("|")
            if command.terminal and not call.in_terminal:
                detail += " " + say("command.terminal_mark")
            found.append(Choice(f"/{name} {usage}".strip(), f"/{name}", detail.strip()))
    if not call.in_side:
        extra = added.commands(call.config).items()
        found += [Choice(f"/{name}", f"/{name}", command.description) for name, command in extra]
    return found


def show(call: Invocation) -> Done:
    rows = available(call)
    width = max(len(row.label) for row in rows)
    lines = [f"{row.label:<{width}}  {row.detail}" for row in rows]
    return Done("\n".join((*lines, "", say("command.help_footer"))))
