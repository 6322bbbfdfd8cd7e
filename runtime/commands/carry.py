"""/carry. The terminal closes the side when the turn ends, and puts its answer in main's input."""

from msgspec.structs import replace

from byway.runtime import shipped
from byway.runtime.commands.invocation import Invocation
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done


def draft(call: Invocation) -> Done:
    if not call.state.ledger.accepted:
        raise Refusal(say("side.nothing_to_carry"))
    done = call.start_turn(expanded=shipped.prompt("carry", focus=call.argument).strip())
    return replace(done, action="carry")
