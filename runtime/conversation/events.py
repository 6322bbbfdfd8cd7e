"""Everything that a rollout can hold. docs/protocol.md describes each event."""

from typing import Any, Literal

from byway.runtime.conversation.state import Ledger, Turn
from byway.runtime.conversation.values import (
    Approval,
    Call,
    Decision,
    Goal,
    Image,
    Outcome,
    Place,
    Prefix,
    Prompt,
    Setup,
    Usage,
)
from byway.runtime.wire import Message

FORMAT = 1


class Event(Message, frozen=True, kw_only=True):
    """A fact about a thread. The engine numbers and dates it as it is recorded."""

    seq: int = 0
    at: float = 0.0


class SessionStarted(Event, frozen=True):
    """The first line of every rollout."""

    format: int
    id: str
    cwd: str
    context_bytes: int = 0  # A side with --context sees this much of main's rollout.


class SettingsChanged(Event, frozen=True):
    """The person chose settings for this session."""

    values: dict[str, Any]


class Renamed(Event, frozen=True):
    """The session has a new name."""

    name: str


class FolderChanged(Event, frozen=True):
    """The session has a new folder."""

    cwd: str


class MessageQueued(Event, frozen=True):
    """A prompt was accepted. Every prompt waits here first, if only for an instant."""

    prompt: Prompt


class MessageWithdrawn(Event, frozen=True):
    """A prompt was taken back before its turn."""

    id: str


class PrefixSet(Event, frozen=True):
    """Requests start with this from now on."""

    prefix: Prefix


class NoteAdded(Event, frozen=True):
    """Byway told the model something. `sections` are the parts of the prefix that it amends."""

    text: str
    sections: dict[str, str] = {}


class TurnStarted(Event, frozen=True):
    """A prompt left the queue."""

    prompt: Prompt
    setup: Setup


class RequestSent(Event, frozen=True):
    """A model request is out. The estimate stands unless the reply reports its usage."""

    estimate: int
    purpose: Literal["reply", "summary"] = "reply"


class ReplyProgressed(Event, frozen=True):
    """More of the reply's text, saved a few times a second."""

    text: str


class ReplyFinished(Event, frozen=True):
    """A model request is over. An abandoned reply is kept, but is asked for again."""

    text: str
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    usage: Usage = Usage()
    stop: Literal["done", "length", "interrupted", "abandoned"] = "done"
    model: str = ""
    native: Any = None  # The provider's own form, replayed untouched to the same model.
    window: int = 0


class RetryScheduled(Event, frozen=True):
    """The request failed in a way that may pass."""

    error: str
    attempt: int
    seconds: float


class ContextOverflowed(Event, frozen=True):
    """The server found the request too long."""

    window: int = 0


class Compacted(Event, frozen=True):
    """A summary replaced the history. Nothing before this event is needed to go on."""

    summary: str
    ledger: Ledger
    turn: Turn | None


class ApprovalRequested(Event, frozen=True):
    """A call waits for a person."""

    approval: Approval


class ApprovalAnswered(Event, frozen=True):
    """A person decided. `grant` names what is now allowed for the session."""

    id: str
    decision: Decision
    reason: str = ""
    grant: str = ""


class ToolStarted(Event, frozen=True):
    """A call is about to run. Once this is on disk, it is never started again."""

    call: Call
    place: Place
    may_write: bool = False


class ToolFinished(Event, frozen=True):
    """A call has its one result."""

    call: Call
    output: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""
    seen: dict[str, str] = {}  # Digests of files as this thread now knows them, by path.


class TurnEnded(Event, frozen=True):
    """A turn is over."""

    id: str
    outcome: Outcome
    answer: str = ""
    error: str = ""


class TokensCharged(Event, frozen=True):
    """The tokens of a side, sub-agent or job so far. It replaces that source's earlier figure."""

    source: str
    usage: Usage


class GoalChanged(Event, frozen=True):
    """The goal was set, stopped, resumed or cleared."""

    goal: Goal | None


class FilesChanged(Event, frozen=True):
    """The last turn changed files in the workspace."""

    count: int
