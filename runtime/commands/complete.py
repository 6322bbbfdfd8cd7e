"""Completions for a word that starts with / or @."""

from byway.runtime.commands import help as help_command
from byway.runtime.commands.invocation import Invocation
from byway.runtime.protocol.replies import Done


def complete(call: Invocation) -> Done:
    rows = help_command.available(call)
    return Done(choices=tuple(row for row in rows if row.value.startswith(call.argument)))
