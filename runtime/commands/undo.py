"""/undo. It is a turn of its own, so it races no write, runs once, and the model learns of it."""

from byway.runtime import wire
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.values import Call
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done


def start(call: Invocation) -> Done:
    scope = call.argument.lower().removeprefix("--")
    if scope not in ("", "rest", "all"):
        raise Misuse(say("undo.usage"))
    if not (call.items or call.state.has_work):
        return Done(say("undo.nothing"))
    arguments = wire.dumps({"scope": scope}).decode()
    return call.start_turn(kind="call", call=Call(call.request.id, "undo", arguments))
