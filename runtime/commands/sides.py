"""/sides: the session's past sides."""

import os

from byway.runtime import shipped
from byway.runtime.commands import fork, listing, sessions
from byway.runtime.commands.invocation import Invocation, SideWish
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.state import State
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.rollout import files, reader

ACTIONS = ("reopen", "promote")


def browse(call: Invocation) -> Done:
    sides = files.sides_of(call.session)
    if not sides:
        if call.argument:
            raise Misuse(say("sessions.no_sides"))
        return Done(say("sessions.no_sides"))
    if not call.argument:
        return Done(choices=tuple(_choice(side) for side in reversed(sides)))
    first, query, text = (*call.argument.split(maxsplit=2), "", "")[:3]
    if first not in ACTIONS:
        return _show(call, listing.find(first, sides, "sides"))
    side = listing.find(query, sides, "sides")
    return _reopen(call, side, text) if first == "reopen" else _promote(call, side)


def _state(side: str) -> State:
    return fold_all(State(side), reader.read(side).events)


def _choice(side: str) -> Choice:
    state, short = _state(side), listing.short_id(side)
    age = sessions.when(os.path.getmtime(files.path_of(side)))
    detail = f"{age} · {say('sessions.tokens', count=state.tokens)}"
    return Choice(f"{short}  {state.ledger.name}", f"/sides {short}", detail)


def _show(call: Invocation, side: str) -> Done:
    if not call.in_terminal:
        return Done(listing.words_of(side), "markdown")
    short = listing.short_id(side)
    choices = (Choice(say(f"sessions.{word}"), f"/sides {word} {short}") for word in ACTIONS)
    return Done(choices=tuple(choices))


def _reopen(call: Invocation, side: str, text: str) -> Done:
    if not (text or call.in_terminal):
        raise Misuse(say("sessions.reopen_usage"))
    before, defaults = _state(side).ledger.setup, call.config.settings.side
    was_read_only = before.rights.look_only and before.mode != "plan"
    prompt, warnings = call.message(text) if text else (None, ())
    call.side = SideWish(
        parallel=defaults.parallel,
        read_only=was_read_only or defaults.read_only,
        prompt=prompt,
        reopen=side,
    )
    return Done(turn=prompt.id if prompt else "", warnings=warnings)


def _promote(call: Invocation, side: str) -> Done:
    # The note that made it a side would keep the new session from doing any work.
    reference_only = shipped.prompt("side_context")
    own = [
        event
        for event in reader.read(side, whole=True).events
        if not (isinstance(event, ev.NoteAdded) and event.text == reference_only)
    ]
    started = reader.first(side)
    size = started.context_bytes if started else 0
    inherited = reader.read(call.session, size=size).events
    return fork.create_session(call, _state(side).ledger.name, [inherited, own])
