"""The commands that look at or act on a session from outside."""

import time

from msgspec.structs import asdict

from byway.frontends import sessions
from byway.frontends.cli.options import Options
from byway.frontends.cli.printer import print_json, warn
from byway.frontends.client import FROM_NOW, Client
from byway.frontends.conversation import answerer
from byway.frontends.text import printable
from byway.runtime import addresses
from byway.runtime.conversation.values import Decision
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached, Done, Summary


def print_sessions(options: Options) -> int:
    found = sessions.listed(options.client(watch=True), None if options.all else options.cwd)
    if options.json:
        print_json([{k: v for k, v in asdict(s).items() if k != "updated"} for s in found])
    else:
        for summary in found:
            print(printable(_row(summary) + (f"  ({summary.cwd})" if options.all else "")))
    return 0


def _row(summary: Summary) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.updated))
    name = " ".join(summary.name.split())
    return f"{summary.id}  {when}  {summary.state:<17}  {summary.tokens:>9,}  {name}"


def print_events(options: Options) -> int:
    client = options.client(watch=True)
    session = sessions.find(client, options.cwd, options.id).id
    for events in sessions.events(client, session, warn, follow=options.follow):
        print_json(*events)
    return 0


def delete(options: Options) -> int:
    client = options.client()
    client.call(req.DeleteSession(sessions.find(client, options.cwd, options.id).id), Done)
    return 0


def interrupt(options: Options) -> int:
    client = options.client()
    session = sessions.find(client, options.cwd, options.id).id
    if text := client.call(req.Interrupt(session), Done).text:
        warn(text)
    return 0


def approve(options: Options) -> int:
    return _answer(options, "session" if options.always else "once", "")


def deny(options: Options) -> int:
    return _answer(options, "deny", options.reason)


def _answer(options: Options, decision: Decision, reason: str) -> int:
    client = options.client()
    thread, _, number = options.id.partition(".")
    approval = options.id
    if not (addresses.is_thread(thread) and number):
        approval = _only_approval(client, sessions.find(client, options.cwd, options.id).id)
    client.call(req.Answer(answerer(approval), decision, approval, reason), Done)
    return 0


def _only_approval(client: Client, session: str) -> str:
    """Return the id of the one approval that waits in a session or its side."""
    status = client.call(req.Attach(session, FROM_NOW), Attached).status
    pending = status.approvals
    if status.side and not status.side.ended:
        pending += client.call(req.Attach(status.side.id, FROM_NOW), Attached).status.approvals
    if not pending:
        raise Refusal(say("approval.none"))
    if len(pending) > 1:
        raise Misuse(say("approval.several", ids=", ".join(approval.id for approval in pending)))
    return pending[0].id
