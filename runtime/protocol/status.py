"""A thread's state, as frontends see it."""

from byway.runtime.config.layers import Config
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Setup
from byway.runtime.protocol.replies import Queued, Status
from byway.runtime.wire import Value

SHOWN_CHARACTERS = 500  # The status is sent often, and a queued paste may be megabytes.


class Upcoming(Value, frozen=True):
    """The settings as last read, and what the next turn would run with."""

    config: Config
    setup: Setup


def status_of(state: State, upcoming: Upcoming | None, storage_error: str) -> Status:
    ledger, turn = state.ledger, state.turn
    setup = ledger.setup if turn or upcoming is None else upcoming.setup
    return Status(
        name=ledger.name,
        cwd=setup.cwd or ledger.cwd,
        state=state.activity,
        model=setup.model,
        effort=setup.effort,
        mode=setup.mode,
        sandbox=setup.rights.sandbox,
        approval_policy=setup.rights.approvals,
        locale=upcoming.config.chosen_locale if upcoming else None,
        keymap=upcoming.config.settings.keymap if upcoming else "emacs",
        keys=upcoming.config.settings.keys if upcoming else {},
        context=ledger.context,
        window=state.window if setup == ledger.setup else setup.window,
        tokens=state.tokens,
        turn=turn.prompt.id if turn else "",
        turn_started=turn.started if turn else None,
        queue=tuple(Queued(p.id, p.text[:SHOWN_CHARACTERS]) for p in ledger.queue),
        approvals=turn.approvals if turn else (),
        goal=ledger.goal,
        storage_error=storage_error,
    )
