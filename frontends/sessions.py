"""Choosing a session."""

from byway.frontends.client import Client
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import SessionsListed, Summary
from byway.runtime.protocol.requests import FindSession, ListSessions


def listed(client: Client, cwd: str | None) -> tuple[Summary, ...]:
    """List a folder's sessions, or with None, all of them."""
    return client.call(ListSessions(cwd), SessionsListed).sessions


def find(client: Client, cwd: str, query: str) -> Summary:
    """Look a session up by id, id prefix or name."""
    if not query:
        raise Misuse(say("session.unknown", query=query))
    return client.call(FindSession(cwd, query), SessionsListed).sessions[0]


def latest(client: Client, cwd: str) -> Summary | None:
    return next(iter(client.call(FindSession(cwd), SessionsListed).sessions), None)


def continued(client: Client, cwd: str) -> Summary:
    if found := latest(client, cwd):
        return found
    raise Misuse(say("session.none_here", folder=cwd))
