"""/agent: the session's sub-agents and reviews."""

from byway.runtime import addresses
from byway.runtime.commands import listing
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.state import State
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.rollout import files, reader

ACTIONS = ("watch", "stop")


def run(call: Invocation) -> Done:
    awaited = _awaited(call.state)
    agents = list(dict.fromkeys([*awaited, *reversed(files.agents_of(call.session))]))
    if not agents:
        if call.argument:
            raise Misuse(say("agent.none"))
        return Done(say("agent.none"))
    if not call.argument:
        return Done(choices=tuple(_choice(agent, awaited) for agent in agents))
    first, query = (*call.argument.split(maxsplit=1), "")[:2]
    action, query = (first, query) if first in ACTIONS else ("", first)
    agent = listing.find(query, agents if query or not awaited else awaited, "agent")
    if action == "stop":
        if agent not in awaited:
            raise Refusal(say("agent.ended"))
        call.stop_agent = agent
        return Done(say("agent.stopping", id=listing.short_id(agent)))
    if agent in awaited and call.in_terminal:
        return _watch_or_stop(agent, action)
    text = listing.words_of(agent) or say("agent.not_started")
    return Done(text, "markdown", action="pager" if call.in_terminal else "")


def _awaited(main: State) -> dict[str, str]:
    """Return the tasks of the agents that main is waiting for, by address."""
    if (turn := main.turn) is None:
        return {}
    return {
        addresses.agent(main.thread, turn.key(call.id)): str(arguments_of(call).get("task"))
        for call in turn.calls
        if turn.running.get(call.id) == "agent"
    }


def _watch_or_stop(agent: str, action: str) -> Done:
    if action:
        return Done(watch=agent) if files.exists(agent) else Done(say("agent.not_started"))
    short = listing.short_id(agent)
    return Done(choices=tuple(Choice(say(f"agent.{w}"), f"/agent {w} {short}") for w in ACTIONS))


def _choice(agent: str, awaited: dict[str, str]) -> Choice:
    state, short = fold_all(State(agent), reader.read(agent).events), listing.short_id(agent)
    if agent in awaited:
        activity = state.activity if state.seq else "waiting"
    else:
        activity = "interrupted" if state.has_work else state.activity  # It died with the daemon.
    task = listing.headline(awaited.get(agent) or state.ledger.name)
    detail = f"{say(f'agent.{activity}')} · {say('sessions.tokens', count=state.tokens)}"
    return Choice(f"{short}  {task}", f"/agent {short}", detail)
