"""/compact."""

from byway.runtime.commands.invocation import Invocation
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done


def start(call: Invocation) -> Done:
    if not (call.items or call.state.has_work):
        return Done(say("turn.nothing_to_compact"))
    return call.start_turn(kind="compact", expanded=call.argument)
