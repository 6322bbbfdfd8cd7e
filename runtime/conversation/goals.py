"""The rules of /goal: what it is charged, what counts as progress, and when it must stop."""

import zlib

from msgspec.structs import replace

from byway.runtime import addresses
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.history import note
from byway.runtime.conversation.state import Ledger, Progress, State
from byway.runtime.conversation.values import Goal, GoalState, Prompt, Sender, Usage

MAX_IDLE_TURNS = 3
MAX_STEPS = 50  # Replies in one turn.
MAX_IDLE_STEPS = 8  # In a turn that has had no new result.
REMEMBERED_RESULTS = 2048


def is_active(state: State) -> bool:
    return state.ledger.goal is not None and state.ledger.goal.state == "active"


def is_spent(goal: Goal) -> bool:
    return goal.budget is not None and goal.spent >= goal.budget


def is_served(state: State) -> bool:
    """Whether the running turn works for the present goal, and not for none or an earlier one."""
    turn, goal = state.turn, state.ledger.goal
    if turn is None or goal is None or not turn.for_goal:
        return False
    return turn.prompt.kind != "goal" or turn.prompt.text == goal.text


def forbids_requests(state: State) -> bool:
    """Whether the running turn is the goal's own, and the goal has been stopped or is spent."""
    turn, goal = state.turn, state.ledger.goal
    if turn is None or turn.prompt.kind != "goal":
        return False
    return goal is None or not is_served(state) or goal.state == "paused" or is_spent(goal)


def must_give_way(state: State) -> bool:
    """Whether a goal's turn ends before its next request.

    Left alone it could last for hours. But a message waits for a turn's end, and so does the
    verdict on its progress, because only then are changed files counted.
    """
    turn, ledger = state.turn, state.ledger
    if turn is None or turn.prompt.kind != "goal":
        return False
    limit = 1 if ledger.queue else MAX_IDLE_STEPS if ledger.progress.idle_turns else MAX_STEPS
    return forbids_requests(state) or (is_active(state) and turn.step >= limit)


def prompt(prompt_id: str, goal: Goal, sender: Sender) -> Prompt:
    return Prompt(prompt_id, goal.text, sender, "goal", note("goal_continue", goal=goal.text))


def reason_to_stop(ledger: Ledger) -> GoalState | None:
    """Say why an active goal may not have another turn."""
    if ledger.goal and is_spent(ledger.goal):
        return "out_of_budget"
    return "blocked" if ledger.progress.idle_turns >= MAX_IDLE_TURNS else None


def fold(state: State, event: ev.Event) -> Ledger:
    ledger = state.ledger
    if isinstance(event, ev.GoalChanged):
        same = ledger.goal and event.goal and event.goal.spent >= ledger.goal.spent > 0
        results = ledger.progress.results if same else ()
        return replace(ledger, goal=event.goal, progress=Progress(results))
    if ledger.goal is None:
        return ledger
    if is_served(state) and (cost := _cost(ledger, event)):
        return replace(ledger, goal=replace(ledger.goal, spent=ledger.goal.spent + cost))
    if not is_active(state):
        return ledger
    return replace(ledger, progress=_fold_progress(ledger.progress, event))


def _cost(ledger: Ledger, event: ev.Event) -> int:
    match event:
        case ev.ReplyFinished(usage=usage):
            return usage.uncached
        case ev.TokensCharged(source, usage) if addresses.is_agent(source):
            return usage.uncached - ledger.charges.get(source, Usage()).uncached
    return 0


def _fold_progress(progress: Progress, event: ev.Event) -> Progress:
    match event:
        case ev.TurnStarted(prompt):
            # A person who steers has changed the situation, so the count starts again.
            idle_turns = progress.idle_turns + 1 if prompt.kind == "goal" else 0
            return replace(progress, idle_turns=idle_turns)
        case ev.FilesChanged():
            return replace(progress, idle_turns=0)
        case ev.ToolFinished(output=output):
            digest = zlib.crc32(output.encode(errors="replace"))
            if digest not in progress.results:
                return Progress((*progress.results[-REMEMBERED_RESULTS:], digest))
    return progress
