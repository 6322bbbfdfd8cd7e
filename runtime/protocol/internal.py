"""What the hub and the actors say to each other."""

from typing import Any

from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Approval, Call, Prompt, Sender, Usage
from byway.runtime.i18n import Locale
from byway.runtime.protocol.replies import Summary
from byway.runtime.wire import Message, Value


class Start(Message, frozen=True):
    """An actor's first message."""

    role: str
    address: str
    arguments: Any = None
    restarted: bool = False
    give_up: bool = False  # It keeps crashing: fail the turn instead of going on.
    peers: tuple[str, ...] = ()  # The session's other actors.
    clients: tuple[str, ...] = ()  # Those that are still connected.
    environments: dict[str, dict[str, str]] = {}  # By client, oldest first.
    memos: dict[str, Any] = {}


class Spawn(Message, frozen=True):
    """Start an actor unless it is running. Messages can be sent to it at once."""

    role: str
    address: str
    arguments: Any = None
    launcher: tuple[str, ...] = ()  # A command that confines a fresh interpreter.


class Dismiss(Message, frozen=True):
    """End an actor."""

    address: str


class Remember(Message, frozen=True):
    """Hand this to my successor if I crash. It is for what must not be in a rollout."""

    name: str
    memo: Any


class Forget(Message, frozen=True):
    """No work of mine needs the environments of these frontends, which have left."""

    clients: tuple[str, ...]


class Recovered(Message, frozen=True):
    """I have done real work since my restart, so my crashes were not a loop."""


class Idle(Message, frozen=True):
    """This session may be parked, unless more than `heard` messages have been sent to me."""

    heard: int


class WindDown(Message, frozen=True):
    """The daemon is stopping: interrupt, save, and answer with `Idle`."""


class PeerLost(Message, frozen=True):
    """An actor has gone. Whatever was sent to it may or may not have been carried out."""

    address: str
    restarted: bool
    heard: int = 0  # How many of your messages the hub had read by then.


class ClientCame(Message, frozen=True):
    """A frontend's first request for this session follows."""

    client: str
    env: dict[str, str] | None


class ClientLeft(Message, frozen=True):
    """A frontend has disconnected."""

    client: str


class Question(Message, frozen=True, kw_only=True):
    """A message that a worker thread sends with `Link.ask`, and waits on."""

    ticket: str = ""


class Response(Message, frozen=True, kw_only=True):
    """The answer to the `Question` with this ticket."""

    ticket: str = ""


class Declined(Response, frozen=True):
    """The question cannot be answered. `Link.ask` raises this as a Refusal."""

    text: str


class Append(Message, frozen=True):
    """Write lines at a byte offset. Repeating it does no harm. With none, it is a barrier."""

    ticket: str
    offset: int
    lines: str = ""
    summary: Summary | None = None


class Appended(Message, frozen=True):
    """The rollout is on disk up to this offset; or, with an error, no further than before."""

    ticket: str
    end: int
    error: str = ""


class LookUpSessions(Message, frozen=True):
    """A frontend's question about sessions, with what only the hub knows."""

    client: str
    request: Any
    live: dict[str, bool]  # Whether each live session has a side open.
    locale: Locale


class RunTool(Message, frozen=True):
    """Run a call for the sender. With `recall`, only report on it, and never start it."""

    key: str
    call: Call
    cwd: str
    env: dict[str, str]
    seen: dict[str, str] = {}  # For writes: the files as the sender last saw them.
    recall: bool = False


class CancelTools(Message, frozen=True):
    """End a thread's running calls. With `leftovers`, also all that its earlier calls started."""

    owner: str
    leftovers: bool = False


class FromToolHost(Message, frozen=True):
    """All that a sandboxed process may say. The hub passes on nothing else from it."""


class ToolPrinted(FromToolHost, frozen=True):
    """More of a running call's output."""

    key: str
    text: str


class ToolReturned(FromToolHost, frozen=True):
    """A call's result."""

    key: str
    result: Result


class Occupied(FromToolHost, frozen=True):
    """Whether this host holds something that parking would end, such as a dev server."""

    busy: bool


class Seed(Value, frozen=True):
    """What a side, a sub-agent or a review inherits from main."""

    cwd: str
    chosen: dict[str, Any]
    grants: tuple[str, ...]
    sender: Sender
    kind: str  # The briefing: "side", "agent" or "review".
    look_only: bool = False
    context_bytes: int = 0
    prompt: Prompt | None = None
    key: str = ""  # The call of main's that a sub-agent answers.


class SideWillWrite(Message, frozen=True):
    """A side waits with its first command, so that main can see later what it changed."""


class SideMayWrite(Message, frozen=True):
    """Main has its picture of the workspace."""


class HoldAgent(Message, frozen=True):
    """Whether a sub-agent may take its next step. `report` follows a restart of either."""

    on: bool
    report: bool = False


class AgentReported(Message, frozen=True):
    """A sub-agent's tokens so far, and its pending approvals, which main shows as its own."""

    usage: Usage
    approvals: tuple[Approval, ...]
