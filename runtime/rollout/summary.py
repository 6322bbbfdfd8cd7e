"""A session's line in a list."""

from byway.runtime.conversation.state import State
from byway.runtime.protocol.replies import GoalSummary, Summary


def summarise(state: State) -> Summary:
    ledger, goal = state.ledger, state.ledger.goal
    # Between two turns of a goal or a queue, the session is not idle.
    activity = "running" if state.activity == "idle" and state.has_work else state.activity
    return Summary(
        id=state.thread,
        name=ledger.name,
        cwd=ledger.cwd,
        state=activity,
        tokens=state.tokens,
        goal=GoalSummary(goal.state, goal.spent, goal.budget) if goal else None,
    )
