"""What a frontend may send. docs/protocol.md describes each message."""

from typing import Annotated, Literal

import msgspec

from byway.runtime.addresses import SESSION_PATTERN, THREAD_PATTERN
from byway.runtime.i18n import Locale
from byway.runtime.wire import Message

PROTOCOL = 1
NO_ID = "0"

ThreadId = Annotated[str, msgspec.Meta(pattern=THREAD_PATTERN)]
ShortId = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_]{1,64}\Z")]


class Request(Message, frozen=True, kw_only=True):
    """Gets exactly one reply, with the same id. Sending it again after a crash is safe."""

    id: ShortId = NO_ID


class Hello(Request, frozen=True):
    """The first message. A frontend without an environment can watch, but never runs a turn."""

    protocol: int
    version: str
    client: ShortId  # Kept across reconnections.
    env: dict[str, str] | None = None
    locale: Locale = "en"
    # For a link that may drop: seconds for which a vanished frontend keeps its place in a side.
    linger: Annotated[float, msgspec.Meta(ge=0, le=60)] = 0


class DescribeDaemon(Request, frozen=True):
    """Ask for the daemon's processes."""


class StopDaemon(Request, frozen=True):
    """Interrupt every turn and leave. The connection closes once all actors have gone."""


class ListSessions(Request, frozen=True):
    """Ask for the sessions of a folder, or of all folders, newest first."""

    cwd: str | None = None


class FindSession(Request, frozen=True):
    """Ask for the session with this id, id prefix or name; without a query, the folder's latest."""

    cwd: str
    query: str = ""


class ThreadRequest(Request, frozen=True):
    """A request that the hub passes on to a thread."""

    thread: ThreadId


class DeleteSession(ThreadRequest, frozen=True):
    """Remove a session, with its sides and snapshots."""

    thread: Annotated[str, msgspec.Meta(pattern=SESSION_PATTERN)]


class Attach(ThreadRequest, frozen=True):
    """Follow a thread: its events after the number `after`, or else the most recent ones."""

    after: int | None = None
    create_in: str = ""  # The folder of a new session.
    flags: dict[str, str] = {}
    resuming: bool = False  # This frontend was attached before a crash, so the turn goes on.
    side: ThreadId | None = None  # The side that it was in then.
    pager: str = ""  # The review that it showed then, or was going to.
    cwd: str = ""  # As in its Submits. With the flags, it decides the status that it is shown.


class Detach(ThreadRequest, frozen=True):
    """Stop following a thread. Leaving a side this way is what Esc does."""


class Submit(ThreadRequest, frozen=True):
    """Send a message, a /command or a !command. A turn that it starts has this request's id."""

    text: str
    cwd: str = ""  # Empty means the session's folder.
    flags: dict[str, str] = {}
    # "terminal" shows pagers and pickers. "ask" can put a question. "later" leaves approvals
    # waiting for someone else. "never" has them denied.
    attended: Literal["terminal", "ask", "later", "never"] = "later"
    confirmed: bool = False  # The person has said yes to this request's `confirm` question.
    images: tuple[bytes, ...] = ()  # Pasted into the message. In JSON, they are base64.
    data: str = ""  # For the model, after the text. Nothing in it is a mention or a command.


class Complete(ThreadRequest, frozen=True):
    """Ask for completions of a word that starts with / or @."""

    word: str


class Interrupt(ThreadRequest, frozen=True):
    """Stop the running turn. With `turn`, stop only that one, or take it out of the queue."""

    turn: str = ""
    only_if_queued: bool = False


class Answer(ThreadRequest, frozen=True):
    """Decide an approval. Without an id, the only one that is pending."""

    decision: Literal["once", "session", "deny"]
    approval: str = ""
    reason: str = ""


class ClosePager(ThreadRequest, frozen=True):
    """The review's pager has been closed, so sides may open again."""
