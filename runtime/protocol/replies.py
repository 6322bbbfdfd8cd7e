"""What a frontend receives. docs/protocol.md describes each message."""

from typing import Any, Literal

from byway.runtime.conversation.values import Approval, Goal
from byway.runtime.i18n import Locale
from byway.runtime.wire import Message, Value

MainSeenFromSide = Literal[
    "idle", "approval", "interrupted", "finished", "paused", "working", "failed"
]


class GoalSummary(Value, frozen=True):
    """A goal in a list of sessions."""

    state: str
    spent: int
    budget: int | None


class Summary(Value, frozen=True):
    """A session in a list."""

    id: str
    name: str
    cwd: str
    state: str
    tokens: int
    side: bool = False
    goal: GoalSummary | None = None
    updated: float = 0.0


class Queued(Value, frozen=True):
    """A prompt that waits for its turn."""

    id: str
    text: str


class OpenSide(Value, frozen=True):
    """The session's side, and what its status line says about main."""

    id: str
    main: MainSeenFromSide
    parallel: bool = False
    ended: bool = False  # It crashed, and stays until its participants leave.
    closing: bool = False  # Its last participant has left.


class Status(Value, frozen=True):
    """How a thread stands. It is sent whole whenever it changes, so no frontend derives it."""

    name: str = ""
    cwd: str = ""
    state: str = "idle"
    model: str = ""
    effort: str = ""
    mode: str = "default"
    sandbox: str = ""
    approval_policy: str = ""
    locale: Locale | None = None  # Unless one is configured, each frontend keeps its own.
    keymap: str = "emacs"
    keys: dict[str, Any] = {}
    context: int = 0
    window: int = 0
    tokens: int = 0
    turn: str = ""
    turn_started: float | None = None
    queue: tuple[Queued, ...] = ()
    approvals: tuple[Approval, ...] = ()
    goal: Goal | None = None
    side: OpenSide | None = None
    storage_error: str = ""  # While it is set, the thread starts nothing.


class Choice(Value, frozen=True):
    """An entry in a picker or a list of completions."""

    label: str
    value: str  # What to submit, or to insert, if it is chosen.
    detail: str = ""
    current: bool = False


class Process(Value, frozen=True):
    """One of the daemon's actors."""

    role: str
    session: str | None
    pid: int


class Notice(Message, frozen=True):
    """Anything that the daemon sends to a frontend."""


class Reply(Notice, frozen=True, kw_only=True):
    """The answer to the request with this id."""

    id: str = ""


class Refused(Reply, frozen=True):
    """The request was not carried out, and changed nothing."""

    text: str
    exit_status: int = 1


class Welcome(Reply, frozen=True):
    """The answer to `Hello`. After a mismatch, the daemon ignores all but `StopDaemon`."""

    pid: int
    version: str
    compatible: bool
    busy: bool


class DaemonDescribed(Reply, frozen=True):
    """The daemon and its processes."""

    pid: int
    version: str
    actors: tuple[Process, ...]
    messages: int = 0  # How many it has carried to those actors.


class SessionsListed(Reply, frozen=True):
    """Sessions, newest first."""

    sessions: tuple[Summary, ...]


class Attached(Reply, frozen=True):
    """A snapshot. If `more` is set it is one page, and the frontend attaches again after it."""

    thread: str
    events: list[Any]
    seq: int
    status: Status
    partial: str = ""  # The reply so far.
    more: bool = False
    warnings: tuple[str, ...] = ()


class Done(Reply, frozen=True):
    """The request was carried out, and whatever it recorded is on disk."""

    text: str = ""
    style: Literal["plain", "markdown", "diff"] = "plain"
    warnings: tuple[str, ...] = ()
    turn: str = ""  # It queued the turn with this id.
    goal: bool = False  # It set the goal going.
    side: str = ""  # This frontend is now in that side.
    switch: str = ""  # Go to that session.
    watch: str = ""  # Show that sub-agent.
    draft: str = ""  # Put this in the input, unsent.
    choices: tuple[Choice, ...] = ()
    confirm: str = ""  # Nothing was done: ask this, and on a yes submit again with `confirmed`.
    chosen: tuple[str, ...] = ()  # Settings that now override this frontend's flags.
    provisional: bool = False  # What it chose is for a session that has no history yet.
    action: str = ""  # For the terminal: a command that it carries out, or "pager".


class Passing(Message, frozen=True):
    """Something to show as it happens. It has no number, and is not stored."""


class TextStreamed(Passing, frozen=True):
    """More of a reply."""

    text: str = ""
    reasoning: str = ""


class OutputStreamed(Passing, frozen=True):
    """More of a running command's output. A flood is thinned out."""

    call: str
    text: str


class Progressed(Passing, frozen=True):
    """Long work, such as a download, has come this far. It is over when `done` equals `total`."""

    label: str
    done: int
    total: int


class Remarked(Passing, frozen=True):
    """Byway has something to tell the person."""

    text: str


class Update(Notice, frozen=True):
    """News from a thread: events and passing messages, in order, then its status if it changed."""

    thread: str
    items: list[Any]
    status: Status | None = None


class Resync(Notice, frozen=True):
    """Updates were missed. Attach again, and send again what has no reply."""

    session: str = ""  # Or a sub-agent. Empty means all of them.


class SessionLost(Notice, frozen=True):
    """The session was deleted, or its process cannot be kept alive."""

    session: str
    text: str


class Stopping(Notice, frozen=True):
    """The daemon was told to stop, so it must not be restarted."""
