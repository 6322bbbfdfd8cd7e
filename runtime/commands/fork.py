"""/fork."""

import hashlib
import time

from msgspec.structs import replace

from byway.runtime import wire
from byway.runtime.commands.invocation import Invocation
from byway.runtime.commands.listing import headline
from byway.runtime.commands.sessions import leave
from byway.runtime.conversation import copying
from byway.runtime.conversation import events as ev
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.rollout import appender, files, reader

ID_BYTES = 6


def run(call: Invocation) -> Done:
    events = reader.read(call.session, size=call.rollout_size, whole=True).events
    messages = [
        (position, event.prompt.text)
        for position, event in enumerate(events)
        if isinstance(event, ev.TurnStarted) and event.prompt.kind == "message"
    ]
    if not any(isinstance(event, ev.TurnStarted) for event in events):
        raise Refusal(say("sessions.nothing_to_fork"))
    word = call.argument.lower() or ("list" if call.in_terminal and messages else "all")
    name = say("sessions.fork_name", name=call.state.ledger.name)
    if word == "all":
        return create_session(call, name, [events])
    if word == "list":
        earlier = [
            Choice(f"{number}  {headline(text)}", f"/fork {number}", say("sessions.fork_before"))
            for number, (_, text) in enumerate(messages, 1)
        ]
        whole = Choice(f"all  {say('sessions.fork_all')}", "/fork all")
        return Done(choices=(whole, *reversed(earlier)))
    if word not in map(str, range(1, len(messages) + 1)):
        raise Misuse(say("sessions.fork_usage", count=len(messages)))
    position, text = messages[int(word) - 1]
    return replace(create_session(call, name, [events[:position]]), draft=text)


def create_session(call: Invocation, name: str, parts: list[list[ev.Event]]) -> Done:
    """Write a session with this history, and go to it. A script is given its id alone."""
    # The id follows from the request, so one that is sent again after a crash makes no second copy.
    cause = f"{call.session} {call.sender.client} {call.request.id}".encode()
    session = hashlib.blake2s(cause, digest_size=ID_BYTES).hexdigest()
    events = copying.copy(session, replace(call.state.ledger, name=name), parts, time.time())
    try:
        appender.write(session, 0, b"".join(wire.encode(event) + b"\n" for event in events))
    except OSError as error:
        files.delete(session)
        path = files.path_of(session)
        raise Refusal(say("config.unwritable", path=path, error=error.strerror)) from None
    text = say("sessions.created", id=session, origin=call.session) if call.in_terminal else session
    return leave(call, Done(text, switch=session))
