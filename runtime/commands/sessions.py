"""/new, /clear, /resume, /sessions, /rename and /cd."""

import os
import time

from msgspec.structs import replace

from byway.runtime import addresses, paths
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import layers, setup
from byway.runtime.conversation.events import FolderChanged, Renamed
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done, Summary

MAX_NAME = 200


def new(call: Invocation) -> Done:
    return leave(call, Done(switch=addresses.new_id(), action="new"))


def clear(call: Invocation) -> Done:
    return leave(call, Done(switch=addresses.new_id(), action="clear"))


def leave(call: Invocation, done: Done) -> Done:
    """Add to a switch the warning that this session goes on working, if it does."""
    if not (call.state.has_work and call.in_terminal) or done.switch == call.session:
        return done
    warning = say("sessions.left_running", id=call.session)
    return replace(done, warnings=(warning,))


def resume(call: Invocation) -> Done:
    from byway.runtime.rollout import index  # The other commands have no use for SQLite.

    everywhere, cwd = call.argument == "--all", call.config.cwd
    if call.argument and not everywhere:
        found = index.find(_unquoted(call.argument), cwd)
        text = "" if call.in_terminal else f"{found.id}  {found.name}"
        return leave(call, Done(text, switch=found.id))
    listed = index.sessions(None if everywhere else cwd)
    if not listed:
        return Done(say("session.none_here", folder=cwd))
    return Done(choices=tuple(_choice(each, call, with_folder=everywhere) for each in listed))


def _choice(session: Summary, call: Invocation, *, with_folder: bool) -> Choice:
    facts = [when(session.updated), say("sessions.tokens", count=session.tokens)]
    if session.state != "idle":
        facts.append(say(f"sessions.{session.state}"))
    if with_folder:
        facts.append(session.cwd)
    label = f"{session.id}  {session.name}"
    return Choice(label, f"/resume {session.id}", " · ".join(facts), session.id == call.session)


def when(moment: float) -> str:
    """Say how long ago it was. A time of day would be in the daemon's zone, not the person's."""
    seconds = int(time.time() - moment)
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= length:
            return say(f"sessions.{unit}_ago", count=seconds // length)
    return say("sessions.just_now")


def rename(call: Invocation) -> Done:
    name = " ".join(_unquoted(call.argument).split())
    if not name or len(name) > MAX_NAME:
        raise Misuse(say("sessions.rename_usage", limit=MAX_NAME))
    call.record(Renamed(name))
    return Done(say("sessions.renamed", name=name))


def change_folder(call: Invocation) -> Done:
    config, given = call.config, _unquoted(call.argument)
    if not given:
        return Done(config.cwd)
    if given[:2] in ("~", "~/"):
        given = paths.home(config.env) + given[1:]
    folder = os.path.normpath(os.path.join(config.cwd, given))  # This one may have been deleted.
    if not os.path.isdir(folder):
        raise Misuse(say("session.no_folder", folder=folder))
    there = layers.load(config.env, os.path.realpath(folder), call.state.ledger.chosen)
    warnings = [*there.warnings, *setup.warnings(there)]
    if call.state.turn:
        warnings.append(say("mode.next_turn"))
    call.record(FolderChanged(there.cwd))
    return Done(say("sessions.moved", folder=there.cwd), warnings=tuple(warnings))


def _unquoted(text: str) -> str:
    """Take off the quotes that a shell would have needed."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
