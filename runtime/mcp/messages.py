"""What threads and the MCP host say to each other, besides tool calls."""

from typing import Literal

from byway.runtime.conversation.values import Tool
from byway.runtime.i18n import Locale
from byway.runtime.mcp.servers import Server
from byway.runtime.protocol.internal import Question, Response
from byway.runtime.wire import Value

PASTED_HEADER = "Byway-Pasted"  # On a sign-in's callback that /apps makes in place of a browser.

State = Literal["starting", "ready", "failed", "needs_sign_in"]


class Orders(Value, frozen=True):
    """The servers that a session should be connected to."""

    servers: tuple[Server, ...]
    locale: Locale


class Report(Value, frozen=True):
    """How one server stands."""

    name: str
    state: State
    tools: tuple[Tool, ...]
    problem: str = ""
    signed_in: bool = False


class SurveyServers(Question, frozen=True):
    """Follow the orders, and report. A turn waits less than a person who asks."""

    orders: Orders
    for_turn: bool
    restart: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None  # Replace no other: a turn may be using them.


class ServersSurveyed(Response, frozen=True):
    """`news` names the servers whose trouble nobody has been told about."""

    reports: tuple[Report, ...]
    news: tuple[str, ...]


class BeginSignIn(Question, frozen=True):
    """Start an OAuth sign-in."""

    server: Server
    locale: Locale


class SignInBegan(Response, frozen=True):
    """The page to open. Without one, the person is signed in already."""

    url: str


class AwaitSignIn(Question, frozen=True):
    """Answer when this server's sign-in is over."""

    name: str


class SignOut(Question, frozen=True):
    """Forget a server's tokens, and revoke them if the service allows it."""

    server: Server


class AccessChanged(Response, frozen=True):
    """What to tell the person."""

    text: str
