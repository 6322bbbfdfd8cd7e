"""/status."""

from byway.runtime import addresses
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import describe_goal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done
from byway.runtime.rollout import reader


def show(call: Invocation) -> Done:
    status = call.status
    main = call.state
    if call.in_side:
        main = fold_all(State(call.session), reader.read(call.session).events)
    charges = main.ledger.charges | ({call.state.thread: call.state.usage} if call.in_side else {})
    sides = sum(usage.total for source, usage in charges.items() if addresses.is_side(source))
    total = main.usage.total + sum(usage.total for usage in charges.values())
    shown = "status.context_of" if status.window else "status.context_used"
    context = say(shown, used=status.context, window=status.window)
    rows = {
        "session": f"{call.session} {main.ledger.name}",
        "model": f"{status.model} {status.effort}",
        "folder": status.cwd,
        "sandbox": status.sandbox,
        "approvals": status.approval_policy,
        "mode": status.mode,
        "context": context,
        "tokens": say("status.token_split", total=total, main=total - sides, sides=sides),
        "goal": describe_goal(main.ledger.goal),
        "frontends": str(call.frontends),
    }
    labels = {name: say(f"status.{name}") for name in rows}
    width = max(map(len, labels.values()))
    return Done("\n".join(f"{labels[name]:<{width}}  {rows[name]}".rstrip() for name in rows))
