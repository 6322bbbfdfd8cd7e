"""The nouns of a conversation. Events hold them, so they are part of the rollout format."""

from collections.abc import Container
from typing import Any, Literal

from msgspec.structs import replace

from byway.runtime.i18n import say
from byway.runtime.wire import Value

BYTES_PER_TOKEN = 4

Outcome = Literal["done", "interrupted", "failed"]
Decision = Literal["once", "session", "deny"]
GoalState = Literal["active", "paused", "blocked", "out_of_budget", "complete"]
Confinement = Literal["bubblewrap", "landlock", "none"]
Place = Literal["sandbox", "outside", "mcp", "agent", "thread"]


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


class Usage(Value, frozen=True):
    """Tokens. `input` includes `cached`."""

    input: int = 0
    cached: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input, self.cached + other.cached, self.output + other.output
        )

    @property
    def total(self) -> int:
        return self.input + self.output

    @property
    def uncached(self) -> int:
        return self.total - self.cached


class Image(Value, frozen=True):
    """A picture, in base64."""

    media_type: str
    data: str


class Call(Value, frozen=True):
    """A tool call. The id is unique within its reply; the arguments are as the model sent them."""

    id: str
    name: str
    arguments: str


class Tool(Value, frozen=True):
    """A tool as the model sees it, and what calling it may do."""

    name: str
    description: str
    parameters: dict[str, Any]
    effect: Literal["read", "write", "command", "none"] = "command"
    place: Place = "sandbox"


class Prefix(Value, frozen=True):
    """What every request starts with. It changes rarely, because caches depend on it."""

    kind: str = ""
    sections: dict[str, str] = {}  # Of the system prompt, in order.
    tools: tuple[Tool, ...] = ()

    @property
    def system(self) -> str:
        return "\n\n".join(filter(None, self.sections.values()))

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system + repr(self.tools))


class Rights(Value, frozen=True):
    """What a turn's tools may do."""

    sandbox: Literal["workspace-write", "read-only", "off"] = "read-only"
    approvals: Literal["on-request", "always", "never"] = "on-request"
    network: bool = False
    writable_roots: tuple[str, ...] = ()
    look_only: bool = False  # Plans, reviews and read-only sides: no approval can widen these.
    refused_tools: tuple[str, ...] = ()


class Setup(Value, frozen=True):
    """The settings that a turn runs with."""

    cwd: str = ""
    model: str = ""
    effort: str = ""
    window: int = 0  # In tokens; 0 if unknown.
    mode: str = "default"
    rights: Rights = Rights()


class Sender(Value, frozen=True):
    """Who asked for a turn. The environment is never recorded; `client` finds it in memory."""

    client: str = ""
    cwd: str = ""  # Empty means the session's folder.
    flags: dict[str, str] = {}
    unattended: bool = False  # Nobody can be asked, so approvals are denied.

    def without_flags(self, names: Container[str]) -> "Sender":
        return replace(self, flags={k: v for k, v in self.flags.items() if k not in names})


class Prompt(Value, frozen=True):
    """The cause of a turn."""

    id: str
    text: str  # As the person sees it.
    sender: Sender = Sender()
    kind: Literal["message", "goal", "compact", "call"] = "message"
    expanded: str = ""  # As the model sees it, if that differs: with files, or a command's prompt.
    images: tuple[Image, ...] = ()
    call: Call | None = None  # For the kind "call": the person's own, with no model involved.

    @property
    def for_model(self) -> str:
        return self.expanded or self.text


class Approval(Value, frozen=True):
    """A question for a person. Its id is THREAD.SEQ."""

    id: str
    call: Call
    reason: Literal["escalate", "policy", "no_sandbox"]
    detail: str  # The exact command or diff.

    @property
    def thread(self) -> str:
        return self.id.partition(".")[0]


class Goal(Value, frozen=True):
    """Work that goes on turn after turn."""

    text: str
    state: GoalState = "active"
    spent: int = 0
    budget: int | None = None


def describe_goal(goal: Goal | None) -> str:
    if goal is None:
        return say("goal.none")
    spent = say("goal.spent_of" if goal.budget else "goal.spent_so_far", goal=goal)
    return f"{say(f'goal.{goal.state}')} · {spent} · {goal.text}"
