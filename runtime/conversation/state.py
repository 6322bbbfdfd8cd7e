"""What is known about a thread, apart from its history."""

from typing import Any, Literal

from byway.runtime.conversation.values import (
    Approval,
    Call,
    Confinement,
    Goal,
    Outcome,
    Place,
    Prefix,
    Prompt,
    Sender,
    Setup,
    Usage,
    estimate_tokens,
)
from byway.runtime.wire import Value

Activity = Literal["idle", "running", "awaiting_approval", "interrupted", "failed"]


class Progress(Value, frozen=True):
    """Whether a goal is getting anywhere."""

    results: tuple[int, ...] = ()  # Digests of the tool results that it has seen.
    idle_turns: int = 0  # In a row, counting the present one until it achieves something.


class Ledger(Value, frozen=True):
    """The facts that outlive a turn. A compaction records them, so a reader can start there."""

    cwd: str = ""
    name: str = ""
    chosen: dict[str, Any] = {}  # Settings chosen for this session.
    prefix: Prefix = Prefix()
    amendments: dict[str, str] = {}  # Sections of the prefix that a later note has replaced.
    request: str = ""  # The person's newest, which a compaction keeps.
    setup: Setup = Setup()  # The latest turn's, as is the sender.
    sender: Sender = Sender()
    goal_sender: Sender = Sender()  # Whoever set the goal going, whatever is said in between.
    queue: tuple[Prompt, ...] = ()
    accepted: tuple[str, ...] = ()  # Recent prompt ids, so that a resent one runs only once.
    outcome: Outcome = "done"
    grants: tuple[str, ...] = ()
    usage: Usage = Usage()
    charges: dict[str, Usage] = {}  # By side, sub-agent or job.
    context: int = 0  # Tokens that the next request will hold.
    window: int = 0  # As the server reported it.
    goal: Goal | None = None
    progress: Progress = Progress()

    @property
    def senders(self) -> tuple[Sender, ...]:
        """Return those in whose name work may yet run."""
        return (self.sender, self.goal_sender, *(prompt.sender for prompt in self.queue))


class Turn(Value, frozen=True):
    """A turn under way."""

    prompt: Prompt
    started: float
    for_goal: bool = False
    touched_files: bool = False  # It has started a call that could change the workspace.
    step: int = 0  # Replies so far.
    estimate: int | None = None  # Input tokens of the request that is out, if one is.
    partial: str = ""
    failures: int = 0
    overflowed: bool = False
    compacted: bool = False  # Since the last reply, so compacting again cannot help.
    calls: tuple[Call, ...] = ()  # Those without a result.
    running: dict[str, Place] = {}
    allowed: tuple[str, ...] = ()
    approvals: tuple[Approval, ...] = ()
    answer: str | None = None
    answer_is_error: bool = False  # The person's own call, such as a review, could not be done.
    results: tuple[int, ...] = ()  # Digests of recent calls with their results.
    stale_steps: int = 0  # In a row, counting the present one until it brings something new.

    @property
    def is_unread(self) -> bool:
        """Whether the model has yet to answer the person's message, with all that it attaches."""
        return self.prompt.kind == "message" and self.step == 0

    def key(self, call_id: str) -> str:
        """Name a call for good: models reuse their own ids from one reply to the next."""
        return f"{self.prompt.id}/{self.step}/{call_id}"


class State(Value, frozen=True):
    """A fold over a thread's events, plus the few things that die with its process."""

    thread: str
    seq: int = 0
    ledger: Ledger = Ledger()
    turn: Turn | None = None

    holds: frozenset[str] = frozenset()  # While there is any reason, nothing new starts.
    waiting: bool = False  # For the answer to an effect that nothing may overtake.
    confinement: Confinement = "none"

    @property
    def activity(self) -> Activity:
        if self.turn:
            return "awaiting_approval" if self.turn.approvals else "running"
        return "idle" if self.ledger.outcome == "done" else self.ledger.outcome

    @property
    def has_work(self) -> bool:
        goal = self.ledger.goal
        return bool(self.turn or self.ledger.queue or (goal and goal.state == "active"))

    @property
    def window(self) -> int:
        """Return the smaller of the configured window and the server's; 0 if neither is known."""
        return min(filter(None, (self.ledger.setup.window, self.ledger.window)), default=0)

    @property
    def usage(self) -> Usage:
        """Return this thread's own tokens, with an estimate for a reply that is still out."""
        return self.ledger.usage + self.unfinished_usage

    @property
    def unfinished_usage(self) -> Usage:
        if self.turn is None or self.turn.estimate is None:
            return Usage()
        return Usage(input=self.turn.estimate, output=estimate_tokens(self.turn.partial))

    @property
    def tokens(self) -> int:
        """Return all input and output, with sides and sub-agents."""
        return sum(self.ledger.charges.values(), self.usage).total
