"""The engine's inputs and outputs. None of them is stored; an Event is both."""

from byway.runtime.conversation.events import Event
from byway.runtime.conversation.values import (
    Call,
    Confinement,
    Decision,
    Image,
    Place,
    Prefix,
    Prompt,
    Setup,
    Usage,
)
from byway.runtime.wire import Value


class Result(Value, frozen=True):
    """What a tool returned."""

    output: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""
    seen: dict[str, str] = {}


class Prepared(Value, frozen=True):
    """The settings and briefing for the turn of the prompt `id`."""

    id: str
    setup: Setup
    prefix: Prefix
    error: str = ""


class ModelFailed(Value, frozen=True):
    """A request ended without a reply."""

    error: str
    retry: bool = False
    retry_after: float | None = None
    overflow: bool = False
    window: int = 0


class Summarised(Value, frozen=True):
    """The summary for a compaction is ready."""

    text: str
    usage: Usage


class Waited(Value, frozen=True):
    """A `Wait` or a `Settle` is over."""


class Described(Value, frozen=True):
    """The exact command or diff of a call that needs an approval."""

    key: str
    detail: str


class Decided(Value, frozen=True):
    """A person answered an approval."""

    id: str
    decision: Decision
    reason: str = ""


class Returned(Value, frozen=True):
    """A call is over."""

    key: str
    result: Result


class Stopped(Value, frozen=True):
    """End the turn now. With an error it has failed; without, it was interrupted."""

    outputs: dict[str, str] = {}  # What running calls had printed, by key.
    error: str = ""


class Held(Value, frozen=True):
    """A reason to start nothing new has come or gone."""

    reason: str
    on: bool


class Probed(Value, frozen=True):
    """This is the best sandbox that starts here."""

    confinement: Confinement


class Revived(Value, frozen=True):
    """A new process has taken over a turn."""


Input = (
    Event | Prepared | ModelFailed | Summarised | Waited | Described | Decided | Returned
    | Stopped | Held | Probed | Revived
)  # fmt: skip


class Prepare(Value, frozen=True):
    """Read the settings and the briefing, and answer with `Prepared`."""

    prompt: Prompt


class CallModel(Value, frozen=True):
    """Send the history. Answer with `ReplyFinished` or `ModelFailed`."""


class Summarise(Value, frozen=True):
    """Summarise the history. Answer with `Summarised` or `ModelFailed`."""

    focus: str = ""


class Wait(Value, frozen=True):
    """Answer with `Waited` after this long."""

    seconds: float


class CancelModel(Value, frozen=True):
    """Drop the request or the wait that is under way."""


class Describe(Value, frozen=True):
    """Answer with `Described`."""

    key: str
    call: Call


class RunCall(Value, frozen=True):
    """Once all so far is on disk, run a call. With `recall`, only ask what became of it."""

    key: str
    call: Call
    place: Place
    recall: bool = False


class CancelCalls(Value, frozen=True):
    """End the calls that are running."""


class Settle(Value, frozen=True):
    """Find out what the turn changed. Answer with any `FilesChanged`, then `Waited`."""


Effect = (
    Event | Prepare | CallModel | Summarise | Wait | CancelModel | Describe | RunCall
    | CancelCalls | Settle
)  # fmt: skip
