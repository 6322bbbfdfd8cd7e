"""Choosing a session, and reading one."""

from collections.abc import Callable, Iterator
from typing import Any

from byway.frontends.client import Client
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Attached, SessionLost, SessionsListed, Summary, Update
from byway.runtime.protocol.requests import Attach, FindSession, ListSessions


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


def events(
    client: Client, session: str, warn: Callable[[str], None], *, follow: bool
) -> Iterator[list[dict[str, Any]]]:
    """Yield a session's events from its first, in batches. The client must do nothing else."""
    for warning in client.call(Attach(session, after=0), Attached).warnings:
        warn(warning)
    while True:
        notice = client.receive()
        if isinstance(notice, SessionLost):
            raise Refusal(notice.text)
        if isinstance(notice, Update):
            yield [item for item in notice.items if "seq" in item]
            if notice.status and not follow:  # The status comes with the last page.
                return
